"""Options that several commands share. Nothing heavy is imported here, so `--help` is quick."""

import functools
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli.compile_notice import silence_if_quiet

if TYPE_CHECKING:
    from simlearn.loading.tables import FeedbackSource
    from simlearn.tables.reading import Reading

Command = Callable[..., Any]

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)


class Assignment(click.ParamType):
    """An option's value of the form LEFT=RIGHT."""

    def __init__(self, name: str) -> None:
        self.name = name

    def convert(self, value: str, param: Any, ctx: Any) -> tuple[str, str]:
        left, _, right = value.partition("=")
        if not (left.strip() and right.strip()):
            self.fail(f"expected {self.name}, not {value!r}", param, ctx)
        return left.strip(), right.strip()


def grouped(
    argument: str, build: Callable[..., Any], **options: Any
) -> Callable[[Command], Command]:
    """A decorator that adds `options`, and passes what `build` makes of them as one argument."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_group(*args: Any, **values: Any) -> Any:
            values[argument] = build(**{name: values.pop(name) for name in options})
            return command(*args, **values)

        for option in reversed(options.values()):
            with_group = option(with_group)
        return with_group

    return decorate


def _reading(kinds: tuple[tuple[str, str], ...], **others: Any) -> "Reading":
    from simlearn.tables.reading import Reading

    return Reading(kinds={name: kind.lower() for name, kind in kinds}, **others)


def _feedback_source(
    path: Path | None, columns: tuple[tuple[str, str], ...], **others: Any
) -> "FeedbackSource | None":
    from simlearn.loading.tables import FeedbackSource

    mapped: dict[str, list[str]] = {}
    for role, name in columns:
        mapped.setdefault(role.lower(), []).append(name)
    return FeedbackSource(path, mapped, **others) if path else None


separator = click.option(
    "--separator",
    metavar="CHARACTER",
    callback=lambda _, __, typed: "\t" if typed in ("tab", r"\t") else typed,
    help="Between cells, or 'tab'.",
)
quotes = click.option(
    "--quotes/--no-quotes", default=None, help="Whether quotes enclose cells, or are plain text."
)
encoding = click.option("--encoding", metavar="NAME", help="If not UTF-8, UTF-16 or cp1252.")
sheet = click.option("--sheet", metavar="NAME", help="The workbook's sheet.")

reading = grouped(
    "reading",
    _reading,
    index=click.option("--index", metavar="COLUMN", help="The column that holds the labels."),
    kinds=click.option(
        "--kind",
        "kinds",
        type=Assignment("COLUMN=KIND"),
        multiple=True,
        help="Read a column as number, symbol, date, text, set or vector, or ignore it.",
    ),
    missing=click.option(
        "--missing", metavar="VALUE", multiple=True, help="A value that means missing, like -200."
    ),
    separator=separator,
    quotes=quotes,
    decimal=click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    dayfirst=click.option(
        "--dayfirst/--monthfirst", default=None, help="How to read a date like 01/02/2024."
    ),
    encoding=encoding,
    sheet=sheet,
    header=click.option(
        "--header",
        type=click.IntRange(0),
        metavar="LINE",
        help="The line of the cases' column names; 0 if there are none.",
    ),
)

feedback = grouped(
    "feedback",
    _feedback_source,
    path=click.option(
        "--feedback",
        "path",
        type=INPUT,
        help="Rankings, utilities, preferences, choices, matches or judged pairs.",
    ),
    columns=click.option(
        "--column",
        "columns",
        type=Assignment("ROLE=NAME"),
        multiple=True,
        help="The feedback's name for a column, like case=product or ignore=note.",
    ),
    favourite_as_query=click.option(
        "--favourite-as-query",
        is_flag=True,
        help="For lists without a query: the best case of each is the query for the rest.",
    ),
    grid=click.option(
        "--grid",
        type=click.Choice(["cases", "ranks", "utilities"]),
        help="What the cells hold, in feedback with one list a row.",
    ),
    first_rank=click.option(
        "--first-rank",
        type=click.IntRange(0, 1),
        metavar="0|1",
        help="The best rank; a lower number means not ranked.",
    ),
    skip_unknown_cases=click.option(
        "--skip-unknown-cases",
        is_flag=True,
        help="Leave out the feedback about cases that have left the case base.",
    ),
)

queries = click.option(
    "--queries", type=INPUT, help="The queries that the feedback names, if they are not cases."
)
knowledge = click.option(
    "--knowledge",
    type=INPUT,
    help="A TOML file of kinds and estimates, or an edited workbook.",
)
structure = click.option(
    "--structure",
    type=click.Choice(["auto", "sum"]),
    help="Also evolve ratios, merits, contexts and groups, or keep a sum.  [default: auto]",
)
seeds = click.option(
    "--seed", "seeds", type=INPUT, multiple=True, help="A saved measure to start from."
)
domain = click.option(
    "--domain", metavar="NAME", help="A ready domain such as pc, or a domain's folder."
)
rankings = click.option(
    "--rankings", type=click.IntRange(1), metavar="N", help="How many the domain's teacher gives."
)
random_state = click.option(
    "--random-state", type=click.IntRange(0), default=0, metavar="N", help="[default: 0]"
)
cluster = click.option("--cluster", metavar="ADDRESS", help="Use Ray: local, auto or an address.")
quiet = click.option(
    "--quiet", "-q", is_flag=True, callback=silence_if_quiet, help="Show no progress."
)
jobs = click.option(
    "--jobs", "-j", "n_jobs", type=int, metavar="N", help="Threads to use.  [default: every core]"
)
table_output = click.option(
    "--out",
    "-o",
    type=OUTPUT,
    help="Write the table to a .csv, .tsv, .xlsx, .json or .parquet file instead of printing it.",
)


def _one_query(_: Any, __: Any, values: tuple[tuple[str, str], ...]) -> dict[str, str]:
    if len(query := dict(values)) < len(values):
        twice = Counter(name for name, _ in values).most_common(1)[0][0]
        raise click.UsageError(f"--query gives {twice!r} twice; several queries go in a file")
    return query


single_query = click.option(
    "--query",
    "values",
    type=Assignment("ATTRIBUTE=VALUE"),
    multiple=True,
    callback=_one_query,
    help="One attribute of a single query; repeat it for more. The others count as unknown.",
)
