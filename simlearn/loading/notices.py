"""Saying what was read, so that a misreading or a slip catches the eye."""

import textwrap
from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from simlearn.base.wording import listing, near_names
from simlearn.cases.inference import kind_of
from simlearn.cases.kinds.vocabulary import Vocabulary
from simlearn.cases.showing import counted
from simlearn.loading.known_columns import Kinds, KnownColumns
from simlearn.tables.reading.cells import is_text
from simlearn.tables.reading.labelling import looks_like_identifier
from simlearn.tables.reading.notation import units_of

_MOST_NAMES_SHOWN = 40
_NAMED_VALUES = ("symbol", "ordinal", "cyclic", "taxonomy")


class Notices(list[str]):
    """What a workflow has to say beside its result, in order.

    Parameters
    ----------
    listener : callable, optional
        Hears each notice as it arises, which may be long before the result.
    """

    def __init__(self, listener: Callable[[str], object] | None = None) -> None:
        super().__init__()
        self._listener = listener

    def add(self, notice: str) -> None:
        self.append(notice)
        if self._listener is not None:
            self._listener(notice)

    def add_all(self, notices: Iterable[str]) -> None:
        for notice in notices:
            self.add(notice)


def describe_table(
    source: str, table: pd.DataFrame, known: Kinds, noun: str = "case"
) -> Iterator[str]:
    """Say how many rows a table has, what labels them, and each column's kind."""
    if isinstance(table.index, pd.RangeIndex) and not table.index.name:
        yield f"{source}: {counted(len(table), noun)}, numbered from 0"
    else:
        labelled = f", labelled by {table.index.name!r}" if table.index.name else ""
        yield f"{source}: {counted(len(table), noun)}{labelled}"
    kinds = {name: known.get(str(name)) or kind_of(column) for name, column in table.items()}
    units = units_of(table)
    for kind in dict.fromkeys(kinds.values()):
        names = [f"{n} ({units[n]})" if n in units else str(n) for n in kinds if kinds[n] == kind]
        shown = ", ".join(names[:_MOST_NAMES_SHOWN])
        if len(names) > _MOST_NAMES_SHOWN:
            shown += f" and {len(names) - _MOST_NAMES_SHOWN:,} more"
        label = f"  {'not used' if kind == 'ignore' else kind}: "
        yield textwrap.fill(shown, 80, initial_indent=label, subsequent_indent="    ")


def doubtful_columns(table: pd.DataFrame, known: Kinds) -> Iterator[str]:
    """Point out identifiers, and symbols that may be one: only the user can tell MB from Mb."""
    for name, column in table.items():
        if name not in known and looks_like_identifier(name, column):
            yield (
                f"  {name!r} looks like an identifier, as no two rows share a value; "
                f"--kind '{name}=ignore' leaves it out"
            )
        elif is_text(column) and (known.get(name) or kind_of(column)) == "symbol":
            symbols = column.dropna().drop_duplicates()
            folded = (
                symbols.str.normalize("NFKC").str.lower().str.replace(r"\s|\.$", "", regex=True)
            )
            if (repeated := folded[folded.duplicated()]).size:
                one, other = symbols[folded == repeated.iloc[0]].iloc[:2]
                yield f"  {name!r} has both {one!r} and {other!r}, which count as different symbols"


def odd_queries(queries: pd.DataFrame, cases: pd.DataFrame, known: KnownColumns) -> Iterator[str]:
    """Point out queries that ask for nothing, and symbols that are neither held nor declared."""
    kinds = known.kinds
    attributes = [name for name in queries if kinds.get(name, "ignore") != "ignore"]
    if attributes and (empty := queries[attributes].isna().all(axis="columns")).any():
        yield f"  no attribute is given by the query {listing(queries.index[empty])}"
    for name in (name for name in attributes if kinds[name] in _NAMED_VALUES and name in cases):
        if kinds[name] != "symbol" and not is_text(queries[name]):
            continue
        declared = list(dict.fromkeys(known.values.get(name, ())))
        vocabulary = Vocabulary(name, declared) if declared else Vocabulary.of(cases[name])
        if len(unseen := vocabulary.unseen(queries[name]).unique()):
            hint = near_names(unseen[0], vocabulary.symbols)
            yield f"  no case has the {name} {listing(unseen)}{hint}"
