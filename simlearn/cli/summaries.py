"""What `simlearn learn` prints about the measure that it has learned."""

import textwrap
from typing import Any

import click
import pandas as pd

from simlearn.cases.showing import counted, shorten, value_text
from simlearn.learning.review import ABOUT_CLICKS, Review
from simlearn.measure.measure import Measure
from simlearn.structure.phrases import in_plain_words
from simlearn.workflows.held_back import HeldBackErrors
from simlearn.workflows.learning import LearnedMeasure, LearnedModel

_BAR = 30
_WIDTH = 100
_MOST_WEIGHTS = 30
_MOST_CHANGES = 8
_MOST_JUDGES, _MOST_LISTS, _MOST_POSITIONS = 10, 5, 10


def show_learned(learned: LearnedMeasure | LearnedModel) -> None:
    """The errors, the weights, any conflicts and the front."""
    if isinstance(learned, LearnedModel):
        title = f"Error in {learned.target!r} to expect on new cases, by cross-validation"
        _section(title, learned.errors)
        show_measure(learned.measure)
        about_error = "the error is as above"
    else:
        if learned.held_back is not None:
            _show_held_back_errors(learned.held_back)
            if len(learned.review.positions):
                click.echo(textwrap.fill(ABOUT_CLICKS, _WIDTH))
            if len(learned.review.careless_judges) or len(learned.review.doubtful):
                click.echo("The errors count the careless lists too, which no measure gets right.")
        show_measure(learned.measure)
        show_conflicts(in_plain_words(learned.conflicts, learned.measure))
        _show_review(learned.review)
        about_error = f"{learned.objective} on the feedback that was learned from"
    if learned.front is not None:
        _show_front(learned.front, about_error)


def _show_held_back_errors(held_back: HeldBackErrors) -> None:
    """Each measure's errors, and whether learning helped."""
    quality = held_back.quality
    counts = f"{quality.n_queries:,} of {held_back.n_queries:,}"
    _section(f"Error on held-back queries ({counts}; 0 is best)", held_back.errors)
    main = quality.comparisons[0]
    if pd.notna(main.gain.low):
        click.echo(
            f"Against {quality.baseline.title}, {main.error.replace('_', ' ')} change by "
            f"{-main.gain.mean:+.4f} (95% interval {-main.gain.high:+.4f} to "
            f"{-main.gain.low:+.4f})."
        )
    click.echo(quality.verdict)
    if not main.gain.low > 0 and quality.n_queries < held_back.n_queries:
        click.echo("`simlearn report` holds back every query in turn, and so can tell more.")
    if quality.baseline.name == "seed":
        click.echo("If the seed has learned from these queries, the last two columns flatter.")
    if (matches := quality.matches) is not None:
        figures = {quality.baseline.name: matches.baseline, "learned": matches.learned}
        table = pd.DataFrame({n: {k: v.mean for k, v in one.items()} for n, one in figures.items()})
        title = f"Matches among {len(matches.scored):,} held-back pairs"
        _section(title, table.drop("brier_score"))


def show_measure(measure: Measure) -> None:
    """The weights, and then the rest of the measure in sentences."""
    show_weights(measure)
    click.echo("\nIn words")
    for line in measure.describe().splitlines():
        click.echo(textwrap.fill(line, _WIDTH, initial_indent="  ", subsequent_indent="    "))


def show_weights(measure: Measure) -> None:
    """The attributes from the heaviest down, each with its kind and a bar."""
    weights = measure.weights.sort_values(ascending=False, kind="stable")
    kinds = measure.kinds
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


def _show_review(review: Review) -> None:
    """Who agrees with the measure, the lists to look at again, and where users click."""
    if len(judges := review.judges) > 1:
        shown = judges.head(_MOST_JUDGES).rename(index=_label).rename_axis(None)
        _section("Judges, from the one who agrees least", shown, "{:.2f}")
        if len(judges) > _MOST_JUDGES:
            click.echo(
                f"  Careless: {len(review.careless_judges):,} of {counted(len(judges), 'judge')}; "
                "`simlearn evaluate --by-judge` gives them all"
            )
    if len(doubtful := review.doubtful):
        title = f"Lists worth a second look ({len(doubtful):,} of {len(review.lists):,})"
        shown = doubtful.head(_MOST_LISTS).dropna(axis="columns", how="all")
        labels = shown.filter(["query", "judge"]).map(_label)
        _section(
            title, shown.assign(**labels).rename_axis(None).rename_axis(columns="list"), "{:.2f}"
        )
    if len(positions := review.positions.head(_MOST_POSITIONS)):
        shown = positions.rename(index=_label).rename_axis(None).rename_axis(columns="position")
        _section("Attention by position, which is kept out of the measure", shown, "{:.2f}")


def _label(value: Any) -> str:
    return shorten(value_text(value))


def _show_front(front: pd.DataFrame, about_error: str) -> None:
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


def _section(title: str, table: pd.DataFrame, number: str = "{:.4f}") -> None:
    lines = table.to_string(float_format=number.format, na_rep="–", col_space=9).splitlines()
    click.echo("\n  ".join([f"\n{title}", *lines]))
