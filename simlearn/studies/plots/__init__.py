"""Pictures of a study. Each function returns a matplotlib Figure."""

from simlearn.studies.plots.errors import (
    plot_convergence,
    plot_learning_curves,
    plot_overfitting,
    plot_structure,
)
from simlearn.studies.plots.importance import plot_importance
from simlearn.studies.plots.spread import plot_spread

__all__ = [
    "plot_convergence",
    "plot_importance",
    "plot_learning_curves",
    "plot_overfitting",
    "plot_spread",
    "plot_structure",
]
