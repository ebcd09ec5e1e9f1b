"""Teachers that are no weighted sum. Each family has its own habit."""

import numpy as np
import pandas as pd
from teachers import Problem, mixed_table, random_side, random_table

from simlearn.genome.seeds import is_learned_ratio

FAMILIES = ["product", "ratio", "context", "weakest", "either", "merit", "several"]
BEYOND = ["offset", "veto", "ordered mean"]  # shapes that no structure of ours holds
SHAPES = [(4, (3, 5)), (6, (3, 4, 5, 6, 8)), (11, (3, 4, 5, 6, 8)), (22, (3, 3, 4, 4, 5, 5, 6, 8))]
N_CASES, N_QUERIES = 600, 1000


def teacher(family, seed, shape=SHAPES[1]):
    """A `Problem`, and the parts that it was built with, as `parts_of` names a measure's."""
    rng = np.random.default_rng([seed, sum(family.encode())])
    table = mixed_table(N_CASES + N_QUERIES, rng, *shape)
    habits = {family}
    if family == "several":
        habits = {"ratio", *rng.choice(["context", "either", "merit"], 2, replace=False)}
    numbers = [name for name, column in table.items() if column.dtype.kind in "if"]
    ratios = [name for name in numbers if "ratio" in habits and rng.random() < 0.7]
    ratios = ratios or numbers[: "ratio" in habits]
    for name in ratios:
        table[name] = rng.lognormal(5, rng.uniform(0.6, 1.2), len(table))
    cases, queries = table[:N_CASES], table[N_CASES:].copy()
    offset = "offset" in habits
    local = np.array([_local(table[name], name in ratios, offset, rng) for name in table])
    n = len(local)
    weights = np.tile(rng.dirichlet(np.full(n, 2.0))[:, None], N_QUERIES)
    parts = {("ratio", name) for name in ratios}
    if "context" in habits:
        column, factors = _shifts(queries, n, rng)
        weights *= factors
        parts.add(("context", column))
    if "either" in habits:
        for one, other in rng.permutation(n)[: 2 * (1 + n // 10)].reshape(-1, 2):
            local[one] = np.maximum(local[one], local[other])
            weights[one] = np.maximum(weights[one] + weights[other], 0.25 * weights.sum(axis=0))
            weights[other] = 0
            parts.add(("best", *sorted(table.columns[[one, other]])))
    order = rng.permutation(n)
    utility = _combined(family, local, weights / weights.sum(axis=0), order)
    if family in ("product", "weakest"):
        groups = np.split(order, [1, 2]) if family == "product" else np.array_split(order, 3)
        parts |= {(family, *sorted(table.columns[group])) for group in groups}
    if "merit" in habits:
        for name in rng.choice(table.columns, 2, replace=False):
            utility = utility + rng.uniform(0.1, 0.3) * _merit(cases[name], rng)
            parts.add(("merit", name))
    problem = Problem(f"{family} {seed}", cases, queries, utility, N_QUERIES * 3 // 10)
    return problem, parts


def parts_of(measure):
    """What a measure has beyond a weighted sum of differences."""
    attributes, structure = measure.schema.attributes, measure.structure
    parts = {("ratio", a.column) for a in attributes if is_learned_ratio(a)}
    parts |= {("merit", *a.case_columns, *a.query_columns) for a in attributes if a.form == "merit"}
    parts |= {("context", context.column) for context in measure.schema.contexts}
    for members, within in structure.all_groups(len(attributes)):
        sort = "best" if within == "best" else structure.combine
        if sort != "sum":
            parts.add((sort, *sorted({attributes[a].column for a in members})))
    return parts


def _local(column, by_ratio, offset, rng):
    """Similarities `(queries, cases)`."""
    if column.dtype.kind not in "if":
        codes, symbols = pd.factorize(column)
        return random_table(len(symbols), rng)[codes[N_CASES:, None], codes[:N_CASES]]
    values = np.log(column.to_numpy(float)) if by_ratio else column.to_numpy(float)
    apart = (values[:N_CASES] - values[N_CASES:, None]) / np.ptp(values)
    apart = np.abs(apart - offset * rng.uniform(-0.1, 0.1)), apart < 0
    return np.where(apart[1], random_side(rng)(apart[0]), random_side(rng)(apart[0]))


def _shifts(queries, n, rng):
    """A column, the cases' or the queries' own, and its factors `(attributes, queries)`."""
    sizes = rng.normal(0, 1.2, (n, 1)) * (rng.random((n, 1)) < 0.6)
    sizes[rng.integers(n)] = 1.5
    way = rng.integers(3)
    if way == 0:
        queries["purpose"] = rng.choice(["work", "family", "sport"], len(queries))
    if way == 1:
        along = queries["x0"].rank(pct=True).to_numpy()
        return "x0", np.exp(sizes * np.tanh(4 * (along - 0.5)))
    column = "purpose" if way == 0 else "s0"
    codes, symbols = pd.factorize(queries[column])
    return column, np.exp(sizes * rng.normal(size=(n, len(symbols))))[:, codes]


def _combined(family, local, weights, order):
    def mean(attributes):
        own = weights[attributes]
        return np.einsum("aqc,aq->qc", local[attributes], own / own.sum(axis=0))

    if family == "product":
        return mean(order[2:]) * np.prod(0.2 + 0.8 * local[order[:2]], axis=0)
    if family == "weakest":
        return np.min([mean(group) for group in np.array_split(order, 3)], axis=0)
    if family == "veto":
        return mean(order) - 0.3 * (local[order[:3]].min(axis=0) < 0.25)
    if family == "ordered mean":
        worst_first = np.sort(local[order[:5]], axis=0)
        return 0.4 * mean(order) + 0.6 * np.einsum(
            "aqc,a->qc", worst_first, [0.4, 0.3, 0.15, 0.1, 0.05]
        )
    return mean(order)


def _merit(column, rng):
    if column.dtype.kind not in "if":
        codes, symbols = pd.factorize(column)
        return rng.permutation(np.linspace(0, 1, len(symbols)))[codes]
    along = column.rank(pct=True).to_numpy()
    return rng.choice([along, 1 - along, 1 - np.abs(along - 0.6) / 0.6])
