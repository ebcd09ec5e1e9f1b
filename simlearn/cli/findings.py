"""What `simlearn learn` prints about the measure that it has learned."""

from typing import Any

import click
import pandas as pd

from simlearn.feedback.feedback import Feedback
from simlearn.measure.measure import Measure

_BAR = 30
_MOST_WEIGHTS, _MOST_CHANGES = 30, 8


def show_held_back_errors(errors: pd.DataFrame, held: Feedback, feedback: Feedback) -> None:
    """Each measure's errors, and a word if learning did not help."""
    counts = f"{len(held.queries):,} of {len(feedback.queries):,}"
    _section(f"Error on held-back queries ({counts}; 0 is best)", errors)
    if errors.at["index_error", "learned"] >= errors.at["index_error", "default"]:
        click.echo("Learning did not beat the default here; more feedback or knowledge may help.")


def show_prediction_errors(model: Any, target: pd.Series) -> None:
    """The model's leave-one-out error, beside that of always giving one answer."""
    if hasattr(model, "classes_"):
        what, guess = "error rate", "commonest class"
        constant = 1 - target.value_counts(normalize=True).max()
    else:
        what, guess = "mean absolute error", "median"
        constant = (target - target.median()).abs().mean()
    errors = pd.DataFrame({guess: constant, "learned": model.validation_error_}, [what])
    _section(f"Error in {target.name!r} when each training case is predicted by the others", errors)
    click.echo("The measure was fitted to these cases, so expect a higher error on new ones.")


def show_weights(measure: Measure) -> None:
    """The attributes from the heaviest down, each with its kind and a bar."""
    weights, kinds = measure.weights.sort_values(ascending=False, kind="stable"), measure.kinds
    shown = weights.iloc[:_MOST_WEIGHTS]
    width = max(len(str(name)) for name in shown.index)
    click.echo("\nWeights")
    for name, weight in shown.items():
        bar = "█" * round(_BAR * weight / shown.iloc[0])
        click.echo(f"  {name!s:<{width}}  {kinds[name]:<8}  {weight:.3f}  {bar}".rstrip())
    if len(rest := weights.iloc[_MOST_WEIGHTS:]):
        click.echo(f"  and {len(rest):,} more, which weigh {rest.sum():.3f} together")


def show_conflicts(conflicts: pd.DataFrame) -> None:
    """Where the feedback pushes against the knowledge."""
    if len(conflicts):
        click.echo("\nThe feedback pushes against the knowledge")
    for row in conflicts.itertuples():
        click.echo(
            f"  {row.attribute}, {row.part}: held at {row.value:.2f} by {row.entry}, "
            f"but the feedback prefers about {row.feedback_prefers:.2f}"
        )


def show_front(front: pd.DataFrame, about_error: str) -> None:
    """The best measure for each number of attributes, and how it differs from the one before."""
    click.echo(f"\nFewer attributes ({about_error})")
    width = max(len(str(file)) for file in front["file"])
    before: tuple[Any, ...] = ()
    for row in front.itertuples():
        changes = [f"+{name}" for name in row.attributes if name not in before]
        changes += [f"−{name}" for name in before if name not in row.attributes]
        if len(rest := changes[_MOST_CHANGES:]):
            changes[_MOST_CHANGES:] = [f"and {len(rest):,} more"]
        click.echo(f"  {row.file!s:<{width}}  {row.error:.4f}  {', '.join(changes)}")
        before = row.attributes


def _section(title: str, table: pd.DataFrame) -> None:
    lines = table.to_string(float_format="{:.4f}".format, col_space=9).splitlines()
    click.echo("\n  ".join([f"\n{title}", *lines]))
