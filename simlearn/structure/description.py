"""A whole measure in plain sentences, which stay few however many attributes it has."""

from typing import NamedTuple

import numpy as np

from simlearn.base.wording import in_words, number_text, share_text
from simlearn.cases.kinds import Attribute, Curve, Levels, Merit
from simlearn.cases.showing import counted
from simlearn.structure.formula import Formula
from simlearn.structure.phrases import brief, condition, sentence, title_of
from simlearn.structure.structure import Group

_MOST_NAMES = 5
_MOST_COMPARISONS = 6
_MOST_MERITS = 4
_MOST_SHIFTS = 5
_MOST_GROUPS = 4
_NOTABLE_FACTOR = 1.25
_LIKELY = 0.95
_LARGEST_FACTOR_NAMED = 10.5  # past it the lesser weight is about 0, and the digits are noise
_TIMES = {"2": "twice", "3": "three times", "4": "four times", "5": "five times"}


class Description(NamedTuple):
    """Sentences, by their subject."""

    weights: list[str]
    combination: list[str]
    contexts: list[str]
    attributes: list[str]
    matching: list[str]

    def __str__(self) -> str:
        return "\n".join(line for lines in self for line in lines)


def describe(formula: Formula) -> Description:
    """What matters, how it combines, what shifts it, and how the heaviest attributes are judged."""
    must_haves = [
        f"A case is only offered if {' '.join(condition.text.split())}."
        for condition in formula.schema.must_haves
    ]
    return Description(
        _weights(formula),
        [*_combination(formula), *must_haves],
        _contexts(formula),
        _attributes(formula),
        _matching(formula),
    )


def deciding_groups(formula: Formula) -> list[Group]:
    """The groups without their weightless members, heaviest member first; none if all add up."""
    rank = {a: place for place, a in enumerate(heaviest_first(formula))}
    groups = []
    for group in formula.structure.all_groups(len(formula.schema)):
        if members := sorted(rank.keys() & set(group.attributes), key=rank.__getitem__):
            groups.append(Group(tuple(members), group.combine if len(members) > 1 else "sum"))
    if len(groups) > 1 and not formula.structure.adds_up:
        return groups
    either = [group for group in groups if group.combine == "best"]
    grouped = {a for group in either for a in group.attributes}
    rest = tuple(a for a in rank if a not in grouped)  # a sum of sums is one sum
    return [*either, Group(rest)] if either and rest else either


def group_name(formula: Formula, group: Group, most: int = 3) -> str:
    """Such as "price and days", or "the best of beach, lake and pool"."""
    names = in_words((title_of(formula.schema.attributes[a]) for a in group.attributes), most)
    if group.combine == "sum":
        return names
    return f"the {'better' if len(group.attributes) == 2 else 'best'} of {names}"


def heaviest_first(formula: Formula) -> list[int]:
    """The positions of the attributes that have any weight."""
    weights = formula.genes[: len(formula.schema)]
    return np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()


def _weights(formula: Formula) -> list[str]:
    titles = {a.name: title_of(a) for a in formula.schema.attributes}
    weights = formula.weights.rename(titles).sort_values(ascending=False, kind="stable")
    used = weights[weights > 0]
    if len(used) == 1:
        return [f"Only {brief(used.index[0])} matters."]
    if np.allclose(used, used.iloc[0]):
        lines = [f"{in_words(map(brief, used.index), _MOST_NAMES)} matter equally."]
    else:
        named = used if len(used) <= _MOST_NAMES + 1 else used.iloc[:_MOST_NAMES]
        first, *then = (f"{brief(name)} ({share_text(share)})" for name, share in named.items())
        lines = [f"What matters most is {first}, then {in_words(then)}."]
        if len(rest := used.iloc[len(named) :]):
            lines[0] += f" The other {len(rest):,} share {share_text(rest.sum())}."
    if len(unused := weights.index[len(used) :]):
        verb = "does" if len(unused) == 1 else "do"
        lines.append(f"{in_words(map(brief, unused), 3)} {verb} not count.")
    return lines


def _combination(formula: Formula) -> list[str]:
    groups = deciding_groups(formula)
    combine = formula.structure.combine
    opening = "Each attribute scores from 0 to 1"
    if len(groups) > 1 and not formula.structure.adds_up:
        names = [
            f"({number}) {group_name(formula, group, _MOST_NAMES)}"
            for number, group in enumerate(groups[:_MOST_GROUPS], 1)
        ]
        if len(groups) > len(names):
            names.append(f"and {len(groups) - len(names):,} more")
        rule = {
            "weakest": f"a case is only as good as the weakest of {len(groups)} groups",
            "product": f"{len(groups)} groups multiply, so a poor one drags the whole case down",
        }[combine]
        return [f"{opening}, and {rule}: {'; '.join(names)}."]
    mean = "weighted root mean square" if combine == "euclidean" else "weighted average"
    lines = [f"{opening}, and a case's score is their {mean}."]
    either = [group for group in groups if group.combine == "best"]
    for group in either[:_MOST_GROUPS]:
        name = group_name(formula, group, _MOST_NAMES)
        lines.append(f"Only {name} counts: one good match is enough.")
    if rest := either[_MOST_GROUPS:]:
        lines.append(f"The same holds in {counted(len(rest), 'more group')}.")
    return lines


