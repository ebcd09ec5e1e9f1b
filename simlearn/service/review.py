"""A measure as HTML for the page, from the report's parts; and what a change would do."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.kinds import Curve, Merit
from simlearn.measure.measure import Measure
from simlearn.plots.annotations import Annotations
from simlearn.plots.cards import Card, cards, render
from simlearn.plots.overview import overview
from simlearn.service.evidence import Evidence
from simlearn.service.fields import readable
from simlearn.service.store import Store
from simlearn.service.values import as_json, as_values

_MOST_SYMBOLS = 16
_MOST_COLUMNS = 200
_TRIED_QUERIES = 100
_SHOWN_QUERIES = 3
_TOP = 5
_SLIGHT_WEIGHT = 0.01  # a smaller change may not show in whole percents
_PACKAGE = "simlearn.service"

Place = dict[str, Any]


def measure_html(store: Store, number: int) -> str:
    with store.reading() as tables:
        measure = tables.version(number).measure
        units = tables.setting("notation")["units"]
    shown = cards(measure, Annotations(), _MOST_SYMBOLS, units, _MOST_COLUMNS)
    return render("review.html", _PACKAGE, overview=overview(measure), cards=shown, places=_places)


def changes(store: Store, live: int, number: int) -> dict[str, Any]:
    """What would differ if the measure `number` took the place of `live`."""
    with store.reading() as tables:
        before = tables.version(live).measure
        after = tables.version(number).measure
        units = tables.setting("notation")["units"]
    weights = pd.concat([before.weights, after.weights], axis=1).fillna(0)
    moved = (weights.iloc[:, 1] - weights.iloc[:, 0]).abs().sort_values(ascending=False)
    old, new = (
        {card.attribute.name: card for card in cards(one, Annotations(), _MOST_SYMBOLS, units)}
        for one in (before, after)
    )
    redrawn = [
        (old.get(name), card)
        for name, card in new.items()
        if card.weight.value and (name not in old or _genes(old[name]) != _genes(card))
    ]
    combining = [overview(one).description for one in (before, after)]
    was, now = ([*said.combination, *said.contexts, *said.matching] for said in combining)
    return {
        "live": live,
        "measure": number,
        "weights": [
            {"attribute": str(name), "before": first, "after": second}
            for name, first, second in weights.loc[
                moved.index[moved >= _SLIGHT_WEIGHT]
            ].itertuples()
        ],
        "structure": now if now != was else [],
        "html": render("changes.html", _PACKAGE, pairs=redrawn[:_MOST_COLUMNS]),
        **_rankings(Evidence(store), before, after),
    }


def _genes(card: Card) -> list[tuple[str, float]]:
    return [(gene.label, round(gene.value, 2)) for gene in card.genes]


def _rankings(evidence: Evidence, before: Measure, after: Measure) -> dict[str, Any]:
    """For how many queries the best case changes, and the queries whose best few change most."""
    cases = evidence.present
    cases_ask = not evidence.has_queries or not len(evidence.queries)
    askers = cases if cases_ask else evidence.queries
    queries = askers.sample(min(len(askers), _TRIED_QUERIES), random_state=0)

    def best(measure: Measure) -> pd.Series:
        asked = readable(queries, measure)
        found = measure.retrieve(
            asked, cases, _TOP, exclude="self" if cases_ask else None, n_jobs=1
        )
        return found.groupby("query")["case"].agg(list)

    if len(cases) <= cases_ask:
        return {"queries": 0, "other_best": 0, "examples": []}
    lists = pd.concat({"before": best(before), "after": best(after)}, axis=1).dropna()
    differing = [row for row in lists.itertuples() if row.before != row.after]
    differing.sort(key=lambda row: len(set(row.before) & set(row.after)))
    return {
        "queries": len(lists),
        "other_best": sum(row.before[0] != row.after[0] for row in differing),
        "examples": [
            {
                "query": as_values(queries.loc[row.Index]),
                **{
                    side: [
                        {
                            "case": label,
                            "values": as_values(cases.loc[[label]].astype(object).iloc[0]),
                        }
                        for label in getattr(row, side)
                    ]
                    for side in ("before", "after")
                },
            }
            for row in differing[:_SHOWN_QUERIES]
        ],
    }


def _places(card: Card) -> list[Place | None]:
    """For each mark in the order in which it is drawn: how to correct it, if it can be."""
    return [
        place and {"at": place, "text": text, "value": card.genes[gene].value}
        for gene, (place, text) in zip(card.view.genes.ravel().tolist(), _marks(card), strict=True)
    ]


def _marks(card: Card) -> Iterator[tuple[Place | None, str]]:
    attribute: Any = card.attribute
    view: Any = card.view
    genes = view.genes.ravel().tolist()
    if isinstance(attribute, Merit):
        selectors = [*(attribute.by.values if attribute.by else []), None]
        for gene in genes:
            [(row, column)] = np.argwhere(attribute.grid == gene)
            place = {"case": as_json(attribute.of.values[column])}
            if attribute.by:  # knowledge cannot name the row for all other queries
                is_last = selectors[row] is None
                place = {} if is_last else place | {"query": as_json(selectors[row])}
            yield place or None, card.genes[gene].label.replace("case ", "the case has ")
    elif isinstance(attribute, Curve):
        key = "ratio" if attribute.ruler.scale == "ratio" else "difference"
        for gene, shown in zip(genes, attribute.shown(attribute.points).tolist(), strict=True):
            yield None if gene == attribute.equal else {key: shown}, card.genes[gene].label
    elif view.form == "table":
        for query, case in product(view.rows, view.symbols):
            text = f"{case}, when {query} is asked for"
            yield None if query == case else {"query": query, "case": case}, text
    else:
        for node in view.nodes:
            yield {"node": node}, f"two values within {node}"
