"""Whether the quotes in delimited text enclose cells, or are characters like any other."""

import re
from collections import Counter
from collections.abc import Iterator

QUOTES_ADVICE = "if quotes are plain characters in this file, set quotes=False (--no-quotes)"
_LINE_END = re.compile(r"\r\n?|\n")
_QUOTED = re.compile(r' *"(?P<content>[^"]*(?:""[^"]*)*)(?P<closed>" *)?')


def quotes_enclose(source: str, text: str, separator: str) -> bool:
    """False for tabs between cells with stray quotes. Refuses a quote that may swallow rows.

    Programs that write tabs often quote nothing, while those that write commas have to.
    """
    if '"' not in text:
        return True
    mark = re.escape(separator)
    first_line = _LINE_END.split(text[:100_000].lstrip(), maxsplit=1)[0]
    # A program that quotes every name, or doubles a quote, leaves none astray.
    careful = re.fullmatch(rf'"[^"]*"(?:{mark}"[^"]*")*', first_line)
    may_be_plain = separator == "\t" and not careful and '""' not in text
    swallowing = []
    n_paragraphs = 0
    for cell in _unusual_cells(text, separator):
        proper = cell["closed"] and text[cell.end() : cell.end() + 1] in (separator, "\r", "\n", "")
        has_lines = bool(cell["closed"] and _LINE_END.search(cell["content"]))
        has_rows = has_lines and not careful and _holds_rows(cell, separator)
        if may_be_plain and (has_rows or not proper):
            return False
        if has_lines and not proper:
            raise _refusal(source, cell)
        if has_rows:
            swallowing.append(cell)
        elif has_lines:
            n_paragraphs += 1
    # Among many texts of several lines, a few have as many commas as a row by chance.
    if len(swallowing) > n_paragraphs:
        raise _refusal(source, swallowing[0])
    return True


def _unusual_cells(text: str, separator: str) -> Iterator[re.Match[str]]:
    """The cells that open with a quote, and do not end with one on the same line."""
    ends = rf"{re.escape(separator)}\r\n"
    without_quotes = rf'[^"]*[{ends}]'
    enclosed = rf' *"[^"\r\n]*(?:""[^"\r\n]*)*" *(?:[{ends}]|\Z)'
    rest = rf"[^{ends}]*(?:[{ends}]|\Z)"
    usual = re.compile(rf'(?:{enclosed}|{without_quotes}|(?! *"){rest}){{1,1000}}')
    rest_of_cell = re.compile(rest)
    position = 0
    while position < len(text):
        if passed := usual.match(text, position):
            position = passed.end()
        elif cell := _QUOTED.match(text, position):
            yield cell
            tail = rest_of_cell.match(text, cell.end())
            position = tail.end() if tail else len(text)


def _holds_rows(cell: re.Match[str], separator: str) -> bool:
    """Whether the lines that a quoted cell touches are each as wide as the row that has it."""
    text = cell.string
    start = cell.start()
    while start and text[start - 1] not in "\r\n":
        start -= 1
    end = line_end.start() if (line_end := _LINE_END.search(text, cell.end())) else len(text)
    counts = [line.count(separator) for line in _LINE_END.split(text[start:end]) if line]
    usual, n_usual = Counter(counts).most_common(1)[0]
    outside = sum(counts) - cell["content"].count(separator)
    # As in 7,"High Street⏎Ely, England", where no program would have put the space.
    is_address = counts == [1, 1] and f"{separator} " in cell["content"]
    return usual >= max(outside, 1) and n_usual > 2 / 3 * len(counts) and not is_address


def _refusal(source: str, cell: re.Match[str]) -> ValueError:
    first, last = (len(_LINE_END.findall(cell.string, 0, at)) + 1 for at in cell.span())
    return ValueError(
        f"{source}, line {first}: a quote opens here, and makes one cell of all up to line {last}; "
        f"{QUOTES_ADVICE}, or quotes=True (--quotes) if that is meant"
    )
