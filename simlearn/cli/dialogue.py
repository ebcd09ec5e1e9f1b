"""What `simlearn teach` shows in the terminal, and what it makes of each line typed."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from simlearn.cases.showing import one_line, value_text
from simlearn.cli.summaries import show_conflicts, show_weights
from simlearn.teaching.answers import parse_order
from simlearn.teaching.lesson import Teaching

_HELP = (
    "Type the cases' numbers, most useful first: 3 1 2. Join equally good ones with =, as in "
    "3 1=2. Cases that you leave out come last. s skips, u undoes, q quits."
)
_WIDEST_COLUMN, _GAP = 18, 2
_WEIGHTS_SHOWN = 4


def converse(teaching: Teaching, path: Path, out: Path | None) -> None:
    """Ask until the teacher quits or the input ends."""
    with contextlib.suppress(ImportError):  # Windows has none, and edits lines without it
        import readline  # noqa: F401

    console = Console(markup=False, emoji=False, highlight=False)
    if teaching.answers:
        console.print(f"Going on from {len(teaching.answers):,} saved in {path}.")
    _relearn(console, teaching, out)
    console.print(_HELP)
    with contextlib.suppress(EOFError):
        while _ask(console, teaching, out):
            pass
    console.print(f"\nAnswers in {path}: {len(teaching.answers):,}", soft_wrap=True)
    if teaching.measure is not None:
        if out is not None:
            console.print(f"The measure is saved in {out}", soft_wrap=True)
        show_weights(teaching.measure)
        show_conflicts(teaching.learner.conflicts_)


def _ask(console: Console, teaching: Teaching, out: Path | None) -> bool:
    """Show the question, and act on the first line that makes sense. False means quit."""
    label, labels = teaching.question
    askers = teaching.cases if teaching.queries is None else teaching.queries
    query = askers.iloc[[askers.index.get_loc(label)]]
    console.print()
    console.rule(Text(f"Question {len(teaching.answers) + 1}", "bold"), align="left", style="dim")
    for table in question_tables(query, teaching.cases.loc[labels], console.width):
        console.print(table)
    while True:
        line = input("Best first (s skip, u undo, q quit): ").strip().lower()
        if line in ("q", "quit", "exit"):
            return False
        if line in ("s", "skip"):
            teaching.skip()
            return True
        if line in ("", "?", "h", "help"):
            console.print(_HELP)
            continue
        try:
            if line not in ("u", "undo"):
                teaching.answer(ranks := parse_order(line, len(labels)))
                console.print(f"Saved {_order_text(ranks)}", style="green")
            elif teaching.undo() is not None:
                console.print("The last answer is taken back.", style="green")
            else:
                return True
        except (ValueError, OSError) as error:  # a slip, or a file that a spreadsheet has locked
            console.print(f"Nothing changed: {one_line(error)}", style="red")
            continue
        _relearn(console, teaching, out)
        return True


def question_tables(query: pd.DataFrame, cases: pd.DataFrame, width: int) -> Iterator[Table]:
    """Attributes down, and the query and numbered cases across, in as many tables as must be."""

    def column(heading: str, table: pd.DataFrame, row: int) -> list[str]:
        cells = (table[name].iloc[row] if name in table else None for name in cases.columns)
        return [heading, *(one_line(value_text(cell))[:200] for cell in (table.index[row], *cells))]

    def room(texts: list[str]) -> int:
        return _GAP + min(max(map(cell_len, texts)), _WIDEST_COLUMN)

    units = cases.attrs.get("units", {})
    names = ["", "", *(one_line(f"{n} ({units[n]})" if n in units else n) for n in cases.columns)]
    asked = column("Query", query, 0)
    offered = [column(str(row + 1), cases, row) for row in range(len(cases))]
    for size in range(len(offered), 0, -1):
        groups = [offered[start : start + size] for start in range(0, len(offered), size)]
        if all(sum(map(room, [names, asked, *group])) - _GAP <= width for group in groups):
            break
    size = -(-len(offered) // len(groups))  # as many tables, of even width
    for start in range(0, len(offered), size):
        columns = [names, asked, *offered[start : start + size]]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        for heading, label, *_ in columns:
            header = Text.assemble((heading, "bold"), "\n", (label, "not bold dim"))
            table.add_column(header, max_width=_WIDEST_COLUMN, overflow="fold")
        for name, wanted, *values in list(zip(*columns, strict=True))[2:]:
            shown = (Text(value, "green" if value == wanted != "–" else "") for value in values)
            table.add_row(Text(name), Text(wanted, "bold cyan"), *shown)
        if start:
            table.title = " "
        yield table


def _order_text(ranks: list[int]) -> str:
    tied = ([str(n) for n, rank in enumerate(ranks, 1) if rank == r] for r in sorted(set(ranks)))
    return " > ".join(map(" = ".join, tied))


def _relearn(console: Console, teaching: Teaching, out: Path | None) -> None:
    had_learned = teaching.measure is not None
    with console.status("Learning"):
        teaching.relearn()
    if (measure := teaching.measure) is None:
        if had_learned and out is not None:  # it holds only what has been taken back
            out.unlink(missing_ok=True)
        return
    if out is not None:
        measure.save(out)
    heaviest = measure.weights.nlargest(_WEIGHTS_SHOWN).items()
    weights = ", ".join(f"{one_line(name)} {weight:.0%}" for name, weight in heaviest)
    console.print(f"What matters most so far: {weights}", style="dim")
