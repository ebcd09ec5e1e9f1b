"""Options that several commands share. Nothing heavy is imported here, so `--help` is quick."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".arff", ".toml", ".prj")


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

        return functools.reduce(lambda f, option: option(f), reversed(options.values()), with_group)

    return decorate


def _reading(kinds: tuple[tuple[str, str], ...], separator: str | None, **others: Any) -> Any:
    from simlearn.cases.reading import Reading

    separator = "\t" if separator in ("tab", r"\t") else separator
    return Reading(
        kinds={name: kind.lower() for name, kind in kinds}, separator=separator, **others
    )


def _feedback_source(path: Path | None, columns: Any, favourite_as_query: bool) -> Any:
    from simlearn.cli.inputs import FeedbackSource

    mapped: dict[str, list[str]] = {}
    for role, name in columns:
        mapped.setdefault(role.lower(), []).append(name)
    return FeedbackSource(path, mapped, favourite_as_query) if path else None


reading_options = grouped(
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
    separator=click.option("--separator", metavar="CHARACTER", help="Between cells, or 'tab'."),
    decimal=click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    dayfirst=click.option(
        "--dayfirst/--monthfirst", default=None, help="How to read a date like 01/02/2024."
    ),
    encoding=click.option("--encoding", metavar="NAME", help="If not UTF-8, UTF-16 or cp1252."),
    sheet=click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    header=click.option(
        "--header",
        type=click.IntRange(0),
        metavar="LINE",
        help="The line of the cases' column names; 0 if there are none.",
    ),
)

feedback_options = grouped(
    "feedback",
    _feedback_source,
    path=click.option(
        "--feedback",
        "path",
        type=INPUT,
        help="Rankings, utilities, preferences, choices or judged pairs.",
    ),
    columns=click.option(
        "--column",
        "columns",
        type=Assignment("ROLE=NAME"),
        multiple=True,
        help="The feedback's name for a column, like case=product.",
    ),
    favourite_as_query=click.option(
        "--favourite-as-query",
        is_flag=True,
        help="For lists without a query: the best case of each is the query for the rest.",
    ),
)

queries_option = click.option(
    "--queries", type=INPUT, help="The queries that the feedback names, if they are not cases."
)
jobs_option = click.option(
    "--jobs", "-j", "n_jobs", type=int, metavar="N", help="Threads to use.  [default: every core]"
)
table_output_option = click.option(
    "--out",
    "-o",
    type=OUTPUT,
    help="Write the table to a .csv, .tsv, .xlsx, .json or .parquet file instead of printing it.",
)


def check_output(out: Path | None, *inputs: Path | str | None) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if out is None:
        return
    target = Path(out).resolve()
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {out}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {out}: it is not a regular file")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise ValueError(f"cannot write {out}: the folder {target.parent} is read-only")
    for source in map(Path, filter(None, inputs)):
        exist = source.exists() and target.exists()
        if source.samefile(target) if exist else source.resolve() == target:
            raise ValueError(f"writing {out} would overwrite {source}; choose another name")


def check_measure_outputs(out: Path, checkpoint: Path | None, sources: list[Any]) -> None:
    """`check_output`, for a measure that is to be learned and for its checkpoint."""
    check_output(out, *sources)
    check_output(checkpoint, out, *sources)
    if out.suffix.lower() in _TABLE_ENDINGS:
        raise ValueError(
            f"a measure is saved as JSON; name it {out.with_suffix('.json')}, not {out}"
        )


def domain_files(domain: str | None) -> list[Path]:
    """The files that a domain's folder describes itself with."""
    if domain is None or not (folder := Path(domain)).is_dir():
        return []
    described = b"".join(path.read_bytes() for path in folder.glob("*.toml"))
    return [path for path in folder.rglob("*") if path.name.encode() in described]


single_query_option = click.option(
    "--query",
    "values",
    type=Assignment("ATTRIBUTE=VALUE"),
    multiple=True,
    help="One attribute of a single query; repeat it for more. The others count as unknown.",
)
