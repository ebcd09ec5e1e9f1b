"""`simlearn complete`: the missing facts of a knowledge base."""

import sys
from pathlib import Path
from typing import Any

import click

from simlearn.cli import options
from simlearn.cli.options import INPUT, OUTPUT
from simlearn.cli.outputs import check_table_output, print_table, printed_notices

_FOR_READING = ("separator", "encoding", "sheet", "quotes", "columns", "header")


@click.command()
@click.argument("facts", type=INPUT)
@click.option("--head", metavar="ENTITY", multiple=True, help="Ask (ENTITY, relation, ?).")
@click.option("--tail", metavar="ENTITY", multiple=True, help="Ask (?, relation, ENTITY).")
@click.option("--relation", metavar="NAME", help="The relation to complete.")
@click.option("-k", type=click.IntRange(1), default=10, show_default=True, help="Answers or rules.")
@click.option("--rules", metavar="RELATION", help="List a relation's best rules.")
@click.option("--test", type=INPUT, help="Report filtered MRR and hits on these held-out facts.")
@click.option("--known", type=INPUT, multiple=True, help="True facts to filter out of the test.")
@click.option(
    "--direction",
    type=click.Choice(["both", "tails", "heads"]),
    default="both",
    show_default=True,
    help="What the test asks for.",
)
@click.option("--add", type=INPUT, multiple=True, help="Facts to add without retraining.")
@click.option("--save", type=OUTPUT, help="Save the reasoner, to give as FACTS next time.")
@options.table_output
@click.option(
    "--scoring",
    type=click.Choice(["learned", "precision", "paper"]),
    help="How to rank; the last two need no training.  [default: learned]",
)
@click.option(
    "--similarity",
    type=click.Choice(["cosine", "learned", "random"]),
    help="How to retrieve cases.  [default: cosine]",
)
@click.option("--max-steps", type=click.IntRange(1, 8), help="The longest path.  [default: 5]")
@click.option("--random-state", type=click.IntRange(0), metavar="N", help="[default: 0]")
@click.option(
    "--columns", nargs=3, metavar="HEAD RELATION TAIL", help="The names in the files' headers."
)
@click.option("--header/--no-header", default=None, help="Whether the first row holds names.")
@options.separator
@options.quotes
@options.encoding
@options.sheet
def complete(
    facts: Path,
    head: tuple[str, ...],
    tail: tuple[str, ...],
    relation: str | None,
    k: int,
    rules: str | None,
    test: Path | None,
    known: tuple[Path, ...],
    direction: str,
    out: Path | None,
    **others: Any,
) -> None:
    """Complete a knowledge base, by the paths that worked for similar entities.

    FACTS is a file of triples (head, relation, tail), or a reasoner saved with --save.

    \b
      simlearn complete facts.tsv --head raj --relation needs_visa_for
      simlearn complete train.tsv --test test.tsv --known valid.tsv --save reasoner.npz
      simlearn complete reasoner.npz --rules needs_visa_for
    """
    if bool(head or tail) != bool(relation):
        raise click.UsageError("a question needs --relation, and --head or --tail")
    n_tasks = sum(map(bool, (relation, rules, test)))
    only_saves = n_tasks == 0 and others["save"] and not out
    if n_tasks != 1 and not only_saves:
        raise click.UsageError(
            "ask one thing: --relation with --head or --tail, --rules or --test; or only --save"
        )
    if known and not test:
        raise click.UsageError("--known belongs with --test")

    check_table_output(out, facts, test, others["save"], *known, *others["add"])

    from simlearn.workflows import completion

    request = completion.Request(head, tail, relation, k, rules, test, known, direction)
    reading = {name: others.pop(name) for name in _FOR_READING}
    others["verbose"] = sys.stderr.isatty()
    table = completion.complete(facts, request, reading, printed_notices(), **others)
    if table is not None:
        print_table(table, out)
