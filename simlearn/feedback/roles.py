"""What each column of a feedback file means."""

import re
from collections.abc import Mapping, Sequence

from simlearn.base.wording import listing
from simlearn.tables.reading.cells import Cells, fold

# Each role, and the other names under which files have it.
NAMES = {
    "query": ("query id", "qid", "query row"),
    "case": ("case id", "item", "item id", "case row"),
    "rank": ("position", "place"),
    "utility": ("score", "rating", "relevance"),
    "chosen": ("clicked", "picked", "selected"),
    "better": ("preferred", "winner"),
    "worse": ("loser",),
    "ranking": ("cases", "items"),
    "case1": ("item1", "case 1", "item 1", "case a", "item a"),
    "case2": ("item2", "case 2", "item 2", "case b", "item b"),
    "dissimilarity": ("distance",),
    "similarity": (),
    "weight": (),
    "list": ("list id", "user", "user id", "person", "judge", "rater", "session", "session id"),
}
ORDINALS = (
    "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth",
)  # fmt: skip
KNOWN_NAMES = (*NAMES, *(name for names in NAMES.values() for name in names), *ORDINALS)
_PLACE = re.compile(r"(?:(?:rank|case|item|place|choice|top|column|#) ?)?(\d+)(?:st|nd|rd|th|\.)?")

Mapped = Mapping[str, str | Sequence[str]]


def _spaced(name: str) -> str:
    return fold(name.replace("_", " ").replace("-", " "))


class Roles:
    """The column for each role. Several columns together may tell the lists apart."""

    def __init__(self, cells: Cells, mapped: Mapped) -> None:
        self.cells, self.mapped = cells, mapped
        if unknown := [role for role in mapped if role not in NAMES]:
            raise ValueError(
                f"{unknown[0]!r} is no role of a feedback column; the roles are {', '.join(NAMES)}"
            )
        self._columns = {
            role: [cells.require(name) for name in ([names] if isinstance(names, str) else names)]
            for role, names in mapped.items()
        }
        taken = {name for names in self._columns.values() for name in names}
        free = [name for name in cells.frame.columns if name not in taken]
        for role in (role for role in NAMES if role not in mapped):
            exact = [name for name in free if _spaced(name) == role]
            others = [name for name in free if _spaced(name) in NAMES[role]]
            if found := exact + others if role == "list" else exact or others:
                self._columns[role] = found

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

    @property
    def lists(self) -> list[str]:
        """The columns that tell one list from another."""
        return self._columns.get("list", [])

    def judgement(self) -> str | None:
        """The role of the column that says how good each case is."""
        present = [role for role in ("utility", "chosen", "rank") if role in self]
        if mapped := [r for r in (*present, "dissimilarity", "similarity") if r in self.mapped]:
            present = mapped
        elif "chosen" in present or (
            "utility" in present and _spaced(self["utility"]) == "utility"
        ):
            # Beside these, a rank only says in which order the cases were shown.
            present = [role for role in present if role != "rank"]
        if len(present) > 1:
            raise ValueError(
                f"{self.cells.source} has both {self[present[0]]!r} and {self[present[1]]!r}; say "
                f"which counts with the option column, as in {present[0]}={self[present[0]]}"
            )
        # A similarity beside a judgement is what `retrieve` printed.
        return next((r for r in (*present, "dissimilarity", "similarity") if r in self), None)

    def places(self) -> dict[str, int]:
        """In a file with one ranking a row, the place that each column stands for."""
        places = {}
        for name in self.cells.frame.columns:
            if found := _PLACE.fullmatch(spaced := _spaced(name)):
                places[name] = int(found[1])
            elif spaced in ORDINALS:
                places[name] = ORDINALS.index(spaced) + 1
            elif "ranking" in self and name == self["ranking"]:
                places[name] = 1
        if "query" in self:
            places.pop(self["query"], None)
        return places
