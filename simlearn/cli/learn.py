"""`simlearn learn`: a measure from feedback, a labelled table, a ready domain, or knowledge."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from simlearn.cli import options
from simlearn.cli.options import INPUT, OUTPUT, grouped
from simlearn.cli.outputs import printed_notices

if TYPE_CHECKING:
    from simlearn.loading.tables import FeedbackSource
    from simlearn.tables.reading import Reading

_FOR_FEEDBACK = (
    "queries", "columns", "favourite_as_query", "grid", "first_rank", "skip_unknown_cases",
    "objective", "hold_back", "rankings",
)  # fmt: skip
_FOR_LABELS = ("task", "groups", "sample_weight", "balanced", "loss", "no_adapt")
_FOR_A_FIT = (
    "seeds", "front", "structure", "filters", "population", "generations", "patience", "refine",
    "cluster", "checkpoint",
)  # fmt: skip
_FOR_FILES = ("queries", "groups", "sample_weight", "index", "kinds", "missing")


learner_options = grouped(
    "settings",
    dict,
    structure=options.structure,
    filters=click.option(
        "--filters",
        type=click.Choice(["me", "m", "e", "none"]),
        help="Monotony and mined grids (m), the knowledge (e), or both.  [default: me]",
    ),
    objective=click.option(
        "--objective",
        metavar="ERROR",
        help="What to minimise: index_error (the default), wrong_pairs, or like top_5 or ndcg@10.",
    ),
    population=click.option(
        "--population", type=click.IntRange(2), metavar="N", help="Individuals."
    ),
    generations=click.option("--generations", type=click.IntRange(1), metavar="N", help="At most."),
    patience=click.option(
        "--patience", type=click.IntRange(1), metavar="N", help="Stop after N generations in vain."
    ),
    refine=click.option("--refine/--no-refine", default=None, help="Gradient-guided refinement."),
    random_state=options.random_state,
    n_jobs=options.jobs,
    cluster=options.cluster,
    checkpoint=click.option("--checkpoint", type=OUTPUT, help="A file to save to and resume from."),
)

label_options = grouped(
    "labels",
    dict,
    target=click.option("--target", metavar="COLUMN", help="Learn to predict this column."),
    task=click.option(
        "--task",
        type=click.Choice(["classification", "regression"]),
        help="Where the target's values mislead, as class numbers do.",
    ),
    groups=click.option(
        "--groups",
        metavar="COLUMN",
        help="Cases of one group never predict each other in training.",
    ),
    sample_weight=click.option("--sample-weight", metavar="COLUMN", help="Each case's weight."),
    balanced=click.option("--balanced", is_flag=True, help="Give every class the same weight."),
    loss=click.option(
        "--loss",
        type=click.Choice(["squared_error", "absolute_error"]),
        help="Predict a number's mean, or its median.  [default: squared_error]",
    ),
    no_adapt=click.option("--no-adapt", is_flag=True, help="Predict by the cases' plain vote."),
)


@click.command()
@click.argument("cases_path", metavar="[CASES]", type=INPUT, required=False)
@click.option("--out", "-o", type=OUTPUT, required=True, help="Where to save the measure (JSON).")
@options.feedback
@options.queries
@options.knowledge
@options.seeds
@click.option(
    "--hold-back",
    type=click.FloatRange(0, 0.9),
    default=0.2,
    show_default=True,
    metavar="SHARE",
    help="The share of queries on which the error is estimated; 0 skips that.",
)
@click.option(
    "--front",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Also find the best measure for each number of attributes, and save those here.",
)
@label_options
@options.domain
@options.rankings
@learner_options
@options.quiet
@options.reading
def learn(
    cases_path: Path | None,
    out: Path,
    feedback: "FeedbackSource | None",
    queries: Path | None,
    knowledge: Path | None,
    seeds: tuple[Path, ...],
    hold_back: float,
    front: Path | None,
    labels: dict[str, Any],
    domain: str | None,
    rankings: int | None,
    settings: dict[str, Any],
    quiet: bool,
    reading: "Reading",
) -> None:
    """Learn a similarity measure and save it.

    The saved measure learns from all the data. Ctrl-C saves the best measure so far.

    \b
    simlearn learn pcs.csv --feedback rankings.csv --queries customers.csv --out measure.json
    simlearn learn patients.csv --target diagnosis --out model.json
    simlearn learn --domain pc --out measure.json
    simlearn learn pcs.csv --knowledge expert.toml --out measure.json
    """
    n_sources = sum(source is not None for source in (feedback, labels["target"], domain))
    if n_sources > 1 or not (n_sources or knowledge):
        raise click.UsageError(
            "say what to learn from: one of --feedback, --target or --domain, or --knowledge alone"
        )
    if (cases_path is None) == (domain is None):
        raise click.UsageError(
            "a domain brings its own cases" if domain else "give the file of CASES to learn about"
        )
    _refuse_options(_FOR_FILES if domain else ["rankings"], "--domain" if domain else "CASES")

    from simlearn.cli.summaries import show_learned, show_measure
    from simlearn.workflows.learner_setup import LearnerSetup
    from simlearn.workflows.learning import Learning
    from simlearn.workflows.targets import TargetOptions

    notices = printed_notices()
    setup = LearnerSetup(knowledge, seeds, {**settings, "verbose": int(not quiet)})
    ready = None if domain is None else setup.open_domain(domain, notices)
    has_target = bool(labels["target"]) if ready is None else ready.target is not None
    if not n_sources:
        _refuse_options(
            {*_FOR_FEEDBACK, *_FOR_LABELS, *_FOR_A_FIT} - {"queries"}, "knowledge alone"
        )
    elif has_target:
        _refuse_options(_FOR_FEEDBACK, "a target")
    else:
        _refuse_options(_FOR_LABELS, "feedback")
    learning = Learning(setup, out, notices, front=front, held_share=hold_back)
    if ready is not None:
        show_learned(learning.from_domain(ready, rankings, TargetOptions(**labels)))
    elif cases_path and not n_sources:
        show_measure(learning.from_knowledge(cases_path, queries, reading))
    elif cases_path and feedback:
        show_learned(learning.from_feedback_files(cases_path, feedback, queries, reading))
    elif cases_path:
        show_learned(learning.from_labelled_file(cases_path, TargetOptions(**labels), reading))


def _refuse_options(names: Collection[str], source: str) -> None:
    """An option that would have no effect is a mistake worth hearing of."""
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE
        if given and option.name in names:
            raise click.UsageError(f"{option.opts[0]} has no effect when learning from {source}")
