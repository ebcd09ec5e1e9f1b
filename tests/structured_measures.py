"""Random measures of every structure, and a slow scorer that reads only their files."""

import math

import numpy as np
import pandas as pd

from simlearn import Measure
from simlearn.cases.kinds import Levels, Merit, Number
from simlearn.cases.schema import Schema
from simlearn.structure.structure import Group, Structure, as_factors

COMBINATIONS = ["sum", "weakest", "product", "euclidean"]


def trips(n, rng, gaps=0.1):
    table = pd.DataFrame(
        {
            "price": rng.lognormal(6, 0.5, n).round(),
            "days": rng.integers(2, 15, n).astype(float),
            "stars": rng.integers(1, 6, n).astype(float),
            "region": rng.choice(["Alps", "Crete", "Rhodes", "Tyrol"], n),
            "travel": rng.choice(["car", "plane", "train"], n),
        }
    )
    return table.mask(rng.random(table.shape) < gaps)


def wishes(n, rng, gaps=0.2):
    """Queries, with two columns that the cases lack."""
    own = {"purpose": rng.choice(["business", "family", "sport"], n), "age": rng.uniform(18, 80, n)}
    table = trips(n, rng, gaps=0).assign(**own)
    return table.mask(rng.random(table.shape) < gaps)


def structured_measure(seed, combine=None, n_cases=60, n_queries=20):
    """A measure with a ratio, merits, contexts and groups; and its cases and queries."""
    rng = np.random.default_rng(seed)
    cases, queries = trips(n_cases, rng), wishes(n_queries, rng)
    sample = wishes(200, rng, gaps=0)
    _, days, stars, region, travel = Measure.default(sample[cases.columns]).schema.attributes
    purpose, age = Levels.of(sample["purpose"], "symbol", 2), Levels.of(sample["age"], "number", 4)
    means = Levels.of(sample["travel"], "symbol", 2)
    attributes = [
        Number(name="price", scale="log", linear_below=200, points=(-1, -0.3, 0, 0.2, 1)),
        days.with_distances(np.array([2, 5, 12])),
        stars,
        region.with_cells(np.array([[0, 3], [3, 0], [1, 2]])),
        travel,
        Merit.over(Levels.of(sample["stars"], "number", 5)),
        Merit.over(means, by=age),
        Merit.over(Levels.of(sample["price"], "number", 4), by=purpose),
    ]
    contexts = [context for context in (purpose, age) if rng.random() < 0.6]
    schema = Schema(attributes, contexts)
    genes = rng.random(schema.n_genes).round(2) + 0.0
    genes[0] += 0.01
    genes[[schema.starts[a] + attribute.equal for a, attribute in enumerate(attributes)]] = 1
    place = rng.integers(4, size=len(schema))
    groups = tuple(
        Group(tuple(np.flatnonzero(place == g).tolist()), str(rng.choice(["sum", "best"])))
        for g in range(3)
        if (place == g).any()
    )
    factors = tuple(
        as_factors(rng.choice([0.25, 1, 1, 3], (len(context), len(schema)))) for context in contexts
    )
    structure = Structure(groups, combine or str(rng.choice(COMBINATIONS)), factors)
    return Measure(schema, genes, structure), cases, queries


def slow_similarity(document, query, case):
    """From the measure's file, for one query and one case, each a mapping."""
    squared = document["combine"] == "euclidean"
    parts = {}
    for record in document["attributes"]:
        local = _local(record, query, case)
        weight = record["weight"]
        for context in document.get("contexts", []):
            factors = dict(map(tuple, context["factors"])).get(record["name"])
            if factors:
                weight *= _at_level(context["levels"], query, factors, 1.0)
        if local is not None and weight > 0:
            parts[record["name"]] = weight * (1 - (local**2 if squared else local)), weight
    groups = document.get("groups", [])
    grouped = [name for group in groups for name in group["attributes"]]
    rest = {"attributes": [name for name in parts if name not in grouped], "combine": "sum"}
    losses, weights = [], []
    for group in [*groups, rest]:
        if members := [parts[name] for name in group["attributes"] if name in parts]:
            within = min if group["combine"] == "best" else sum
            losses.append(within(loss for loss, _ in members))
            weights.append(within(weight for _, weight in members))
    if not losses:
        return 1.0
    if document["combine"] == "weakest":
        return 1 - max(losses) / max(weights)
    if document["combine"] == "product":
        return math.prod(1 - loss / max(weights) for loss in losses)
    mean = max(1 - sum(losses) / sum(weights), 0)
    return math.sqrt(mean) if squared else mean


def _at_level(levels, row, values, otherwise):
    value = row.get(levels["column"])
    if pd.isna(value):
        return otherwise
    if "points" in levels:
        return np.interp(value, levels["points"], values)
    return dict(zip(levels["symbols"], values, strict=True)).get(value, otherwise)


def _local(record, query, case):
    if record["kind"] == "merit":
        if pd.isna(case[record["of"]["column"]]):
            return record["missing"]
        rows = [
            _at_level(record["of"], case, r, record.get("unseen")) for r in record["similarities"]
        ]
        return _at_level(record["by"], query, rows[:-1], rows[-1]) if "by" in record else rows[0]
    asked, offered = query.get(record["name"]), case[record["name"]]
    if pd.isna(asked):
        return None
    if pd.isna(offered):
        return record["missing"]
    if record["kind"] == "symbol":
        cell = record["table"].get(asked, {}).get(offered, record["other_pairs"])
        return 1.0 if asked == offered else cell
    if record["scale"] == "log":
        knee = record["linear_below"]
        asked, offered = (
            math.log(x) if x >= knee else math.log(knee) + x / knee - 1 for x in (asked, offered)
        )
    return np.interp(offered - asked, record["points"], record["similarities"])
