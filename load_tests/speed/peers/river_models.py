"""River's models for the Python peers. Steps are called directly, as a `Pipeline` costs more."""

import heapq
import pickle
import time
from operator import itemgetter
from pathlib import Path
from typing import Any

from river import feature_extraction, forest, linear_model, naive_bayes, preprocessing

from load_tests.speed.peers.job import Job

Features = dict[str, Any]


class Softmax:
    def __init__(self, job: Job) -> None:
        self.job, self.scaler, self.model = job, preprocessing.StandardScaler(), linear_model.SoftmaxRegression()

    def predict(self, features: Features) -> dict[Any, float]:
        return self.model.predict_proba_one(self.encoded(features, learn=True))

    def learn(self, features: Features, label: Any) -> None:
        self.model.learn_one(self.encoded(features), label)

    def encoded(self, features: Features, learn: bool = False) -> Features:
        categories = self.job.categories
        numbers = {name: features[name] for name in self.job.numbers} if categories else features
        if learn:
            self.scaler.learn_one(numbers)
        encoded = self.scaler.transform_one(numbers)
        for name in categories:
            encoded[f"{name}={features[name]}"] = 1.0
        return encoded


class Logistic(Softmax):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.model = linear_model.LogisticRegression()

    def predict(self, features: Features) -> dict[Any, float]:
        share = float(self.model.predict_proba_one(self.encoded(features, learn=True))[True])
        return {self.job.classes[0]: 1 - share, self.job.classes[1]: share}

    def learn(self, features: Features, label: Any) -> None:
        self.model.learn_one(self.encoded(features), label == self.job.classes[1])


class Words:
    def __init__(self, job: Job) -> None:
        self.texts, self.model = job.texts, naive_bayes.MultinomialNB()
        self.bag = feature_extraction.BagOfWords(strip_accents=False)

    def predict(self, features: Features) -> dict[Any, float]:
        return self.model.predict_proba_one(self.counted(features))

    def learn(self, features: Features, label: Any) -> None:
        self.model.learn_one(self.counted(features), label)

    def counted(self, features: Features) -> Features:
        return self.bag.transform_one(" ".join(features[name] for name in self.texts))


class Forest:
    def __init__(self, job: Job) -> None:
        self.model = forest.ARFClassifier(n_models=10, nominal_attributes=list(job.categories), seed=0)

    def predict(self, features: Features) -> dict[Any, float]:
        return self.model.predict_proba_one(features)

    def learn(self, features: Features, label: Any) -> None:
        self.model.learn_one(features, label)


class Models:
    """A model for each name. They are saved to a local file now and then, outside the transaction."""

    def __init__(self, job: Job) -> None:
        cheapest = Words if job.texts else Logistic if len(job.classes) == 2 else Softmax
        self._job, self._kind = job, Forest if job.learner == "forest" else cheapest
        self._models: dict[str, Any] = {}
        self._versions: dict[str, int] = {}
        self._save_at = time.monotonic() + job.checkpoint_seconds

    def predict(self, instance: dict[str, Any]) -> dict[str, Any]:
        name = instance["model"]
        if name not in self._models:
            self._models[name], self._versions[name] = self._kind(self._job), 0
        shares = self._models[name].predict(instance["features"])
        if len(shares) > 10:
            shares = dict(heapq.nlargest(10, shares.items(), itemgetter(1)))
        label = max(shares, key=shares.get, default=None)
        version = self._versions[name]
        return {"id": instance["id"], "model": name, "label": label, "probabilities": shares, "version": version}

    def learn(self, name: str, features: Features, label: str) -> None:
        self._models[name].learn(features, label)
        self._versions[name] += 1
        if time.monotonic() > self._save_at:
            (Path(self._job.folder) / "models.pickle").write_bytes(pickle.dumps(self._models))
            self._save_at = time.monotonic() + self._job.checkpoint_seconds

    def join(self, document: dict[str, Any], partner: Any) -> Any:
        """Learns from an instance or a label if its `partner` has come. If not, returns what must wait."""
        own = document.get("features") or document["label"]
        if partner is None:
            return own
        self.learn(document["model"], *((own, partner) if "features" in document else (partner, own)))
        return None
