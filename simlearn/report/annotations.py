"""What is shown beside each gene of a measure: evidence, a plausible range, and knowledge."""

from collections import defaultdict

import numpy as np
import pandas as pd

from simlearn.cases.kinds import Attribute, Curve, Symbol
from simlearn.cases.schema import Encoded, Schema
from simlearn.genome import mining
from simlearn.genome.genome import Genome
from simlearn.genome.seeds import transferred
from simlearn.measure.measure import Measure
from simlearn.plots.annotations import Annotations, Statement
from simlearn_filters import AttributeKnowledge, Expert, Knowledge
from simlearn_filters.expert import naming

_ROUNDING = 1e-6
_SHAPES = {
    "peak": "Similarity falls with distance",
    "symmetric": "Query and case can swap",
    "less_is_better": "Less is better",
    "more_is_better": "More is better",
    "free": "Any shape is allowed",
}


def judged_evidence(
    schema: Schema, asked: Encoded, offered: Encoded, pairs: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """How many judged cases consult each gene. A weight's are those unlike the query."""
    query_rows, case_rows = pairs
    evidence = np.zeros(schema.n_genes)
    for a, attribute in enumerate(schema.attributes):
        given = ~asked[a].missing[query_rows]
        query = asked[a][query_rows[given]]
        case = offered[a][case_rows[given]]
        shares = mining.importance(attribute, [mining.Pairs(query, case, np.ones(len(query)))])
        evidence[schema.rows(a)] = shares * len(query)
        gene, fraction = attribute.place(query, case)
        evidence[a] = np.count_nonzero((gene != attribute.equal) | (fraction > 0))
    return evidence


def mined_evidence(schema: Schema, asked: Encoded, offered: Encoded) -> np.ndarray:
    """Each gene's share of its attribute's comparisons in the case base."""
    shares = [
        mining.importance(attribute, mining.consulted_pairs(attribute, asked[a], offered[a], None))
        for a, attribute in enumerate(schema.attributes)
    ]
    return np.concatenate([np.ones(len(schema)), *shares])


def plausible_range(schema: Schema, learned: Measure, uncertainty: pd.DataFrame) -> np.ndarray:
    """A learner's `uncertainty_`, at the sampling points and cells of another schema."""
    n = len(learned.schema)
    rows = [learned.schema.position(name) for name in schema.names]
    ends = []
    for end in uncertainty[["low", "high"]].to_numpy().T:
        genes = np.append(learned.genes[:n], end[n:].clip(0, 1))
        ends.append(transferred(Measure(learned.schema, genes), schema))
        ends[-1][: len(schema)] = end[rows]
    return np.column_stack(ends)


def with_stated_places(measure: Measure, knowledge: Knowledge) -> Measure:
    """The same function, with a gene wherever the knowledge states something."""
    attributes = []
    for attribute in measure.schema.attributes:
        known = knowledge.attributes.get(str(attribute.name))
        with naming(f"attributes.{attribute.name}"):
            attributes.append(_with_places(attribute, known) if known else attribute)
    if all(new == old for new, old in zip(attributes, measure.schema.attributes, strict=True)):
        return measure
    schema = Schema(attributes)
    return Measure(schema, transferred(measure, schema))


def _with_places(attribute: Attribute, known: AttributeKnowledge) -> Attribute:
    entries = known.estimates + known.bounds + known.hints
    pairs = [(entry.query, entry.case) for entry in entries if entry.query is not None]
    pairs += [(one.query, value) for one in known.closer for value in (one.case, one.than)]
    encoded = [tuple(map(attribute.encode_known, pair)) for pair in pairs]
    if isinstance(attribute, Symbol):
        cells = [(int(q.values[0]), int(c.values[0])) for q, c in encoded]
        cells = [*attribute.cells, *(cell for cell in cells if cell[0] != cell[1])]
        return attribute.with_cells(np.array(cells, dtype=int))
    if not isinstance(attribute, Curve):
        return attribute
    places = [entry.position for entry in entries if entry.position is not None]
    places += [attribute.positions(*pair)[0] for pair in encoded]
    new = {place for place in places if not np.isclose(attribute.points, place, atol=0).any()}
    points = sorted({*attribute.points, *new})
    return attribute.model_validate(attribute.model_dump() | {"points": points})


def add_knowledge(annotations: Annotations, measure: Measure, knowledge: Knowledge) -> set[str]:
    """Note the expert's bounds, say each entry in words, and return those that are broken."""
    schema = measure.schema
    genes = measure.genes
    constraints = Genome(schema, np.ones(schema.n_genes), [Expert(knowledge)]).chain.constraints
    labels = ["Weight"] * len(schema)
    labels += [label for attribute in schema.attributes for label in attribute.gene_labels()]
    broken = set()
    obeyed: dict[int, dict[str, bool]] = defaultdict(dict)

    def note(gene: int, source: str, text: str, holds: bool) -> None:
        a = int(schema.owner[gene])
        if source.endswith(".shape"):
            text = _SHAPES[str(knowledge.attributes[str(schema.names[a])].shape)]
        elif source.endswith(".fixed"):
            text = "Fixed by hand"
        obeyed[a][text] = obeyed[a].get(text, True) and bool(holds)
        if not holds:
            broken.add(source)

    for gene, lower, upper, source in constraints.bounds:
        if not source.startswith("attributes"):  # that equal values score 1 is not the expert's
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
            text = f"({labels[higher]}) scores at least as much as ({labels[lesser]})"
        if source.startswith(("weights", "attributes")):
            note(higher, source, text, genes[higher] >= genes[lesser] - _ROUNDING)
    annotations.statements = {
        a: [*map(Statement._make, said.items())] for a, said in obeyed.items()
    }
    return broken
