"""The whole expression: weights, contexts and groups, as `structure.structure` defines them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simlearn.exchange.sql.arithmetic import extreme, joined, one_if, product
from simlearn.exchange.sql.dialects import Dialect, Sql
from simlearn.exchange.sql.local import at_levels, has_sql, local_similarity
from simlearn.exchange.sql.must_haves import must_have_sql
from simlearn.exchange.sql.rows import Name, Row, pair_of_rows
from simlearn.structure.formula import DIGITS, Formula
from simlearn.structure.structure import Between, Within

_LEFT_OUT = "1e300"  # more than any weight


class _Term(NamedTuple):
    """An attribute or a group. Neither value is ever NULL."""

    loss: Sql
    weight: Sql


def similarity_sql(
    formula: Formula, query: str, case: str, dialect: str, query_columns: Iterable[Name] | None
) -> str:
    """See `Measure.to_sql`."""
    asking, offering = pair_of_rows(formula.schema, query, case, dialect, query_columns)
    factors = [
        one_if(must_have_sql(condition, formula.schema, asking, offering))
        for condition in formula.schema.must_haves
    ]
    return joined("*", [*factors, _similarity(formula, asking, offering)])


def _similarity(formula: Formula, asking: Row, offering: Row) -> Sql:
    attributes = formula.schema.attributes
    counted = [
        a
        for a, attribute in enumerate(attributes)
        if formula.genes[a] and (attribute.form == "merit" or asking.has(*attribute.query_columns))
    ]
    if refused := [attributes[a] for a in counted if not has_sql(attributes[a])]:
        named = ", ".join(f"the {attribute.kind} {attribute.name!r}" for attribute in refused)
        raise ValueError(f"SQL cannot compare {named}; leave it out of `query_columns`")
    if not counted:
        return asking.dialect.number(1)

    def aggregated(values: Sequence[Sql]) -> Sql:
        pairs = zip(counted, values[::2], values[1::2], strict=True)
        return _aggregated(asking.dialect, formula, {a: (own, weight) for a, own, weight in pairs})

    values = [value for a in counted for value in _attribute(formula, a, asking, offering)]
    return asking.dialect.apart(values, aggregated)


def _aggregated(dialect: Dialect, formula: Formula, counted: Mapping[int, tuple[Sql, Sql]]) -> Sql:
    combine = formula.structure.combine
    kept = "power({}, 2)" if combine == "euclidean" else "{}"
    terms = {
        a: _Term(f"(1 - {kept.format(similarity)}) * {weight}", weight)
        for a, (similarity, weight) in counted.items()
    }
    groups = [
        _group(dialect, members, group.combine)
        for group in formula.structure.all_groups(len(formula.schema))
        if (members := [terms[a] for a in group.attributes if a in terms])
    ]
    similarity = f"{dialect.least}({_combined(dialect, groups, combine)}, 1)"
    return f"(round({similarity} * 1e{DIGITS}) / 1e{DIGITS})"


def _attribute(formula: Formula, a: int, query: Row, case: Row) -> tuple[Sql, Sql]:
    """Its local similarity, which starts a line, and its weight for the query."""
    schema = formula.schema
    number = query.dialect.number
    local = local_similarity(schema.attributes[a], formula.genes[schema.rows(a)], query, case)
    factors = [number(formula.genes[a])]
    if local.asked:
        factors.append(one_if(local.asked))
    for context, table in zip(schema.contexts, formula.structure.factors, strict=True):
        shifts = np.array([row[a] for row in table])
        if query.has(context.column) and (shifts != 1).any():
            factors.append(at_levels(context, query, shifts, unseen=1, missing=1, exact=True))
    return f"\n{local.similarity}", joined("*", factors)


def _group(dialect: Dialect, members: Sequence[_Term], combine: Within) -> _Term:
    if combine == "sum" or len(members) == 1:
        losses, weights = zip(*members, strict=True)
        return _Term(joined("+", losses), joined("+", weights))

    def least(values: Sequence[Sql]) -> Sql:
        counted = [
            f"{value} + {one_if(f'{member.weight} = 0')} * {_LEFT_OUT}"
            for value, member in zip(values, members, strict=True)
        ]
        return f"coalesce(nullif({extreme(dialect.least, counted)}, {_LEFT_OUT}), 0)"

    return _Term._make(map(least, zip(*members, strict=True)))


def _combined(dialect: Dialect, groups: Sequence[_Term], combine: Between) -> Sql:
    losses, weights = zip(*groups, strict=True)

    def divisor(weight: Sql) -> Sql:
        return f"{dialect.greatest}({weight}, 1e-300)"  # without any weight, nothing is lost

    if combine == "product" and len(groups) > 1:
        return dialect.reusing(
            divisor(extreme(dialect.greatest, weights)),
            lambda heaviest: product(dialect, [f"1 - {loss} / {heaviest}" for loss in losses]),
        )
    if combine == "weakest":
        lost = extreme(dialect.greatest, losses)
        whole = extreme(dialect.greatest, weights)
    else:
        lost = joined("+", losses)
        whole = joined("+", weights)
    kept = f"{dialect.greatest}(1 - {lost} / {divisor(whole)}, 0)"
    return f"sqrt({kept})" if combine == "euclidean" else kept