def _relative_factors(formula: Formula, context: int) -> np.ndarray:
    """A context's factors `(levels, attributes)`, against those of the typical attribute.

    Only shares of the weight count, so a factor that all attributes have says nothing.
    """
    factors = np.array(formula.structure.factors[context])
    ordered = np.sort(factors[:, heaviest_first(formula)], axis=1)
    middle = ordered.shape[1] // 2
    typical = np.clip(1, ordered[:, -1 - middle], ordered[:, middle])  # the median nearest to 1
    return factors / np.where(typical > 0, typical, 1)[:, None]


def _contexts(formula: Formula) -> list[str]:
    shifts: list[tuple[float, str]] = []
    for context, levels in enumerate(formula.schema.contexts):
        factors = _relative_factors(formula, context)
        found = [
            (formula.genes[a] * np.ptp([*factors[:, a], 1]), text)
            for a in heaviest_first(formula)
            if (text := _shift(_subject(formula, a), levels, factors[:, a]))
        ]
        shifts += found or [(0, f"The query's {brief(levels.column)} shifts the weights a little.")]
    lines = [text for _, text in sorted(shifts, key=lambda shift: -shift[0])]
    if len(lines) > _MOST_SHIFTS + 1:
        columns = in_words(brief(levels.column) for levels in formula.schema.contexts)
        lines[_MOST_SHIFTS:] = [
            f"There are {len(lines) - _MOST_SHIFTS:,} smaller shifts, by the query's {columns}."
        ]
    return lines


def _subject(formula: Formula, a: int) -> str:
    attribute = formula.schema.attributes[a]
    merits = [one.column for one in formula.schema.attributes if isinstance(one, Merit)]
    if isinstance(attribute, Merit) and merits.count(attribute.column) == 1:
        return f"{brief(attribute.column)} in itself"
    return title_of(attribute)


def _shift(subject: str, levels: Levels, factors: np.ndarray) -> str:
    """How one context shifts one weight, or nothing if it hardly does."""
    most = factors.max()
    least = factors.min()
    high = np.flatnonzero(factors >= most / 1.1)
    low = np.flatnonzero(factors <= least * 1.1)

    def when(chosen: np.ndarray) -> str:
        return f"When the query's {brief(levels.column)} is {condition(levels, chosen)}, {subject}"

    if least == 0:
        return f"{when(low)} does not count."
    if most >= _NOTABLE_FACTOR * least:
        otherwise = f"when it is {condition(levels, low)}"
        return f"{when(high)} matters {_times(most / least)} as {otherwise}."
    usual = float(factors.mean())
    if max(usual, 1 / usual) < _NOTABLE_FACTOR:
        return ""
    return f"{when(np.arange(len(levels)))} matters {_times(usual)} as otherwise."


def _times(factor: float) -> str:
    if factor > _LARGEST_FACTOR_NAMED:
        return "over ten times as much"
    size = number_text(factor, 2)
    if size == "0.5":
        return "half as much"
    return f"{_TIMES.get(size, f'{size} times')} as much"


def _matching(formula: Formula) -> list[str]:
    if (calibration := formula.calibration) is None:
        return []
    needed, likely = (
        float(calibration.least_agreement(probability, np.array(1.0)))
        for probability in (calibration.threshold, _LIKELY)
    )
    reach = f"which takes a score of {needed:.2f}"
    if not 0 < needed <= 1:
        reach = "which no score reaches" if needed > 1 else "which any score reaches"
    elif needed < likely <= 1:
        reach += f"; a score of {likely:.2f} makes it {_LIKELY:.0%}"
    return [
        f"Two records match from a probability of {share_text(calibration.threshold)}, {reach}.",
        "For a match, a value that either record lacks scores as missing, and the probability is "
        f"lowered if they give under {calibration.enough:.0%} of what is weighed.",
    ]


def _attributes(formula: Formula) -> list[str]:
    attributes = [formula.schema.attributes[a] for a in heaviest_first(formula)]
    comparisons = [attribute for attribute in attributes if attribute.form != "merit"]
    merits = [attribute for attribute in attributes if attribute.form == "merit"]
    lines = [sentence(*formula.part(a.name)) for a in comparisons[:_MOST_COMPARISONS]]
    rest = comparisons[_MOST_COMPARISONS:]
    if ratios := [brief(a.name) for a in rest if isinstance(a, Curve) and a.ruler.scale == "ratio"]:
        lines.append(f"Also judged by ratio: {in_words(ratios)}.")
    n_told = len(merits) if len(merits) <= _MOST_MERITS + 1 else _MOST_MERITS
    lines += [sentence(*formula.part(merit.name)) for merit in merits[:n_told]]
    if others := list(map(_merit_title, merits[n_told:])):
        lines.append(f"Also counting in themselves: {in_words(others)}.")
    return lines


def _merit_title(merit: Attribute) -> str:
    selectors = "".join(f" (by {brief(column)})" for column in merit.query_columns)
    return brief(merit.column) + selectors
