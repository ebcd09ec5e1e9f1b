"""Attribute weights from a random forest, after Sekar & Wang: a measure, or a seed for one."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.checks import check_choice, check_count
from simlearn.base.randomness import generator
from simlearn.base.threads import thread_count
from simlearn.cases.schema import Encoded, Schema
from simlearn.fitness.lists import Lists
from simlearn.labels.counters import without_counters
from simlearn.labels.importance import ForestTable
from simlearn.labels.rows import frame_of, has_classes, labelled
from simlearn.measure.measure import Measure

_MOST_PAIRS = 5000
_SELECTIONS = ("chi2", "rfe", "rfecv", "importance")


def forest_weights(
    X: Any,
    y: Any,
    selection: str | Sequence[str] | None = None,
    floor: float | None = None,
    *,
    k: int | None = None,
    importance: str = "impurity",
    task: str | None = None,
    knowledge: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> pd.Series:
    """Weigh each attribute by how much a random forest needs it to predict `y`.

    Parameters
    ----------
    X : DataFrame or array
        Mixed, and with gaps if need be. An attribute counts once, however many symbols it has.
    y : array
        Each row's class or number.
    selection : None, "chi2", "rfe", "rfecv", "importance", "two_stage", or a list of stages
        Keep the `k` best by a chi-square test; eliminate the least important until `k` remain;
        eliminate as far as cross-validation advises; or keep those of more than mean importance.
        "two_stage" drops what the chi-square test finds unrelated, and then runs "rfecv".
    floor : float, optional
        Selected attributes weigh 1 and the others `floor`; the paper uses 0 and 0.1. With None,
        weight is distributed over the selected ones by importance. Without a selection it is always
        distributed, and nothing weighs less than `floor` times the heaviest.
    k : int, optional
        How many attributes the last stage keeps; half of them for "chi2" and "rfe" by default.
    importance : "impurity" or "permutation"
        Permutation is measured on held-out rows. It is slower, and does not favour attributes
        with many values.
    task : "classification" or "regression", optional
        By default numbers are quantities, unless they are two whole values.
    knowledge : optional
        Settles the attributes' kinds.
    sample_weight : array, optional
        How much each row counts.
    n_jobs, random_state
        As in scikit-learn.

    Returns
    -------
    Series
        A weight for each attribute. They sum to 1.

    Examples
    --------
    >>> X = pd.DataFrame({"size": np.arange(60) % 10, "colour": list("rgb") * 20})
    >>> forest_weights(X, X["size"] > 4, "rfe", floor=0.1, random_state=0).round(2).to_dict()
    {'size': 0.91, 'colour': 0.09}
    """
    named: Any = ["chi2", "rfecv"] if selection == "two_stage" else selection or []
    stages = list(named) if isinstance(named, list | tuple) else [named]
    _check(stages, floor, k, importance)
    rows = labelled(X, y, sample_weight, None, classes=y is not None and has_classes(y, task))
    schema = Schema.infer(rows.X, without_counters(knowledge, rows.X))
    cases = schema.encode_cases(rows.X)
    _, target = rows.coded(np.arange(len(rows.y)))
    rng = generator(random_state)
    table = ForestTable.of(schema, cases, target, rows.has_classes, rows.weight, rng)
    table = replace(table, permuting=importance == "permutation", threads=thread_count(n_jobs))
    kept = np.arange(len(schema))
    for number, stage in enumerate(stages, 1):
        is_last = number == len(stages)
        count = k if is_last else None
        if count is None and (stage == "rfe" or (stage == "chi2" and is_last)):
            count = (len(kept) + 1) // 2
        kept = getattr(table, stage)(kept, count)
    weights = np.full(len(schema), floor or 0.0)
    if floor is None or not stages:
        found = table.importances(kept)
        weights[kept] = np.maximum(found / found.max(), floor or 0.0)
    else:
        weights[kept] = 1
    return weight_series(schema, weights)


def forest_measure(X: Any, y: Any, *choices: Any, **options: Any) -> Measure:
    """The default measure with the weights that a random forest gives.

    Parameters
    ----------
    X, y, *choices, **options
        As for `forest_weights`.

    Examples
    --------
    >>> X = pd.DataFrame({"size": np.arange(60) % 10, "colour": list("rgb") * 20})
    >>> forest_measure(X, X["size"] > 4, "chi2", floor=0)
    Measure(size 1.00, colour 0.00)
    """
    weights = forest_weights(X, y, *choices, **options)
    default = Measure.default(frame_of(X)[weights.index], options.get("knowledge"))
    return Measure(default.schema, np.append(weights, default.genes[len(weights) :]))


def feedback_forest_weights(
    schema: Schema, asked: Encoded, offered: Encoded, lists: Lists, rng: np.random.Generator
) -> pd.Series:
    """Weights from a forest that predicts a case's place in its list from local similarities."""
    sizes = np.diff(lists.starts)
    pairs = np.sort(rng.permutation(len(lists.utility))[:_MOST_PAIRS])
    owner = np.repeat(np.arange(len(lists)), sizes)[pairs]
    local = schema.place(asked, offered, *(rows[pairs] for rows in lists.pairs))
    table = pd.DataFrame(local.read(schema.default_genes()))
    table["place"] = pd.Series(lists.utility[pairs]).groupby(owner).rank(pct=True)
    # Only differences within a list say anything about its order.
    table = (table - table.groupby(owner).transform("mean")).to_numpy()
    attributes = np.arange(len(schema))
    forest = ForestTable(table[:, :-1], attributes, table[:, -1], False, lists.weight[owner], rng)
    return weight_series(schema, forest.importances(attributes))


def _check(stages: list[Any], floor: Any, k: Any, importance: Any) -> None:
    if unknown := [stage for stage in stages if stage not in _SELECTIONS]:
        raise ValueError(
            f"unknown selection {unknown[0]!r}: give {', '.join(_SELECTIONS)}, two_stage or None"
        )
    if floor is not None and not (isinstance(floor, Real) and 0 <= float(floor) <= 1):
        raise ValueError(f"floor must be None or in [0, 1], not {floor!r}")
    if k is not None:
        check_count("k", k)
    check_choice("importance", importance, ("impurity", "permutation"))


def weight_series(schema: Schema, weights: np.ndarray) -> pd.Series:
    return pd.Series(
        weights / weights.sum(), pd.Index(schema.names, name="attribute"), name="weight"
    )
