"""The further ways to compare columns, among which evolution chooses."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from simlearn.cases.inference import SHORT_VECTOR
from simlearn.cases.kinds import Attribute, Symbol, Text, Vector
from simlearn.cases.kinds.text import counts_for, joined
from simlearn.cases.kinds.tokens import TokenCounts, TokenKind, tokens_of
from simlearn.cases.kinds.vocabulary import distinct_texts
from simlearn.cases.schema import Schema
from simlearn.cases.texts import is_open_category, is_short, sample_of

_OFTEN = 0.1  # the share of texts that must have a kind of token
_SEVERAL = 1.5  # words in a text, on average
_LABELS = {
    "cosine": "{}",
    "query_share": "query's {} found",
    "case_share": "case's {} found",
    "rarest": "rarest shared {singular}",
    "edit": "edit distance",
    "jaro_winkler": "Jaro-Winkler",
}


def other_comparisons(
    schema: Schema, cases: pd.DataFrame, queries: pd.DataFrame | None = None
) -> list[Attribute]:
    """The attributes worth trying beside the schema's own, each with a name of its own.

    They are for each column of text, for all of those joined, and for short vectors. Encode them
    with `encode_each`, which finds a column's tokens once for all that use them.
    """
    queries = cases[:0] if queries is None or queries is cases else queries
    own = [a for a in schema.attributes if a.name == a.column]
    found: list[Attribute] = []
    lengths = {}
    for attribute in own:
        column = attribute.column
        asked = queries[column] if column in queries.columns else cases[column][:0]
        if isinstance(attribute, Vector) and 1 < attribute.size <= SHORT_VECTOR:
            found.append(_other_distance(attribute, cases[column]))
        elif isinstance(attribute, Text) or (
            isinstance(attribute, Symbol) and is_open_category(cases[column], asked)
        ):
            texts = _texts(cases, queries, (column,))
            if len(texts) and column in (queries if len(queries) else cases).columns:
                lengths[column] = sample_of(texts).str.len().mean()
                found += _text_comparisons(str(column), texts, reads=column)
    if len(lengths) > 1:
        columns = tuple(lengths)
        longest = max(columns, key=lengths.__getitem__)
        texts = _texts(cases, queries, columns)
        found += _text_comparisons("all text", texts, reads=longest, joins=columns)
    taken = {*map(str, schema.names), *map(str, cases.columns)}
    present = {_way(attribute) for attribute in schema.attributes}
    new = {a.name: a for a in found if a.name not in taken and _way(a) not in present}
    return list(new.values())


def _way(attribute: Attribute) -> tuple[Any, ...]:
    settings = (getattr(attribute, key, None) for key in ("metric", "tokens", "distance"))
    return attribute.kind, attribute.case_columns, *settings


def _other_distance(vector: Vector, values: pd.Series) -> Vector:
    distance = "euclidean" if vector.distance == "cosine" else "cosine"
    name = f"{vector.column} ({'distance' if distance == 'euclidean' else 'angle'})"
    return Vector.from_column(name, values, reads=vector.column, distance=distance)


def _texts(cases: pd.DataFrame, queries: pd.DataFrame, columns: tuple[str | int, ...]) -> pd.Series:
    """The distinct texts of both tables."""
    texts = (t for table in (cases, queries) for t in distinct_texts(joined(table, columns))[1])
    return pd.Series([text for text in dict.fromkeys(texts) if text.strip()], dtype=object)


def _text_comparisons(subject: str, texts: pd.Series, **source: Any) -> Iterator[Text]:
    counts: dict[tuple[TokenKind | None, bool], TokenCounts] = {}
    for metric, tokens in _suitable(sample_of(texts)):
        sort = tokens, metric == "rarest"
        if tokens and sort not in counts:
            counts[sort] = counts_for(metric, texts.tolist(), tokens)
        label = _LABELS[metric].format(tokens, singular=str(tokens).removesuffix("s"))
        yield Text(
            name=f"{subject} ({label})",
            points=(0, 1),
            metric=metric,
            tokens=tokens,
            counts=counts.get(sort),
            **source,
        )


def _suitable(sample: pd.Series) -> list[tuple[Any, TokenKind | None]]:
    """The metrics and tokens that can say something of texts like these."""
    texts = sample.tolist()
    shares = ("query_share", "case_share")
    ways: list[tuple[Any, TokenKind | None]] = [("cosine", "trigrams")]
    ways += [(share, "trigrams") for share in shares]
    several_words = tokens_of(texts, "words").sizes.mean() >= _SEVERAL
    if several_words:
        ways += [("cosine", "words"), *((share, "words") for share in shares)]
        ways.append(("rarest", "phrases"))
    if is_short(sample):
        ways += [("edit", None), ("jaro_winkler", None)]
    if (tokens_of(texts, "digits").sizes > 0).mean() >= _OFTEN:
        ways.append(("cosine", "digits"))
        ways += [("cosine", "codes")] if is_short(sample) else [(s, "codes") for s in shares]
        ways += [("rarest", "codes")] * bool(several_words)
    return ways
