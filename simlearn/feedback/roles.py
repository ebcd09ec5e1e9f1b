"""What the name of each column in a feedback file says about its role."""

import re
from collections.abc import Mapping, Sequence

from simlearn.base.wording import listing
from simlearn.tables.reading.cells import Cells, fold

_JUDGES = (
    "user", "person", "rater", "annotator", "assessor", "reviewer", "respondent", "participant",
    "worker", "expert", "teacher", "voter",
)  # fmt: skip
# Each role, and the other names under which files have it.
NAMES = {
    "query": ("query id", "qid", "query row"),
    "case": ("case id", "item", "item id", "case row"),
    "rank": ("position", "place"),
    "utility": ("score", "rating", "relevance"),
    "chosen": ("click", "clicked", "is click", "is clicked", "is chosen", "picked", "selected"),
    "match": ("is match", "matched", "same", "duplicate", "is duplicate"),
    "better": ("preferred", "winner"),
    "worse": ("loser",),
    "ranking": ("cases", "items"),
    "case1": ("item1", "case 1", "item 1", "case a", "item a"),
    "case2": ("item2", "case 2", "item 2", "case b", "item b"),
    "dissimilarity": ("distance",),
    "similarity": (),
    "position": ("place", "rank"),
    "available": ("availability", "avail", "av", "is available"),
    "weight": (),
    "list": ("list id", "session", "session id"),
    "judge": ("judge id", *_JUDGES, *(f"{name} id" for name in _JUDGES)),
    "ignore": (),
}
ORDINALS = (
    "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth",
)  # fmt: skip
KNOWN_NAMES = (*NAMES, *(name for names in NAMES.values() for name in names), *ORDINALS)
_OUTCOMES = ("utility", "chosen", "match", "rank")
_PAIR_OUTCOMES = ("dissimilarity", "similarity")
_PLACE = re.compile(r"(?:(?:rank|case|item|place|choice|top|column|#) ?)?(\d+)(?:st|nd|rd|th|\.)?")
_NUMBERED_CASE = re.compile(r"(?:(?:case|item|#) ?)?(\d+)")

Mapped = Mapping[str, str | Sequence[str]]


def spaced(name: str) -> str:
    """A column's name in lower case, with spaces between its words."""
    return fold(name.replace("_", " ").replace("-", " "))


def case_number(name: str) -> str | None:
    """The number in a name such as `Item 3`, which may stand for a case as well as for a place."""
    found = _NUMBERED_CASE.fullmatch(spaced(name))
    return found[1] if found else None


class Roles:
    """The columns that could play each role. `played` records those that a form has taken."""

    def __init__(self, cells: Cells, mapped: Mapped) -> None:
        self.cells = cells
        self.mapped = mapped
        if unknown := [role for role in mapped if role not in NAMES]:
            raise ValueError(
                f"{unknown[0]!r} is no role of a feedback column; the roles are {', '.join(NAMES)}"
            )
        self._columns = {
            role: [cells.require(name) for name in ([names] if isinstance(names, str) else names)]
            for role, names in mapped.items()
        }
        taken = {name for names in self._columns.values() for name in names}
        self._free = [name for name in cells.frame.columns if name not in taken]
        for role in (role for role in NAMES if role not in (*mapped, "ignore")):
            exact = [name for name in self._free if spaced(name) == role]
            others = [name for name in self._free if spaced(name) in NAMES[role]]
            if found := exact + others if role in ("list", "judge") else exact or others:
                self._columns[role] = found
        self.played = dict.fromkeys(self._columns.get("ignore", []), "ignored")

    def __contains__(self, role: str) -> bool:
        return role in self._columns

    def __getitem__(self, role: str) -> str:
        if len(found := self._columns.get(role, [])) != 1:
            problem = f"has {listing(found)} for" if found else "has no column for"
            raise ValueError(
                f"{self.cells.source} {problem} the {role}; name one with the option column, as "
                f"in {role}=NAME (it has {listing(self.cells.frame, 20)})"
            )
        return found[0]

    def take(self, role: str) -> str:
        """The column for a role, which it plays from now on."""
        self.played[self[role]] = role
        return self[role]

    def take_all(self, role: str) -> list[str]:
        """Like `take`, for a role that any number of columns may play together."""
        names = self._columns.get(role, [])
        self.played.update(dict.fromkeys(names, role))
        return names

    def unused(self) -> list[str]:
        """The columns that play no role so far."""
        return [name for name in self.cells.frame.columns if name not in self.played]

    def is_named(self, role: str) -> bool:
        """Whether a column has the role's own name, and not one of the others."""
        return role in self and spaced(self._columns[role][0]) == role

    def outcome(self) -> str | None:
        """The role of the column that says how good each case is."""
        present = [role for role in _OUTCOMES if role in self]
        if mapped := [role for role in (*present, *_PAIR_OUTCOMES) if role in self.mapped]:
            present = mapped
        elif self.is_named("utility"):
            # `write_feedback` marks the utilities that stand for matches.
            present = [role for role in present if role not in ("rank", "match")]
        elif "chosen" in present or "match" in present:
            # Beside these, a rank only says in which order the cases were shown.
            present = [role for role in present if role != "rank"]
        if len(present) > 1:
            raise ValueError(
                f"{self.cells.source} has both {self[present[0]]!r} and {self[present[1]]!r}; say "
                f"which counts with the option column, as in {present[0]}={self[present[0]]}"
            )
        # A similarity beside an outcome is what `retrieve` printed.
        return next((role for role in (*present, *_PAIR_OUTCOMES) if role in self), None)

    def places(self) -> dict[str, int]:
        """In a file with one ranking a row, the place that each column stands for."""
        places = {}
        for name in self._free:
            if found := _PLACE.fullmatch(spaced(name)):
                places[name] = int(found[1])
            elif spaced(name) in ORDINALS:
                places[name] = ORDINALS.index(spaced(name)) + 1
        if "ranking" in self:
            places[self["ranking"]] = 1
        return places
