"""A class or a number for each query, from a saved model."""

from pathlib import Path

import pandas as pd

from simlearn.learning.estimators import load_estimator
from simlearn.loading.notices import Notices
from simlearn.loading.tables import QuerySource
from simlearn.tables.reading import Reading
from simlearn.workflows.model_files import load_unsolved_cases


def predict(
    model_path: Path,
    source: QuerySource,
    reading: Reading,
    notices: Notices,
    *,
    probabilities: bool = False,
    explain: bool = False,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Each query's prediction or, with `explain`, the cases behind it.

    A class comes with its probability, and `probabilities` adds those of all the classes.
    """
    model = load_estimator(model_path).set_params(n_jobs=n_jobs)
    if probabilities and (explain or not hasattr(model, "classes_")):
        raise ValueError("--probabilities needs a model of classes, and no --explain")
    queries = load_unsolved_cases(source, reading, model, notices)
    if explain:
        return model.explain(queries)
    table = pd.DataFrame({"query": queries.index, "prediction": model.predict(queries)})
    if hasattr(model, "classes_"):
        chances = pd.DataFrame(model.predict_proba(queries), columns=model.classes_)
        table["probability"] = chances.max(axis="columns")
        if probabilities:
            table = table.join(chances.add_prefix("probability: "))
    return table
