"""The public tables, and the methods that learning from labels is compared with."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NEIGHBOURS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50)


def table_names(data: Path) -> list[str]:
    return sorted(json.loads((data / "tabular" / "index.json").read_text()))


def load_table(data: Path, name: str) -> tuple[pd.DataFrame, np.ndarray, bool]:
    """Return a table's attributes, its target (classes as codes), and whether it has classes."""
    about = json.loads((data / "tabular" / "index.json").read_text())[name]
    frame = pd.read_csv(
        data / "tabular" / f"{name}.csv",
        dtype=dict.fromkeys(about["symbolic"], "category"),
        keep_default_na=False,
        na_values=[""],
    )
    target = frame.pop(about["target"])
    if about["task"] == "classification":
        return frame, pd.factorize(target, sort=True)[0], True
    return frame, target.to_numpy(float), False


def one_hot():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    symbols = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_exclude="category")),
        (symbols, make_column_selector(dtype_include="category")),
    )


def error(truth, predicted, classes):
    return float(np.mean(truth != predicted) if classes else np.mean(np.abs(truth - predicted)))


def _vote(within, across, y, classes):
    """k-NN from distances, with k and the weighting chosen by leave-one-out."""

    def nearest(distances):
        order = np.argsort(distances, axis=1, kind="stable")[:, : max(NEIGHBOURS)]
        return y[order], np.take_along_axis(distances, order, axis=1)

    def predict(solutions, distances, k, by_distance):
        weights = (distances[:, :k] + 1e-9) ** (-1.0 if by_distance else 0.0)
        if not classes:
            return np.average(solutions[:, :k], weights=weights, axis=1)
        votes = [(weights * (solutions[:, :k] == label)).sum(1) for label in range(y.max() + 1)]
        return np.argmax(votes, axis=0)

    np.fill_diagonal(within, np.inf)
    left_out = nearest(within)
    settings = [(k, by_distance) for k in NEIGHBOURS for by_distance in (False, True)]
    best = min(settings, key=lambda setting: error(y, predict(*left_out, *setting), classes))
    return predict(*nearest(across), *best)


def gower(train, y, test, classes, weights=None):
    def distances(queries):
        total = np.zeros((len(queries), len(train)), np.float32)
        known = np.full_like(total, 1e-12)
        for position, (name, column) in enumerate(train.items()):
            weight = np.float32(1 if weights is None else weights[position])
            if column.dtype == "category":
                local = queries[name].cat.codes.to_numpy()[:, None] != column.cat.codes.to_numpy()
            else:
                local = queries[name].to_numpy(np.float32)[:, None] - column.to_numpy(np.float32)
                local = np.abs(local) / np.float32(column.max() - column.min() or 1)
            given = queries[name].notna().to_numpy()[:, None] & column.notna().to_numpy()
            total += weight * np.where(given, local, 0).astype(np.float32)
            known += weight * given
        return total / known

    return _vote(distances(train), distances(test), y, classes)


def _forest(classes):
    kind = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
    return kind(random_state=0)


def forest_weighted(train, y, test, classes):
    codes = train.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    return gower(train, y, test, classes, _forest(classes).fit(codes, y).feature_importances_)


def fit_nca(train, y, classes):
    """NCA needs classes, so a numeric target is cut into ten quantile bins."""
    labels = y if classes else pd.qcut(y, 10, labels=False, duplicates="drop")
    nca = NeighborhoodComponentsAnalysis(random_state=0)
    return make_pipeline(one_hot(), nca).fit(train, labels)


def nca(train, y, test, classes):
    projection = fit_nca(train, y, classes)
    cases, queries = projection.transform(train), projection.transform(test)
    return _vote(cdist(cases, cases), cdist(queries, cases), y, classes)


def random_forest(train, y, test, classes):
    return make_pipeline(one_hot(), _forest(classes)).fit(train, y).predict(test)


def boosting(train, y, test, classes):
    if classes:
        model = ensemble.HistGradientBoostingClassifier(random_state=0)
    else:
        model = ensemble.HistGradientBoostingRegressor(loss="absolute_error", random_state=0)
    return model.fit(train, y).predict(test)


PEERS = {
    "Gower k-NN": gower,
    "forest k-NN": forest_weighted,
    "NCA": nca,
    "forest": random_forest,
    "boosting": boosting,
}
