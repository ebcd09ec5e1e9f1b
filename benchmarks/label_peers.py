"""The public tables, and the methods that learning from labels is compared with, on one thread."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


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


def random_forest(train, y, test, classes):
    symbols = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_exclude="category")),
        (symbols, make_column_selector(dtype_include="category")),
    )
    kind = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
    return make_pipeline(columns, kind(random_state=0)).fit(train, y).predict(test)


def symbols_as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """CatBoost takes no gaps among symbols."""
    symbols = frame.select_dtypes("category").astype(object).fillna("(gap)").astype(str)
    return frame.assign(**symbols.astype("category"))


def catboost(frame: pd.DataFrame, classes: bool):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if classes else CatBoostRegressor
    symbols = frame.select_dtypes("category").columns.tolist()
    return kind(cat_features=symbols, thread_count=1, verbose=False, allow_writing_files=False)


def ebm(frame: pd.DataFrame, classes: bool):
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    return (ExplainableBoostingClassifier if classes else ExplainableBoostingRegressor)(n_jobs=1)


def cases(frame: pd.DataFrame, classes: bool, **settings):
    from simlearn import CaseClassifier, CaseRegressor

    return (CaseClassifier if classes else CaseRegressor)(n_jobs=1, random_state=0, **settings)


PEERS = {"CatBoost": catboost, "EBM": ebm}
