"""A measure as HTML, for a notebook and for the report. The templates escape all text."""

from collections.abc import Mapping
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import jinja2
from matplotlib.colors import to_hex

from simlearn.base.wording import share_text
from simlearn.cases.kinds import Attribute
from simlearn.cases.showing import counted, shorten, value_text
from simlearn.plots import style
from simlearn.plots.annotations import Annotations, Statement
from simlearn.plots.overview import drawing_order, overview
from simlearn.plots.views import View, cell_text, view_of
from simlearn.structure.formula import Formula
from simlearn.structure.phrases import gene_texts, sentence, title_of

_NOTEBOOK_CARDS = 12
_NOTEBOOK_WEIGHTS = 24
_NOTEBOOK_SYMBOLS = 7
_KINDS_IN_WORDS = {
    "symbol": "category",
    "ordinal": "steps",
    "cyclic": "cycle",
    "taxonomy": "tree",
    "vector": "list of numbers",
    "merit": "",
}


class Gene(NamedTuple):
    """A weight, sampling point or cell, with whatever is known about it."""

    label: str
    value: float
    evidence: float | None
    plausible: tuple[float, ...] | None
    bounds: tuple[float, float] | None


class Card(NamedTuple):
    """One attribute. `number` is its position in the measure."""

    number: int
    attribute: Attribute
    weight: Gene
    genes: list[Gene]
    view: View
    statements: list[Statement]
    sentence: str


def measure_html(measure: Formula) -> str:
    """The weights and the heaviest local measures, as a fragment of HTML.

    Examples
    --------
    >>> import pandas as pd
    >>> from simlearn import Measure
    >>> "&lt;b&gt;" in measure_html(Measure.default(pd.DataFrame({"<b>": [1, 2]})))
    True
    """
    shown = cards(measure, Annotations(), _NOTEBOOK_SYMBOLS, most=_NOTEBOOK_WEIGHTS)
    return render(
        "measure.html",
        overview=overview(measure),
        cards=shown,
        drawn=_NOTEBOOK_CARDS,
        total=len(measure.schema),
    )


def cards(
    measure: Formula,
    annotations: Annotations,
    most_symbols: int,
    units: Mapping[Any, str] | None = None,
    most: int | None = None,
) -> list[Card]:
    """A card for each attribute of the `most` heaviest columns, heaviest first."""
    schema = measure.schema
    values = measure.genes

    def gene(row: int, label: str) -> Gene:
        evidence = None if annotations.evidence is None else annotations.evidence[row]
        plausible = None if annotations.plausible is None else tuple(annotations.plausible[row])
        return Gene(label, values[row], evidence, plausible, annotations.bounds.get(row))

    found = []
    for a in drawing_order(measure, most):
        attribute = schema.attributes[a]
        rows = schema.rows(a)
        evidence = None if annotations.evidence is None else annotations.evidence[rows]
        unit = (units or {}).get(attribute.column, "")
        labels = gene_texts(attribute)
        is_first = attribute.name == attribute.column
        card = Card(
            number=a,
            attribute=attribute,
            weight=gene(a, str(attribute.name) if is_first else title_of(attribute)),
            genes=[gene(row, label) for row, label in enumerate(labels, rows.start)],
            view=view_of(attribute, values[rows], most_symbols, unit, evidence),
            statements=annotations.statements.get(a, []),
            sentence=sentence(attribute, values[rows]),
        )
        found.append(card)
    return found


def _by_column(cards: list[Card]) -> list[Card]:
    """Each column's first card, with the weight of all its cards."""
    columns = []
    for column, (first, *others) in groupby(cards, lambda card: card.attribute.column):
        weight = first.weight._replace(label=str(column))
        if others:
            total = weight.value + sum(card.weight.value for card in others)
            weight = weight._replace(value=total, plausible=None, bounds=None)
        columns.append(first._replace(weight=weight))
    return columns


def render(template: str, package: str = "simlearn.plots", /, **content: Any) -> str:
    """Fill a template of `package`, which may use those of this one."""
    return _environment(package).get_template(template).render(content)


def _heat(similarity: float) -> str:
    ink = "#fff" if similarity >= style.DARK_FROM else style.INK
    return f"background:{to_hex(style.HEAT(float(similarity)))};color:{ink}"


def _count(number: float, noun: str = "") -> str:
    return counted(int(number), noun) if noun else f"{number:,.0f}"


@cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(p) for p in (package, "simlearn.plots")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(zip=zip, style=style)
    environment.filters.update(
        cell=cell_text,
        by_column=_by_column,
        heat=_heat,
        kind=lambda kind: _KINDS_IN_WORDS.get(kind, kind),
        number=_count,
        share=share_text,
        shorten=shorten,
        text=value_text,
        two="{:.2f}".format,
        three="{:.3f}".format,
    )
    return environment
