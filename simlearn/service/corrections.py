"""The worker's job of turning an expert's correction into a measure and into knowledge."""

from typing import Any

import numpy as np

from simlearn.base.wording import share_text
from simlearn.cases.kinds import Attribute, Curve, Merit
from simlearn.measure.measure import Measure
from simlearn.service.evidence import Evidence
from simlearn.service.refusals import Conflict, Refusal
from simlearn.service.store import Store
from simlearn.service.tables import Version, knowledge_content
from simlearn.structure import editing
from simlearn.structure.phrases import title_of
from simlearn_filters import Knowledge

_PLACE = ("difference", "ratio", "query", "case", "node")
_ABOUT_VALUES = ("shape", "estimates", "bounds", "hints", "closer", "fixed")

Place = dict[str, Any]
Entry = dict[str, Any]  # what a knowledge file says of one attribute


def correct(store: Store, parent: int, correction: dict[str, Any]) -> Version:
    """`correction` has the keys of `bodies.Correction`, without those that are not given."""
    with store.reading() as tables:
        live = tables.version(parent)
    names = {str(name): name for name in live.measure.schema.names}
    try:
        attribute, _ = live.measure.part(
            names.get(correction["attribute"], correction["attribute"])
        )
    except ValueError as error:
        raise Refusal(str(error), "attribute") from None
    place = {key: correction[key] for key in _PLACE if key in correction}
    content = knowledge_content(live.knowledge)
    entry = _entry(content, attribute)
    if "weight" in correction:
        measure = _with_weight(live, attribute, correction["weight"])
        _state_weight(content, entry, attribute, correction)
        summary = f"{title_of(attribute)} counts for {share_text(correction['weight'])}"
    else:
        measure = _with_similarity(live.measure, attribute, place, correction["similarity"], entry)
        _state_similarity(entry, place, correction)
        if "ratio" in place:  # a ratio that was learned goes on taking 0 and less
            scale = {"scale", "shift", "linear_below"}
            entry.update(attribute.model_dump(include=scale, exclude_defaults=True))
        score = correction["similarity"]
        summary = f"{title_of(attribute)}: {_words(attribute, place)} scores {score:g}"
    evidence = Evidence(store)
    knowledge = _checked(content, evidence)
    report = {
        "summary": summary,
        "judge": correction.get("judge"),
        "comparison": evidence.compare(live.measure, measure, evidence.unseen(live.seen)),
    }
    return Version(measure, knowledge, "corrected", live.seen, parent, report)


def _entry(content: dict[str, Any], attribute: Attribute) -> dict[str, Any]:
    """The part of the knowledge that is about this attribute."""
    if isinstance(attribute, Merit):
        key = str(attribute.column), attribute.by and str(attribute.by.column)
        merits = content.setdefault("structure", {}).setdefault("merits", [])
        if not any((merit["of"], merit.get("by")) == key for merit in merits):
            merits.append({"of": key[0], "by": key[1]})
        return next(merit for merit in merits if (merit["of"], merit.get("by")) == key)
    if attribute.name != attribute.column:
        raise Refusal("knowledge can only speak of a column's first comparison", "attribute")
    return content.setdefault("attributes", {}).setdefault(str(attribute.name), {})


def _with_weight(live: Version, attribute: Attribute, share: float) -> Measure:
    """The others make room in proportion; those that the expert has set, only if they must."""
    measure = live.measure
    schema = measure.schema
    stated = {name for name, known in live.knowledge.attributes.items() if known.weight}
    stated |= {merit.name for merit in live.knowledge.structure.merits if merit.weight}
    genes = measure.genes.copy()
    weights = genes[: len(schema)]
    own = np.array([name == attribute.name for name in schema.names])
    kept = np.array([str(name) in stated for name in schema.names]) & ~own
    if weights[kept].sum() + share > 1 or (kept | own).all():
        kept[:] = False
    giving = ~(kept | own)
    if not giving.any():
        raise Refusal("the only attribute has all of the weight", "weight")
    before = weights[giving] if weights[giving].any() else np.ones(giving.sum())
    weights[giving] = max(0, 1 - share - weights[kept].sum()) * before / before.sum()
    weights[own] = share
    return _with_genes(measure, genes)


