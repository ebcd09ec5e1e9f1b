"""What `simlearn teach` shows in the terminal, and what it makes of each line typed."""

import contextlib

from rich.console import Console
from rich.text import Text

from simlearn.cases.showing import one_line
from simlearn.cli.question import question_layout
from simlearn.cli.summaries import show_conflicts, show_weights
from simlearn.structure.phrases import in_plain_words
from simlearn.teaching.answers import parse_order
from simlearn.teaching.lesson import Teaching

_HELP = (
    "Type the cases' numbers, most useful first: 3 1 2. Join equally good ones with =, as in "
    "3 1=2. Cases that you leave out come last. n says that none of these fits, s skips, "
    "u undoes, q quits."
)
_PROMPT = "Best first (n none fits, s skip, u undo, q quit): "
_NONE_FITS = ("n", "0", "none", "none fits", "none of these", "none of these fits")
_WEIGHTS_SHOWN = 4


def converse(teaching: Teaching) -> None:
    """Ask until the teacher quits or the input ends."""
    with contextlib.suppress(ImportError):  # Windows has none, and edits lines without it
        import readline  # noqa: F401

    console = Console(markup=False, emoji=False, highlight=False)
    if teaching.answers:
        console.print(f"Going on from {len(teaching.answers):,} saved in {teaching.path}.")
    _relearn(console, teaching)
    console.print(_HELP)
    with contextlib.suppress(EOFError):
        while _ask(console, teaching):
            pass
    teaching.catch_up()
    console.print(f"\nAnswers in {teaching.path}: {len(teaching.answers):,}")
    if teaching.measure is not None:
        if teaching.out is not None:
            console.print(f"The measure is saved in {teaching.out}")
        show_weights(teaching.measure)
        show_conflicts(in_plain_words(teaching.learner.conflicts_, teaching.measure))


def _ask(console: Console, teaching: Teaching) -> bool:
    """Show the question, and act on the first line that makes sense. False means quit."""
    label, labels = teaching.question
    askers = teaching.cases if teaching.queries is None else teaching.queries
    query = askers.iloc[[askers.index.get_loc(label)]]
    console.print()
    console.rule(Text(f"Question {len(teaching.answers) + 1}", "bold"), align="left", style="dim")
    for part in question_layout(query, teaching.cases.loc[labels], console.width):
        console.print(part)
        console.print()
    while True:
        line = input(_PROMPT).strip().lower()
        if line in ("q", "quit", "exit"):
            return False
        if line in ("s", "skip"):
            teaching.skip()
            return True
        if line in ("", "?", "h", "help"):
            console.print(_HELP)
            continue
        try:
            if line in _NONE_FITS:
                teaching.reject()
                console.print("Saved that none of these fits", style="green")
            elif line not in ("u", "undo"):
                ranks = parse_order(line, len(labels))
                teaching.answer(ranks)
                console.print(f"Saved {_order_text(ranks)}", style="green")
            elif teaching.undo() is not None:
                console.print("The last answer is taken back.", style="green")
            else:
                return True
        except (ValueError, OSError) as error:  # a slip, or a file that a spreadsheet has locked
            console.print(f"Nothing changed: {one_line(error)}", style="red")
            continue
        _relearn(console, teaching)
        return True


def _order_text(ranks: list[int]) -> str:
    tied = ([str(n) for n, rank in enumerate(ranks, 1) if rank == r] for r in sorted(set(ranks)))
    return " > ".join(map(" = ".join, tied))


def _relearn(console: Console, teaching: Teaching) -> None:
    with console.status("Learning"):
        teaching.relearn()
    if (measure := teaching.measure) is None:
        return
    heaviest = measure.weights.nlargest(_WEIGHTS_SHOWN).items()
    weights = ", ".join(f"{one_line(name)} {weight:.0%}" for name, weight in heaviest)
    console.print(f"What matters most so far: {weights}", style="dim")
