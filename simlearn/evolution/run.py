"""Carrying out the stages of a fit, with its history, its checkpoint and its progress bar."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from simlearn.evolution.checkpoint import Checkpoint, State

_COLUMNS = ["generation", "evaluations", "best_error", "mean_error", "cost", "stage"]


class Stage(Protocol):
    """The search for structure, the walkers' averaging, or selection among genes."""

    name: str
    generation: int
    generations: int  # at most
    n_evaluations: int
    rng: np.random.Generator

    @property
    def finished(self) -> bool: ...

    @property
    def settled(self) -> bool:
        """Whether it has a result that `patience` may stop at."""

    def advance(self) -> None: ...

    def summary(self) -> dict[str, float]:
        """The generation's `best_error`, `mean_error` and `cost`."""

    def save(self) -> State: ...

    def load(self, state: State) -> None: ...


class Run:
    """Stages in turn. A fit that makes several runs gives each a `name` within its checkpoint."""

    def __init__(self, name: str, checkpoint: Checkpoint | None, verbose: int = 0) -> None:
        self.name, self._checkpoint, self._verbose = name, checkpoint, verbose
        self._rows: list[dict[str, Any]] = []
        self.n_evaluations = 0

    @property
    def generations(self) -> int:
        return len(self._rows)

    def history(self) -> pd.DataFrame:
        """One row for each generation that has run."""
        return pd.DataFrame(self._rows, columns=None if self._rows else _COLUMNS)

    def carry_out(
        self,
        stage: Stage,
        held_back: Callable[[], float] | None = None,
        patience: int | None = None,
    ) -> None:
        """Advance a stage to its end, from wherever the checkpoint left it.

        `held_back` gives an error that is logged and that `patience` watches in place of the cost.
        """
        name, first = f"{self.name}.{stage.name}", len(self._rows)
        checkpoint, earlier = self._checkpoint, self.n_evaluations
        if checkpoint and (state := checkpoint.part(name)):
            stage.load(state)
            stage.generation, stage.n_evaluations = state["generation"], state["n_evaluations"]
            stage.rng.bit_generator.state = state["rng"]
            self._rows += state["history"]
        bar = tqdm(
            desc=stage.name.capitalize(),
            total=stage.generations,
            initial=stage.generation,
            unit="gen",
            disable=not self._verbose,
        )
        with bar:
            self.n_evaluations = earlier + stage.n_evaluations
            while not (stage.finished or (stage.settled and self._has_stalled(first, patience))):
                stage.advance()
                self.n_evaluations = earlier + stage.n_evaluations
                figures = stage.summary() | ({"validation_error": held_back()} if held_back else {})
                self._record(stage, figures)
                if checkpoint:
                    checkpoint.update(name, self._state(stage, first))
                bar.set_postfix(error=f"{figures['best_error']:.4f}", refresh=False)
                bar.update()
            bar.total = stage.generation

    def _record(self, stage: Stage, figures: dict[str, float]) -> None:
        place = {"generation": len(self._rows) + 1, "evaluations": self.n_evaluations}
        numbers = {name: float(figure) for name, figure in figures.items()}
        self._rows.append(place | numbers | {"stage": stage.name})

    def _state(self, stage: Stage, first: int) -> State:
        return stage.save() | {
            "generation": stage.generation,
            "n_evaluations": stage.n_evaluations,
            "rng": stage.rng.bit_generator.state,
            "history": self._rows[first:],
        }

    def _has_stalled(self, first: int, patience: int | None) -> bool:
        watched = [row.get("validation_error", row["cost"]) for row in self._rows[first:]]
        if patience is None or not watched:
            return False
        return len(watched) - 1 - int(np.argmin(watched)) >= patience
