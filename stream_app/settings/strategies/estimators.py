"""scikit-learn classifiers as a topology names them, and their state as plain data.

State is never asked which class to build: it is copied into an estimator that has been fitted on a dummy row.
"""

import importlib
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_app.core.state.packing import Tree, pack, unpack
from stream_app.errors import StateError


def new_estimator(name: str, parameters: Mapping[str, Any], seed: int) -> Any:
    from sklearn.base import BaseEstimator

    module, _, class_name = name.rpartition(".")
    try:
        kind = getattr(importlib.import_module(module), class_name)
    except ImportError, AttributeError:
        raise ValueError(f"scikit-learn has no {name}") from None
    if not (isinstance(kind, type) and issubclass(kind, BaseEstimator) and hasattr(kind, "partial_fit")):
        raise ValueError(f"{name} is not an estimator with partial_fit")
    estimator = kind(**parameters)
    if estimator.get_params().get("random_state", 0) is None:
        estimator.set_params(random_state=seed % 2**32)
    return estimator


def primed(estimator: Any, width: int, classes: int) -> Any:
    """A copy of `estimator` with every attribute that a fitted one has."""
    from sklearn.base import clone

    return clone(estimator).partial_fit(np.ones((1, width)), [0], classes=np.arange(classes))


def state_of(value: Any) -> Tree:
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    if isinstance(value, list):
        return [state_of(item) for item in value]
    if isinstance(value, float | np.number):
        return np.array(value)  # JSON has no infinity
    if isinstance(value, np.ndarray | int | str):
        return value
    if hasattr(value, "__dict__"):
        return {name: state_of(part) for name, part in vars(value).items()}
    return None  # a parameter or a compiled helper, which the primed estimator has too


def restored(state: Tree, estimator: Any) -> Any:
    """The reverse of `state_of`. The estimator keeps its own parameters, so a changed one takes effect."""
    parameters = estimator.get_params(deep=False)
    try:
        return _filled({name: part for name, part in state.items() if name not in parameters}, estimator)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise StateError(f"The stored estimator does not fit strategy.learner.parameters: {error}.") from None


def _filled(state: Tree, into: Any) -> Any:
    if isinstance(into, np.random.RandomState):
        into.set_state(state)
    elif isinstance(into, list):
        return [_filled(part, item) for part, item in zip(state, into, strict=True)]
    elif isinstance(state, dict):
        for name in state.keys() & vars(into).keys():
            setattr(into, name, _filled(state[name], getattr(into, name)))
    elif state is not None:
        if np.shape(state) != np.shape(into):
            raise ValueError(f"it has an array of shape {np.shape(state)} in place of {np.shape(into)}")
        return state[()] if isinstance(state, np.ndarray) and state.ndim == 0 else state
    return into


def check_estimator(name: str, parameters: Mapping[str, Any]) -> None:
    """Raise ValueError unless it is a classifier that learns on after a trip through its state as without one."""
    from sklearn.base import is_classifier
    from sklearn.utils import get_tags

    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(40, 4)), np.arange(40) % 3
    try:
        estimator = new_estimator(name, parameters, seed=0)
        if not is_classifier(estimator):
            raise ValueError("it is no classifier")
        if get_tags(estimator).input_tags.categorical:
            raise ValueError("it takes only categories that it was fitted on")
        rows = np.abs(rows) if takes_only_positive(estimator) else rows
        with warnings.catch_warnings(action="ignore"):
            estimator.partial_fit(rows[:20], labels[:20], classes=np.arange(3))
            copy = restored(unpack(pack(state_of(estimator))), primed(estimator, width=4, classes=3))
            states = [pack(state_of(each.partial_fit(rows[20:], labels[20:]))) for each in (estimator, copy)]
            estimator.predict(rows)
    except (TypeError, ValueError, AttributeError, IndexError, StateError) as error:
        raise ValueError(f"cannot use {name}: {error}") from None
    if states[0] != states[1]:
        raise ValueError(f"cannot use {name}: its state cannot be kept as data")


def takes_only_positive(estimator: Any) -> bool:
    from sklearn.utils import get_tags

    return get_tags(estimator).input_tags.positive_only
