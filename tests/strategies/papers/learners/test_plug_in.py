import subprocess
import sys

import pytest

from stream_app import Reprise
from stream_app.errors import SettingsError
from tests.strategies.streams import accuracy, events, mail, messages, run, thresholds


def plug_in(estimator, **parameters):
    settings = {"kind": "scikit-learn", "estimator": estimator, "term_places": 64}
    settings |= {f"parameters.{name}": value for name, value in parameters.items()}
    return [f"strategy.learner.{key}={value}" for key, value in settings.items()]


@pytest.mark.parametrize(
    "overrides",
    [
        plug_in("sklearn.linear_model.SGDClassifier", loss="log_loss", alpha=0.01),
        plug_in("sklearn.linear_model.Perceptron"),
        plug_in("sklearn.naive_bayes.GaussianNB"),
        plug_in("sklearn.naive_bayes.MultinomialNB", alpha=0.1),
        plug_in("sklearn.neural_network.MLPClassifier", hidden_layer_sizes="[8]", learning_rate_init=0.05),
    ],
    ids=lambda overrides: overrides[1].rpartition(".")[2],
)
def test_it_learns_late_classes_and_features_and_survives_a_restore(overrides):
    rows = mail((30, ["gas", "legal"]), (70, ["gas", "legal", "social"]))
    for number, row in enumerate(rows[40:]):
        row["size"] = 1e9 * (number % 5)
    stream = list(messages(rows))
    reprise = Reprise("static", dict(override.split("=") for override in overrides))
    reprise.process(stream[:140])
    restored = Reprise.load(reprise.save())
    predictions = reprise.process(stream[140:]).predictions
    assert restored.process(stream[140:]).predictions == predictions
    assert sum(one["label"] == row["label"] for one, row in zip(predictions, rows[70:], strict=True)) >= 24


def test_it_is_replaced_at_a_drift_like_any_learner():
    rows = thresholds((150, False), (150, True), noise=0.05)
    result = run(rows, "referee", *plug_in("sklearn.naive_bayes.GaussianNB"))
    assert any(150 < event["position"] < 180 for event in events(result))
    assert accuracy(result, rows, 220) > 0.8


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (plug_in("collections.OrderedDict"), "^strategy.learner.estimator: "),
        (plug_in("sklearn.linear_model.Nothing"), "scikit-learn has no"),
        (plug_in("sklearn.svm.SVC"), "not an estimator with partial_fit"),
        (plug_in("sklearn.cluster.MiniBatchKMeans"), "no classifier"),
        (plug_in("sklearn.naive_bayes.CategoricalNB"), "only categories"),
        (plug_in("sklearn.linear_model.SGDClassifier", alhpa=1), "alhpa"),
        (plug_in("sklearn.linear_model.SGDClassifier", alpha=-1), "alpha"),
        (plug_in("sklearn.linear_model.SGDClassifier", average="true"), "cannot be kept as data"),
    ],
)
def test_others_are_refused_at_start_up(overrides, message):
    with pytest.raises(SettingsError, match=message):
        run([], "referee", *overrides)


def test_scikit_learn_is_not_imported_until_it_is_needed():
    code = (
        "import sys, stream_app.strategies.papers.two_layer, stream_app.strategies.papers.leaf_shift;"
        "print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
