"""Numbers as people write them: with either decimal mark, grouped thousands and units."""

import re
import unicodedata
from functools import cache, cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simlearn.tables.reading.cells import SAMPLE, Cells, by_distinct, cast_or_fail_early, is_text
from simlearn.tables.reading.notation import CURRENCY_CODES, CURRENCY_SIGNS, converted, converts

MISSING_MARKERS = frozenset(
    {"?", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none"}
    | {"nil", "missing", "-", "--", "---", "–", "—", ".", "..", "\\n"}
)
ADVICE = "correct it, list it in the option missing, or set the column's kind"


def _spelling(decimal: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{2,3}})*[{group} '’]\d{{3}}"
    number = rf"[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    return number.replace(r"\d", "[0-9]")  # the digits of other scripts are not plain


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
NUMBER = "|".join(_SPELLINGS.values())
_SIGN = f"[{''.join(CURRENCY_SIGNS)}]"
_CODE = f"(?:{'|'.join(CURRENCY_CODES)})"
_CURRENCY = f"{_SIGN}|{_CODE} "
_COMMA_GROUPED = ("$", "£", "¥", "₹", "₩", "USD", "GBP")  # $1,299 is never a little over a dollar
# Only well-known units: `4 door`, `2wd` and `12 High Street` are labels.
_UNITS = (
    f"{_SIGN}|{_CODE}|[%°]|°[CF]|[mkc]?m|m[²³23]|mi|ft|[mk]?g|lbs?|ml|km/h|mph|m/s|ms|min"
    "|[kM]?Wh?|hp|[kMG]?Hz|[kKMGT]B|rpm|cc| (?:[sthlL]|in|PS|years?|months?|days?|hours?|miles)"
)
_WITH_UNIT = re.compile(
    rf"(?P<sign>-?)(?P<before>{_CURRENCY})? ?(?P<number>.*?\d\.?) ?(?P<after>{_UNITS})?"
)
_NEGATIVE = re.compile(r"^\((.*)\)$|^(.*\d)-$")  # as accountants write
_PLURAL = re.compile("(year|month|day|hour|lb)s")
_PLAIN = re.compile(NUMBER)
_INFINITE = re.compile(r"(?i)[+-]?inf(?:inity)?")


def is_marker(texts: pd.Series) -> pd.Series:
    """Which cells say that a number or a date is missing."""
    return texts.str.lower().isin(MISSING_MARKERS)


def is_number(text: str) -> bool:
    """Whether a cell is a number, however it is written."""
    return bool(_PLAIN.fullmatch(text) or _INFINITE.fullmatch(text) or _number_and_unit(text)[0])


def _number_and_unit(text: str) -> tuple[str | None, str]:
    """A cell's number with a plain leading sign, if it holds one, and its unit."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    if negative := _NEGATIVE.match(text):
        text = f"-{negative[1] or negative[2]}"
    if not (parts := _WITH_UNIT.fullmatch(text)):
        return None, ""
    number = parts["sign"] + parts["number"]
    unit = (parts["before"] or "") + (parts["after"] or "")
    return (number if _PLAIN.fullmatch(number) else None), _unit_name(unit)


@cache
def _unit_name(unit: str) -> str:
    return _PLURAL.sub(r"\1", unit.strip())


def _separate_units(texts: pd.Series) -> tuple[pd.Series, pd.Series]:
    """`_number_and_unit` for a column, most of whose cells are often plain numbers."""
    numbers = texts.copy()
    units = pd.Series("", index=texts.index, dtype="str")
    if (odd := ~texts.str.fullmatch(NUMBER) & texts.notna()).any():
        parts = zip(*map(_number_and_unit, texts[odd].tolist()), strict=True)
        numbers[odd], units[odd] = (pd.array(part, dtype="str") for part in parts)
    return numbers, units


def _marks(numbers: pd.Series) -> dict[str, pd.Series]:
    """For each decimal mark, the cells that can be read with it alone."""
    point, comma = (numbers.str.fullmatch(_SPELLINGS[mark]) for mark in ".,")
    return {".": point & ~comma, ",": comma & ~point}


def with_leading_zero(texts: pd.Series) -> pd.Series:
    """The cells in which more follows a leading zero."""
    values = pa.array(texts)
    found = pc.and_(pc.starts_with(values, "0"), pc.greater(pc.binary_length(values), 1))
    return texts[np.array(found.fill_null(False))] if pc.any(found).as_py() else texts[:0]


def head_has(texts: pd.Series, pattern: str) -> bool:
    """Whether the pattern is found in any of the first cells."""
    return bool(pc.any(pc.match_substring_regex(pa.array(texts.array)[:SAMPLE], pattern)).as_py())


def _shows(plain: pd.Series, decimal: str) -> bool:
    """Whether an early cell has this mark where no thousands separator could stand."""
    before = r"(?:^|^[+-]|^[+-]?0\d*|\d{4})"
    after = r"(?:\d{0,2}$|\d{4}|\d*[eE])"
    return head_has(plain, f"{before}[{decimal}]|[{decimal}]{after}")


def _plain(numbers: pd.Series, decimal: str) -> pd.Series:
    group = "," if decimal == "." else "."
    return numbers.str.replace(f"[{group} '’+]", "", regex=True).str.replace(decimal, ".")


def parse_leniently(texts: pd.Series) -> pd.Series:
    """The likeliest value of each cell, or NaN: for recognising rows, never for results."""
    numbers = _separate_units(texts)[0]
    marks = _marks(numbers)
    decimal = max(marks, key=lambda mark: marks[mark].sum())
    return pd.to_numeric(_plain(numbers, decimal), errors="coerce").astype(float)


def _cast(texts: pd.Series) -> pd.Series | None:
    """Plainly written numbers as integers where that is exact, else as floats."""
    values = pa.array(texts)
    for type_ in (pa.int64(), pa.uint64(), pa.float64()):
        try:
            numbers = cast_or_fail_early(values, type_)
        except pa.ArrowInvalid:
            continue
        if type_ != pa.float64() and numbers.null_count:
            ends = pc.min_max(numbers).as_py().values()
            if any(abs(end or 0) > 2**53 for end in ends):
                exact = pd.arrays.IntegerArray(
                    np.array(numbers.fill_null(0)), np.array(numbers.is_null())
                )
                return pd.Series(exact, texts.index, name=texts.name)
        return pd.Series(np.array(numbers), texts.index, name=texts.name)
    return None


class NumberReader:
    """Reads the numeric columns of one file, and remembers their units and decimal marks.

    `usual_marks` are another table's, which decide where this file's own numbers do not.
    """

    def __init__(self, cells: Cells, decimal: str | None, usual_marks: str = "") -> None:
        self.cells = cells
        self.decimal = decimal
        self.usual_marks = set(usual_marks)
        self.units: dict[str, str] = {}
        self.marks = set(decimal or "")

    def read_plain(self, texts: pd.Series, decimal: str = ".") -> pd.Series | None:
        """The column if it holds only numbers as programs write them, which is quick to find."""
        if decimal == ",":
            if texts.str.contains(".", regex=False).any():
                return None
            numbers = _cast(texts.str.replace(",", "."))
        else:
            numbers = _cast(texts)
        if numbers is None:
            return None
        if numbers.dtype.kind == "f" and _shows(texts, decimal):
            if self.decimal not in (None, decimal):
                return None
            self.marks.add(decimal)
            return numbers
        if numbers.dtype.kind == "f" and texts.str.contains(decimal, regex=False).any():
            return numbers if self.decimal == decimal else None  # 1.250 may be 1250
        # Arrow also reads hexadecimal.
        zeros = with_leading_zero(texts)
        return None if len(zeros) and zeros.str.contains("[xX]").any() else numbers

    def read(self, texts: pd.Series) -> pd.Series:
        """The column as numbers, or an error that names the first cell that is not one."""
        texts = texts.mask(is_marker(texts))
        for decimal in ".,":
            if (numbers := self.read_plain(texts, decimal)) is not None:
                return numbers
        numbers = _cast(by_distinct(texts, self._plainly_written))
        assert numbers is not None
        return numbers / 100 if self.units.get(str(texts.name)) == "%" else numbers

    def _plainly_written(self, texts: pd.Series) -> pd.Series:
        numbers, units = _separate_units(texts)
        self._refuse(texts[numbers.isna()], f"is not a number; {ADVICE}")
        if unit := units.mode().iloc[0]:
            self.units[str(texts.name)] = unit
        usual = f"is not in {unit}, unlike" if unit else "has a unit, unlike"
        convertible = [own for own in units.unique() if own != unit and converts(own, unit)]
        self._refuse(
            texts[~units.isin([unit, *convertible])],
            f"{usual} the other numbers in this column; give each a unit that converts, or none",
        )
        decimal = self.decimal or self._decimal_of(numbers, texts)
        self._refuse(
            texts[~numbers.str.fullmatch(_SPELLINGS[decimal])],
            f"is not a number with the decimal mark {decimal!r}, which the column otherwise uses",
        )
        if numbers.str.contains("[.,]").any():
            self.marks.add(decimal)
        numbers = _plain(numbers, decimal)
        for own in convertible:
            others = converted(numbers[units == own], own, unit)
            numbers[units == own] = others.map("{:.15g}".format)
        return numbers

    def _refuse(self, wrong: pd.Series, problem: str) -> None:
        if len(wrong):
            raise self.cells.error(wrong.index[0], wrong.name, f"{wrong.iloc[0]!r:.60} {problem}")

    def _decimal_of(self, numbers: pd.Series, texts: pd.Series) -> str:
        """The decimal mark, from the column, the rest of the file, or else the usual marks."""
        counts = {mark: alone.sum() for mark, alone in _marks(numbers).items()}
        if any(counts.values()):
            return max(counts, key=counts.__getitem__)
        doubtful = numbers.str.contains("[.,]")
        if not doubtful.any():
            return "."
        separator = self.cells.separator
        elsewhere = self._marks_in_file or self.usual_marks
        # In a file with types, a point may come from a stored number that stands among text.
        as_written = separator or not numbers.str.contains(".", regex=False).any()
        if elsewhere == {"."} or (elsewhere == {","} and as_written):
            return next(iter(elsewhere))
        in_money = self.units.get(str(texts.name)) in _COMMA_GROUPED and separator != ";"
        if in_money and not numbers.str.contains(".", regex=False).any():
            return "."
        # Programs write 1.250; but beside 950, or between semicolons, it may well be grouped.
        grouped = separator == ";" or (
            separator == "\t" and not doubtful.all() and numbers[doubtful].str.endswith("0").any()
        )
        if not (elsewhere or grouped or numbers.str.contains(",", regex=False).any()):
            return "."
        whole = re.sub("[.,]", "", first := numbers[doubtful].iloc[0])
        raise self.cells.error(
            doubtful.idxmax(),
            texts.name,
            f"{texts[doubtful].iloc[0]!r} may be {whole} or {first.replace(',', '.')}; "
            "set the option decimal to the file's decimal mark, '.' or ','",
        )

    @cached_property
    def _marks_in_file(self) -> set[str]:
        found = set()
        for _, column in self.cells.frame.items():
            if is_text(column):
                texts = column.dropna().head(10 * SAMPLE).drop_duplicates()
                numbers = _separate_units(texts[~is_marker(texts)])[0]
                if numbers.notna().all():
                    found |= {mark for mark, alone in _marks(numbers).items() if alone.any()}
        return found
