"""The missing facts of a knowledge base, from files of triples or a saved reasoner."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from simlearn.graphs import PathReasoner, read_triples
from simlearn.graphs.archive import is_archive
from simlearn.graphs.graph import Graph, look_up
from simlearn.loading.notices import Notices
from simlearn.workflows.destinations import check_output


class Request(NamedTuple):
    """One thing to ask: a `relation` of some entities, a relation's `rules`, or a `test`."""

    head: Sequence[str] = ()
    tail: Sequence[str] = ()
    relation: str | None = None
    k: int = 10
    rules: str | None = None
    test: Path | None = None
    known: Sequence[Path] = ()
    direction: str = "both"


def complete(
    facts: Path,
    request: Request,
    reading: Mapping[str, Any],
    notices: Notices,
    *,
    add: Sequence[Path] = (),
    save: Path | None = None,
    verbose: bool = False,
    **method: Any,
) -> pd.DataFrame | None:
    """The answer to the request, if it asks anything.

    `reading` has options for `read_triples`, and `method` for a new `PathReasoner`.
    """

    def read(path: Path) -> pd.DataFrame:
        triples = read_triples(path, **reading)
        notices.add(f"{path}: {len(triples):,} facts, the first being {tuple(triples.iloc[0])}")
        return triples

    # Everything that can be refused is refused before the training.
    saved = is_archive(facts)
    method = {name: value for name, value in method.items() if value is not None}
    if saved and method:
        option = next(iter(method)).replace("_", "-")
        raise ValueError(f"{facts} is trained already, so --{option} cannot change it")
    check_output(save, None if saved else facts, request.test, *request.known, *add)
    reasoner = PathReasoner.load(facts) if saved else _untrained(verbose=verbose, **method)
    triples = reasoner.triples_ if saved else read(facts)
    added = [read(path) for path in add]
    true = [read(path) for path in request.known]
    held_out = read(request.test) if request.test else None
    names = Graph.empty().extended(pd.concat([triples, *added]))
    look_up(names.entities, [*request.head, *request.tail], "entity")
    look_up(names.relations, filter(None, [request.relation, request.rules]), "relation")

    if not saved:
        reasoner.fit(triples)
    if added:
        reasoner.add(pd.concat(added))
    if save:
        reasoner.save(save)
        notices.add(f"Saved the reasoner to {save}")
    if held_out is not None:
        figures = reasoner.evaluate(held_out, pd.concat(true) if true else (), request.direction)
        return figures.to_frame().T.astype({"queries": int, "unseen": int}).round(4)
    if request.rules:
        return reasoner.rules(request.rules).head(request.k).round(4)
    if not request.relation:
        return None
    tables = []
    for inverse, entities in ((False, request.head), (True, request.tail)):
        for entity in entities:
            found = reasoner.complete(entity, request.relation, request.k, inverse=inverse)
            if found.empty:
                notices.add(f"No case's path leads from {entity!r} to a new answer.")
            tables.append(_as_facts(found, entity, request.relation, inverse=inverse))
    return pd.concat(tables, ignore_index=True)


def _untrained(scoring: str = "learned", random_state: int = 0, **others: Any) -> PathReasoner:
    others["random_state"] = random_state
    return PathReasoner.paper(**others) if scoring == "paper" else PathReasoner(scoring, **others)


def _as_facts(found: pd.DataFrame, entity: str, relation: str, *, inverse: bool) -> pd.DataFrame:
    return found.assign(
        head=found["answer"] if inverse else entity,
        relation=relation,
        tail=entity if inverse else found["answer"],
        score=[float(f"{score:.4g}") for score in found["score"]],
        cases=["; ".join(cases) for cases in found["cases"]],
        paths=["; ".join(map(str, paths)) for paths in found["paths"]],
    )[["rank", "head", "relation", "tail", "score", "cases", "paths"]]
