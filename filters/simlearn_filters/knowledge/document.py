"""A knowledge file as a whole."""

import os

from pydantic import field_validator

from simlearn.base.errors import blaming, check_not_newer
from simlearn.base.storage import PathLike
from simlearn.base.toml_files import read_toml
from simlearn_filters.knowledge.attributes import AttributeKnowledge
from simlearn_filters.knowledge.entries import Entry
from simlearn_filters.knowledge.structure import StructureKnowledge

FORMAT_VERSION = 2


class WeightKnowledge(Entry):
    """The `[weights]` table. In each list, an earlier attribute weighs at least as much."""

    order: list[list[str]] = []


class Knowledge(Entry):
    """Partial knowledge of a measure, with the same keys as a knowledge file.

    Parameters
    ----------
    version : int
        Of the format.
    must_have : str, or a list of them
        Conditions that every retrieved case meets, such as `"beds >= query.persons"`.
    attributes : dict
        By column, the keys of `AttributeKnowledge`.
    weights : dict
        `order`, lists of columns in which an earlier one weighs at least as much as a later.
    structure : dict
        What is stated (`combine`, `groups`, `merits`, `contexts`) or ruled out (`forbid`,
        `reflexive`).

    Examples
    --------
    >>> Knowledge(attributes={"hour": {"kind": "cyclic", "period": 24}}).kinds
    {'hour': 'cyclic'}
    """

    version: int = FORMAT_VERSION
    must_have: list[str] = []
    attributes: dict[str, AttributeKnowledge] = {}
    weights: WeightKnowledge = WeightKnowledge()
    structure: StructureKnowledge = StructureKnowledge()

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each attribute for which one is stated."""
        return {name: a.stated_kind for name, a in self.attributes.items() if a.stated_kind}

    @property
    def units(self) -> dict[str, str]:
        """The unit of each attribute for which one is stated."""
        return {name: known.unit for name, known in self.attributes.items() if known.unit}

    def kinds_only(self) -> "Knowledge":
        """The kinds, the must-haves and the structure, without any similarities or weights."""
        kept = {
            name: {"kind": known.kind, "unit": known.unit, "forbid": known.forbid, **known.options}
            for name, known in self.attributes.items()
        }
        structure = self.structure.without_values()
        return Knowledge.model_validate(
            {"must_have": self.must_have, "attributes": kept, "structure": structure}
        )

    @classmethod
    def load(cls, path: PathLike) -> "Knowledge":
        """Read a TOML knowledge file.

        Parameters
        ----------
        path : path
        """
        return cls.of(read_toml(path), str(path))

    @classmethod
    def of(cls, knowledge: object, source: str = "knowledge") -> "Knowledge":
        """Knowledge from any form in which it may be given.

        Parameters
        ----------
        knowledge : Knowledge, dict, path or None
            A dict has a file's keys, and None states nothing.
        source : str
            What to call it in an error.
        """
        if isinstance(knowledge, str | os.PathLike):
            return cls.load(knowledge)
        with blaming(source):
            return cls.model_validate({} if knowledge is None else knowledge)

    @field_validator("must_have", mode="before")
    @classmethod
    def _bare_condition(cls, conditions: object) -> object:
        return [conditions] if isinstance(conditions, str) else conditions

    @field_validator("version")
    @classmethod
    def _not_newer(cls, version: int) -> int:
        check_not_newer(version, FORMAT_VERSION)
        return version
