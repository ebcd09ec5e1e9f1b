"""What the expert has stated about each gene, and whether the measure obeys it."""

from collections import defaultdict

import numpy as np

from simlearn.cases.kinds import Curve
from simlearn.genome.genome import Genome
from simlearn.measure.measure import Measure
from simlearn.plots.annotations import Annotations, Statement
from simlearn.structure import editing
from simlearn.structure.phrases import gene_texts
from simlearn_filters import AttributeKnowledge, Expert, Knowledge
from simlearn_filters.expert import naming

_ROUNDING = 1e-6
_STATED = ("attributes", "weights", "structure")
_SHAPES = {
    "peak": "Similarity falls with distance",
    "symmetric": "Query and case can swap",
    "less_is_better": "Less is better",
    "more_is_better": "More is better",
    "free": "Any shape is allowed",
}


def with_stated_places(measure: Measure, knowledge: Knowledge) -> Measure:
    """The same function, with a gene wherever the knowledge states something."""
    changed = {}
    for name in measure.schema.names:
        if known := knowledge.attributes.get(str(name)):
            with naming(f"attributes.{name}"):
                changed[name] = _with_places(measure.part(name), known)
    placed = editing.with_locals(measure, changed)
    return Measure(placed.schema, placed.genes, placed.structure)


def _with_places(local: editing.Local, known: AttributeKnowledge) -> editing.Local:
    attribute, genes = local
    entries = known.similarities
    pairs = [(entry.query, entry.case) for entry in entries if entry.query is not None]
    pairs += [(one.query, value) for one in known.closer for value in (one.case, one.than)]
    if attribute.form == "table":
        return editing.with_cells(local, {pair: genes[attribute.gene(*pair)] for pair in pairs})
    if not isinstance(attribute, Curve):
        return local
    places = [entry.position for entry in entries if entry.position is not None]
    places += [attribute.positions(*map(attribute.encode_known, pair))[0] for pair in pairs]
    new = [place for place in places if not np.isclose(attribute.points, place, atol=0).any()]
    points = [*attribute.points, *new]
    similarities = np.interp(points, attribute.points, genes[: attribute.n_core])
    return editing.with_curve(local, dict(zip(points, similarities, strict=True)))


def add_knowledge(annotations: Annotations, measure: Measure, knowledge: Knowledge) -> set[str]:
    """Note the expert's bounds, say each entry in words, and return those that are broken."""
    schema = measure.schema
    genes = measure.genes
    constraints = Genome(schema, np.ones(schema.n_genes), [Expert(knowledge)]).chain.constraints
    labels = ["Weight"] * len(schema)
    labels += [label for attribute in schema.attributes for label in gene_texts(attribute)]
    broken = set()
    obeyed: dict[int, dict[str, bool]] = defaultdict(dict)

    def note(gene: int, source: str, text: str, holds: bool) -> None:
        a = int(schema.owner[gene])
        if source.startswith("structure") and source.endswith(".shape"):
            text = "It rises or falls as the expert says"
        elif source.endswith(".shape"):
            text = _SHAPES[str(knowledge.attributes[str(schema.attributes[a].column)].shape)]
        elif source.endswith(".fixed"):
            text = "Fixed by hand"
        obeyed[a][text] = obeyed[a].get(text, True) and bool(holds)
        if not holds:
            broken.add(source)

    for gene, lower, upper, source in constraints.bounds:
        if not source.startswith(_STATED):  # that equal values score 1 is not the expert's
            continue
        holds = lower - _ROUNDING <= genes[gene] <= upper + _ROUNDING
        span = f"{lower:.2f}" if lower == upper else f"{lower:.2f} to {upper:.2f}"
        note(gene, source, f"{labels[gene]}: {span}", holds)
        if not source.endswith(".shape"):
            least, most = annotations.bounds.get(gene, (0.0, 1.0))
            annotations.bounds[gene] = max(least, lower), min(most, upper)
    for higher, lesser, source, _ in constraints.orders:
        if source.startswith("weights"):
            text = f"Weighs at least as much as {schema.names[lesser]}"
        else:
            text = f"“{labels[higher]}” scores at least as much as “{labels[lesser]}”"
        if source.startswith(_STATED):
            note(higher, source, text, genes[higher] >= genes[lesser] - _ROUNDING)
    for a, said in obeyed.items():
        annotations.statements[a] = [Statement(text, holds) for text, holds in said.items()]
    return broken
