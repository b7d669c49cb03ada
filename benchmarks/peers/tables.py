"""What people use on tables, with its defaults: CatBoost, and for text alone logistic regression on TF-IDF."""

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline, make_union
from threadpoolctl import threadpool_limits

# What the peer is told, and dnn has to find out.
TEXTS, DATES, CATEGORIES, ROW_NAMES = {"remarks", "text"}, {"date"}, {"userId", "movieId"}, {"package"}


def peer_loss(files, target, seed):
    """Log loss or RMSE on the second file, after training on the first with one thread."""
    train, test = map(pd.read_csv, files)
    x, split = pd.concat([train, test]), len(train)
    y = x.pop(target).to_numpy()
    is_quantity = y.dtype.kind in "if"
    if set(x) <= TEXTS:
        x, model = x.iloc[:, 0], _text_model()
    else:
        x, columns = _for_catboost(x)
        kind = CatBoostRegressor if is_quantity else CatBoostClassifier
        model = kind(random_seed=seed, thread_count=1, verbose=False, allow_writing_files=False, **columns)
    with threadpool_limits(1):
        model.fit(x.iloc[:split], y[:split])
    if is_quantity:
        return np.sqrt(np.mean((model.predict(x.iloc[split:]) - y[split:]) ** 2))
    return log_loss(y[split:], model.predict_proba(x.iloc[split:]), labels=model.classes_)


def _text_model():
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, letters), LogisticRegression(C=20, max_iter=1000))


def _for_catboost(x):
    x = x.drop(columns=ROW_NAMES & set(x))
    for name in DATES & set(x):
        dates = pd.to_datetime(x[name])
        x[name] = (dates - dates.min()).dt.total_seconds()
        x[f"{name} weekday"], x[f"{name} day"] = dates.dt.day_of_week, dates.dt.day_of_year
    words = [name for name in x if x[name].dtype.kind not in "ifb" or name in CATEGORIES]
    x[words] = x[words].astype(object).fillna("").astype(str)
    texts = [name for name in words if name in TEXTS]
    return x, {"text_features": texts or None, "cat_features": [name for name in words if name not in texts]}
