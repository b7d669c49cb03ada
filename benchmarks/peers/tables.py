"""What people use on tables, with its defaults: CatBoost, and for text alone logistic regression on TF-IDF."""

import os
import time
from functools import partial

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

# What the peer is told, and dnn has to find out.
TEXTS, DATES, CATEGORIES, ROW_NAMES = {"remarks", "text"}, {"date"}, {"userId", "movieId"}, {"package"}


def peer_run(files, target, seed):
    """Log loss or RMSE on the second file, and the seconds from the first file to a model, on every core."""
    began = time.perf_counter()
    x = pd.read_csv(files[0])
    y = x.pop(target).to_numpy()
    is_quantity = y.dtype.kind in "if"
    if set(x) <= TEXTS:
        prepare, model = lambda x: x.iloc[:, 0], _text_model()
    else:
        words = [name for name in x if x[name].dtype.kind not in "ifb" or name in CATEGORIES]
        words = [name for name in words if name not in DATES | ROW_NAMES]
        prepare = partial(_for_catboost, words)
        model = (CatBoostRegressor if is_quantity else CatBoostClassifier)(
            text_features=[name for name in words if name in TEXTS] or None,
            cat_features=[name for name in words if name not in TEXTS],
            random_seed=seed,
            thread_count=len(os.sched_getaffinity(0)),
            verbose=False,
            allow_writing_files=False,
        )
    model.fit(prepare(x), y)
    seconds = time.perf_counter() - began
    x = pd.read_csv(files[1])
    y, x = x.pop(target).to_numpy(), prepare(x)
    if is_quantity:
        return np.sqrt(np.mean((model.predict(x) - y) ** 2)), seconds
    return log_loss(y, model.predict_proba(x), labels=model.classes_), seconds


def linear_loss(files, target):
    """Of a cross-validated ridge or logistic regression, on standardised and one-hot columns."""
    train, test = map(pd.read_csv, files)
    y, truth = train.pop(target), test.pop(target)
    x = pd.get_dummies(pd.concat([train, test]), dtype=float)
    is_quantity = y.dtype.kind in "if"
    last = (
        RidgeCV(np.logspace(-4, 4, 33)) if is_quantity else LogisticRegressionCV(scoring="neg_log_loss", max_iter=2000)
    )
    model = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), last).fit(x[: len(y)], y)
    if is_quantity:
        return np.sqrt(np.mean((model.predict(x[len(y) :]) - truth) ** 2))
    return log_loss(truth, model.predict_proba(x[len(y) :]))


def _text_model():
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, letters), LogisticRegression(C=20, max_iter=1000))


def _for_catboost(words, x):
    x = x.drop(columns=ROW_NAMES & set(x))
    for name in DATES & set(x):
        dates = pd.to_datetime(x[name])
        x[name] = (dates - pd.Timestamp(2000, 1, 1)).dt.total_seconds()
        x[f"{name} weekday"], x[f"{name} day"] = dates.dt.day_of_week, dates.dt.day_of_year
    x[words] = x[words].astype(object).fillna("").astype(str)
    return x
