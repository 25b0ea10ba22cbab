"""River's models for the Python peers. Steps are called directly, as a `Pipeline` costs more."""

import heapq
import pickle
import time
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import Any

from river import feature_extraction, forest, linear_model, multiclass, optim, preprocessing

from load_tests.speed.peers.job import Job, Schema

Features = dict[str, Any]


class Encoder:
    """Numbers and the hour are scaled, categories are one-hot, words are counted, and a vector is taken as it is."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.scaler = schema, preprocessing.StandardScaler()
        self.bag = feature_extraction.BagOfWords(strip_accents=False)
        self.one_hot = [*schema.categories, *schema.identifiers]

    def encoded(self, features: Features, learn: bool = False) -> Features:
        schema = self.schema
        if schema.texts:
            return self.bag.transform_one(" ".join(features[name] for name in schema.texts))
        if schema.vectors:
            [vector] = features.values()
            return dict(enumerate(vector))
        numbers = (
            features if len(features) == len(schema.numbers) else {name: features[name] for name in schema.numbers}
        )
        for name in schema.times:
            numbers[name] = datetime.fromisoformat(features[name]).hour
        if learn:
            self.scaler.learn_one(numbers)
        encoded = self.scaler.transform_one(numbers)
        for name in self.one_hot:
            encoded[f"{name}={features[name]}"] = 1.0
        return encoded


class Logistic:
    """On mail it costs a fraction of what MultinomialNB does."""

    def __init__(self, job: Job) -> None:
        self.encoder, self.classes = Encoder(job.schema), job.schema.classes
        self.model = linear_model.LogisticRegression(optim.SGD(job.learning_rate))

    def predict(self, features: Features) -> dict[Any, float]:
        share = float(self.model.predict_proba_one(self.encoder.encoded(features, learn=True))[True])
        return {self.classes[0]: 1 - share, self.classes[1]: share}

    def learn(self, features: Features, label: Any) -> None:
        self.model.learn_one(self.encoder.encoded(features), label == self.classes[1])


class OneVersusRest:
    """A logistic regression for each class costs less than River's SoftmaxRegression, which is plain Python."""

    def __init__(self, job: Job) -> None:
        self.encoder = Encoder(job.schema)
        self.model = multiclass.OneVsRestClassifier(linear_model.LogisticRegression(optim.SGD(job.learning_rate)))

    def predict(self, features: Features) -> dict[Any, float]:
        return self.model.predict_proba_one(self.encoder.encoded(features, learn=True))

    def learn(self, features: Features, label: Any) -> None:
        self.model.learn_one(self.encoder.encoded(features), label)


class Forest:
    def __init__(self, job: Job) -> None:
        self.model = forest.ARFClassifier(n_models=10, nominal_attributes=list(job.schema.categories), seed=0)
        self.flat = Encoder(job.schema).encoded if job.schema.vectors else None

    def predict(self, features: Features) -> dict[Any, float]:
        return self.model.predict_proba_one(self.flat(features) if self.flat else features)

    def learn(self, features: Features, label: Any) -> None:
        self.model.learn_one(self.flat(features) if self.flat else features, label)


class Models:
    """A model for each name. They are saved to a local file now and then, outside the transaction."""

    def __init__(self, job: Job) -> None:
        cheapest = Logistic if len(job.schema.classes) == 2 else OneVersusRest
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
