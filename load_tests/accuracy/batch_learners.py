"""The batch models that a team would retrain. They need the extra `peers`, and each runs on one thread."""

import warnings
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from load_tests.accuracy.retraining import Learner
from stream_app.core.compiled import Array

warnings.filterwarnings("ignore", category=ConvergenceWarning)


class Kinds(NamedTuple):
    numbers: list[str]
    categories: list[str]
    texts: list[str]

    @classmethod
    def of(cls, features: pd.DataFrame) -> Kinds:
        numbers = features.select_dtypes("number").columns.tolist()
        others = features.drop(columns=numbers)
        texts = [name for name, column in others.items() if column.str.split().str.len().mean() > 4]
        return cls(numbers, others.columns.drop(texts).tolist(), texts)


def _learner(model: Any, table: pd.DataFrame) -> Learner:
    def fit_and_predict(known: Array, classes: Array, served: slice) -> Any:
        return deepcopy(model).fit(table.iloc[known], classes).predict_proba(table.iloc[served])

    return fit_and_predict


def lightgbm(features: pd.DataFrame) -> Learner:
    numbers, categories, _ = Kinds.of(features)
    table = features[numbers + categories].astype(dict.fromkeys(categories, "category"))
    model = LGBMClassifier(learning_rate=0.07, colsample_bytree=0.8, reg_lambda=1, n_jobs=1, verbose=-1)
    return _learner(model, table)


def catboost(features: pd.DataFrame) -> Learner:
    numbers, categories, _ = Kinds.of(features)
    quiet = {"thread_count": 1, "silent": True, "allow_writing_files": False}
    model = CatBoostClassifier(
        iterations=150, learning_rate=0.08, cat_features=categories, max_ctr_complexity=1, **quiet
    )
    return _learner(model, features[numbers + categories].fillna(dict.fromkeys(categories, "")))


def logistic_regression(features: pd.DataFrame) -> Learner:
    """On standardised numbers, one-hot categories, and the TF-IDF of words and pairs of words."""
    numbers, categories, texts = Kinds.of(features)
    clipped = FunctionTransformer(lambda values: np.clip(values, -5, 5))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), clipped), numbers),
        (OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=2), categories),
        *((TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_features=10_000), text) for text in texts),
    )
    model = make_pipeline(columns, LogisticRegression(alpha=0.05 if texts else 1, max_iter=60))
    return _learner(model, features.fillna(dict.fromkeys(categories + texts, "")))


LEARNERS = {"LightGBM": lightgbm, "CatBoost": catboost, "logistic regression": logistic_regression}
