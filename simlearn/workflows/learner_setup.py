"""What a learner is given before any case is read: knowledge, seeds and settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from simlearn.exchange.knowledge import read_knowledge
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices, describe_table
from simlearn.measure.measure import Measure
from simlearn.tables.reading import Reading
from simlearn.tables.reading.cells import fold
from simlearn.workflows.destinations import domain_files
from simlearn_filters import Knowledge

if TYPE_CHECKING:
    from simlearn.studies.domain import Domain


class LearnerSetup:
    """Gathers a learner's parameters from the options, and from a domain if there is one.

    `files` are those that it has read, which no result may overwrite.
    """

    def __init__(
        self, knowledge: Path | None, seeds: Sequence[Path], settings: Mapping[str, Any]
    ) -> None:
        self._has_own_knowledge = knowledge is not None
        self._knowledge = read_knowledge(knowledge)
        self._settings = {name: value for name, value in settings.items() if value is not None}
        self.files = [knowledge, *seeds]
        self.seeds = [Measure.load(path) for path in seeds]

    @property
    def parameters(self) -> dict[str, Any]:
        """For a `MeasureLearner`, a classifier or a regressor."""
        return {**self._settings, "knowledge": self._knowledge, "seeds": self.seeds or "auto"}

    @property
    def known(self) -> KnownColumns:
        return KnownColumns.for_learning(self._knowledge, self.seeds)

    def open_domain(self, name: str, notices: Notices) -> "Domain":
        """The domain, whose knowledge applies unless the user has brought some."""
        from simlearn.studies.domain import load_domain

        domain = load_domain(name)
        if not self._has_own_knowledge:
            self._knowledge = domain.knowledge
        self.files += domain_files(name)
        source = f"Domain {domain.name}"
        notices.add_all(describe_table(source, domain.cases, self.known.kinds))
        return domain

    def add_kinds(self, reading: Reading, cases: pd.DataFrame) -> None:
        """What --kind says becomes part of the knowledge."""
        content = self._knowledge.model_dump(exclude_unset=True)
        stated = {fold(name): kind for name, kind in reading.kinds.items()}
        for name in (name for name in cases.columns if fold(name) in stated):
            content.setdefault("attributes", {}).setdefault(name, {})["kind"] = stated[fold(name)]
        self._knowledge = Knowledge.of(content, "--kind")
