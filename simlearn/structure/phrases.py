"""One local measure in a sentence. It goes by the attribute's form."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.wording import in_words, number_text
from simlearn.cases.kinds import Attribute, Curve, Levels, Merit, Symbol, Taxonomy
from simlearn.cases.kinds.text import TRIGRAMS
from simlearn.cases.showing import shorten
from simlearn.structure.formula import Formula

_SLIGHT = 0.1  # a change of similarity that is not worth a word
_MOST_PAIRS = 2
_MOST_CLAUSES = 3
_FALLBACKS = {"unseen": "a value not seen before", "missing": "no value in the case"}


def sentence(attribute: Attribute, genes: np.ndarray) -> str:
    """What an expert would say of this local measure.

    Examples
    --------
    >>> from simlearn.cases.kinds import Number
    >>> sentence(Number(name="price", points=(-400, 0, 400)), np.array([1, 1, 0, 0]))
    'price is judged by difference: less is fine, and 200 more scores 0.5.'
    """
    forms: dict[str, Callable[[Any, np.ndarray], str]]
    forms = {"curve": _curve, "table": _table, "tree": _tree, "merit": _merit}
    return f"{forms[attribute.form](attribute, genes[: attribute.n_core])}."


def brief(name: object) -> str:
    """A user's name or symbol, as a part of a sentence."""
    return shorten(name, 40)


def title_of(attribute: Attribute) -> str:
    """Its name in an expert's words; if that is just the first of its columns, all of theirs."""
    if isinstance(attribute, Merit):
        selector = f" (by {brief(attribute.by.column)})" if attribute.by else ""
        return f"{brief(attribute.column)} in itself{selector}"
    if attribute.name != attribute.column:
        subject, bracket, way = str(attribute.name).rpartition(" (")
        return brief(subject) + bracket + shorten(way.replace("trigrams", TRIGRAMS), 50)
    return brief("/".join(map(str, attribute.case_columns)))


def level_texts(levels: Levels) -> list[str]:
    if levels.scale == "number":
        return [number_text(point, 6) for point in levels.points]
    return list(map(brief, levels.labels))


def query_level_texts(levels: Levels) -> list[str]:
    """The levels of a query's column, and last the queries that have none of them."""
    return [*level_texts(levels), "(not given)" if levels.blends else "(other)"]


def condition(levels: Levels, chosen: Iterable[int]) -> str:
    """Such as "business or sport", "18 to 40" or "at least 60"."""
    chosen = list(chosen)
    texts = level_texts(levels)
    if not levels.blends:
        return in_words((texts[level] for level in chosen), 3, "or")
    runs = np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1)
    # What holds at an end holds past it too.
    below, above = ("up to", "from") if levels.scale == "date" else ("at most", "at least")

    def span(first: int, last: int) -> str:
        if first == 0 and last < len(texts) - 1:
            return f"{below} {texts[last]}"
        if first > 0 and last == len(texts) - 1:
            return f"{above} {texts[first]}"
        return " to ".join(dict.fromkeys([texts[first], texts[last]]))

    return in_words((span(run[0], run[-1]) for run in runs), 3, "or")


def _score(similarity: float) -> str:
    return f"{round(similarity, 2):g}"


def _curve(curve: Curve, core: np.ndarray) -> str:
    points = np.array(curve.points)
    outwards = (np.s_[curve.equal :: -1], np.s_[curve.equal :])
    verdicts = defaultdict(list)
    for side, name in zip(outwards, curve.ruler.sides, strict=True):
        if len(points[side]) > 1:
            subject, verdict = _side(curve, name, points[side], core[side])
            verdicts[verdict].append(subject)
    clauses = (f"{' or '.join(subjects)} {verdict}" for verdict, subjects in verdicts.items())
    return f"{title_of(curve)} is judged by {curve.ruler.compares}: {', and '.join(clauses)}"


def _side(curve: Curve, name: str, points: np.ndarray, values: np.ndarray) -> tuple[str, str]:
    """A subject and its verdict, for one side of a curve from equality outwards."""
    if values.min() > 1 - _SLIGHT / 2:
        return name, "is fine"
    if values.min() > 0.5:
        return name, f"scores at least {_score(values.min())}"
    past = int(np.argmax(values <= 0.5))
    position = float(np.interp(0.5, values[[past, past - 1]], points[[past, past - 1]]))
    score = 0.5
    if curve.ruler.scale == "steps":
        steps = max(1, round(abs(position)))
        position = float(np.copysign(steps, position))
        score = float(np.interp(steps, np.abs(points), values))
    recovers = (values - np.minimum.accumulate(values)).max() > 2 * _SLIGHT
    verdict = f"scores {_score(score)}"
    if recovers:
        verdict += " (it rises again further out)"
    return curve.ruler.words(position, digits=2), verdict