def _with_similarity(
    measure: Measure, attribute: Attribute, place: Place, similarity: float, entry: Entry
) -> Measure:
    name = attribute.name
    if isinstance(attribute, Merit):
        if "case" not in place:
            raise Refusal(f"{name!r} scores the case's own value; give that", "case")
        return measure.with_merit(name, place["case"], similarity, place.get("query"))
    if "node" in place:
        return measure.with_node(name, place["node"], similarity)
    if "case" in place:
        if isinstance(attribute, Curve):
            raise Refusal(f"{name!r} has a curve; give a `difference` or a `ratio`", "case")
        if "query" not in place:
            raise Refusal("give the query's value too", "query")
        return measure.with_cell(name, place["query"], place["case"], similarity)
    return _bent(measure, name, place, similarity, entry)


def _bent(measure: Measure, name: Any, place: Place, similarity: float, entry: Entry) -> Measure:
    """The point's side of the curve keeps its shape and its order, and stretches to meet it."""
    [shown] = place.values()
    pointed = measure.with_point(name, similarity, **place)
    curve, _ = pointed.part(name)
    old_curve, old = measure.part(name)
    assert isinstance(curve, Curve) and isinstance(old_curve, Curve)
    if (position := editing.position_on(curve, shown)) == 0:
        return pointed
    before = np.interp(curve.points, old_curve.points, old[: old_curve.n_core])
    reach = np.array(curve.points) / position
    [own] = before[reach == 1]
    # What the expert has stated stays, unless it is in the way.
    [key] = place
    stated = [editing.position_on(curve, e[key]) for e in entry.get("estimates", []) if key in e]
    kept = [0, 1, *np.interp([p for p in stated if p / position > 0], curve.points, before)]
    low, high = sorted([own, similarity])
    anchors = sorted([(own, similarity), *((v, v) for v in kept if not low <= v <= high)])
    after = np.interp(before, *np.transpose(anchors))
    after = np.where(reach >= 1, np.minimum(after, similarity), after)
    after = np.where(reach <= 1, np.maximum(after, similarity), after)
    genes = pointed.genes.copy()
    core = genes[pointed.schema.rows(pointed.schema.position(name))][: curve.n_core]
    core[reach > 0] = after[reach > 0]
    return _with_genes(pointed, genes)


def _with_genes(measure: Measure, genes: np.ndarray) -> Measure:
    return Measure(measure.schema, genes, measure.structure, measure.calibration)


def _state_weight(
    content: dict[str, Any], entry: Entry, attribute: Attribute, correction: dict[str, Any]
) -> None:
    stated = {"value": correction["weight"], "confidence": correction["confidence"]}
    if not correction["overrule"]:
        entry["weight"] = entry.get("weight", {}) | stated
        return
    entry["weight"] = stated
    for names in content.get("weights", {}).get("order", []):
        names[:] = [name for name in names if name != str(attribute.name)]


def _state_similarity(entry: Entry, place: Place, correction: dict[str, Any]) -> None:
    for key in _ABOUT_VALUES if correction["overrule"] else ():
        entry.pop(key, None)
    others = [
        estimate
        for estimate in entry.get("estimates", [])
        if any(str(estimate.get(key)) != str(place.get(key)) for key in _PLACE)
    ]
    stated = {"similarity": correction["similarity"], "confidence": correction["confidence"]}
    entry["estimates"] = [*others, place | stated]


def _checked(content: dict[str, Any], evidence: Evidence) -> Knowledge:
    """Knowledge that the next learning can obey."""
    try:
        knowledge = Knowledge.of(content)
        evidence.check_learnable(knowledge)
    except ValueError as error:
        raise Conflict(f"this contradicts what was said before ({error})", "overrule") from None
    return knowledge


def _words(attribute: Attribute, place: Place) -> str:
    if isinstance(attribute, Curve):
        [shown] = place.values()
        return attribute.ruler.words(editing.position_on(attribute, shown))
    if "node" in place:
        return f"a pair within {place['node']}"
    return f"{place['case']} for {place['query']}" if "query" in place else str(place["case"])