def _table(table: Symbol, core: np.ndarray) -> str:
    name = brief(table.name)
    scores = {cell: core[gene] for gene, cell in enumerate(table.cells, 1) if cell[0] != cell[1]}
    others = [core[-1]] if table.has_other_pairs else []
    if max([*scores.values(), *others], default=0) < _SLIGHT:
        return f"{name} counts only if it is the same"
    clauses: list[str] = []
    while scores and len(clauses) < _MOST_PAIRS:
        query, case = max(scores, key=scores.__getitem__)
        score = scores[query, case]
        if score < max([0, *others]) + _SLIGHT:
            break
        del scores[query, case]
        asked = brief(table.symbols[query])
        offered = brief(table.symbols[case])
        if abs(scores.get((case, query), -1) - score) < _SLIGHT / 2:
            del scores[case, query]
            clauses.append(f"{asked} and {offered} are alike ({_score(score)})")
        else:
            clauses.append(f"{offered} can stand in for {asked} ({_score(score)})")
    if rest := [*scores.values(), *others]:
        span = " to ".join(dict.fromkeys(map(_score, (min(rest), max(rest)))))
        clauses.append(f"{'other pairs' if clauses else 'different values'} score {span}")
    return f"{name} is judged by a table: {'; '.join(clauses)}"


def _tree(tree: Taxonomy, core: np.ndarray) -> str:
    nodes = core[1:]
    best = int(nodes.argmax())
    clauses = f"two that share no branch score {_score(nodes[0])}"
    if best:
        under = f"two values under {brief(tree.nodes[best])} score {_score(nodes[best])}"
        clauses = f"{under}, and {clauses}"
    return f"{brief(tree.name)} is judged by its tree: {clauses}"


def _merit(merit: Merit, core: np.ndarray) -> str:
    name = brief(merit.column)
    rows = core[merit.grid]
    if merit.by is None:
        return f"{name} counts in itself, whatever is asked: {_liking(merit.of, rows[0])}"
    likings = defaultdict(list)
    for level, row in enumerate(rows[:-1]):
        likings[_liking(merit.of, row, briefly=True)].append(level)
    clauses = [f"for {condition(merit.by, levels)}, {text}" for text, levels in likings.items()]
    if len(clauses) > _MOST_CLAUSES + 1:
        clauses[_MOST_CLAUSES:] = ["and so on"]
    return f"{name} counts in itself, by the query's {brief(merit.by.column)}: {'; '.join(clauses)}"


def _liking(levels: Levels, values: np.ndarray, *, briefly: bool = False) -> str:
    """Which of a column's own values are preferred."""
    spread = np.ptp(values)
    if spread < _SLIGHT / 2:
        return "all values are about as good"
    if levels.scale != "symbol":
        words = ("later", "earlier") if levels.scale == "date" else ("higher", "lower")
        for word, rising in zip(words, (values, values[::-1]), strict=True):
            if (np.maximum.accumulate(rising) - rising).max() <= _SLIGHT * spread:
                return f"{word} is better"
    best = condition(levels, np.flatnonzero(values >= values.max() - _SLIGHT * spread / 2))
    worst = condition(levels, np.flatnonzero(values <= values.min() + _SLIGHT * spread / 2))
    return f"{best} is best" if briefly else f"{best} is best, and {worst} worst"


def gene_texts(attribute: Attribute) -> list[str]:
    """What each gene of a local measure scores, as an expert would say it."""
    labels = attribute.core_labels()
    if isinstance(attribute, Curve):
        labels = [attribute.ruler.words(point) for point in attribute.points]
    return [*labels, *(_FALLBACKS[fallback] for fallback in attribute.fallbacks)]


def in_plain_words(table: pd.DataFrame, formula: Formula) -> pd.DataFrame:
    """A table with the columns `attribute` and `part`, such as `conflicts_`, for an expert."""
    texts = {}
    titles = {}
    for name in set(table["attribute"]).intersection(formula.schema.names):
        attribute = formula.part(name)[0]
        titles[name] = title_of(attribute)
        for label, text in zip(attribute.gene_labels(), gene_texts(attribute), strict=True):
            texts[name, label] = text
    parts = zip(table["attribute"], table["part"], strict=True)
    return table.assign(
        part=[texts.get((name, part), part) for name, part in parts],
        attribute=[titles.get(name, name) for name in table["attribute"]],
    )
