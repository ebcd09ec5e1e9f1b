"""Comparisons of text, against scikit-learn and plain references, and finding text columns."""

import re
import uuid
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from simlearn import Feedback, Knowledge, Measure, MeasureLearner
from simlearn.cases.comparisons import other_comparisons
from simlearn.cases.kinds import Text, tokens
from simlearn.cases.schema import Schema

WORDS = ["acme", "drill", "saw", "blue", "large", "kit", "steel", "18v", "x-200", "hp11", "2.5"]


def words(text):
    return re.findall("[a-z0-9]+", text)


def trigrams(text):
    padded = f" {' '.join(words(text))} "
    return [padded[start : start + 3] for start in range(len(padded) - 2)]


TOKENS = {
    "words": words,
    "trigrams": trigrams,
    "digits": re.compile("[0-9]+").findall,
    "codes": lambda text: ["".join(words(w)) for w in text.split() if re.search("[0-9]", w)],
}


def titles(n, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, rng.integers(4, 9))) for _ in range(n)]


def names(n, seed=0):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list("abcdehijklmnorstu"), 6)) for _ in range(n)]


def measure_of(values, **options):
    cases = pd.DataFrame({"t": values})
    return Measure.default(cases, {"attributes": {"t": options}}), cases


@pytest.mark.parametrize("kind", TOKENS)
def test_weighted_overlaps_equal_those_of_scikit_learn(kind):
    texts = list(dict.fromkeys(titles(40)))
    vectorizer = TfidfVectorizer(analyzer=TOKENS[kind], binary=True, norm=None)
    weights = vectorizer.fit_transform(texts).toarray()
    lengths = np.linalg.norm(weights, axis=1).clip(1e-9)
    found = weights @ (weights > 0).T / weights.sum(axis=1, keepdims=True).clip(1e-9)
    cosine = weights @ weights.T / np.outer(lengths, lengths)
    for metric, expected in {"cosine": cosine, "query_share": found, "case_share": found.T}.items():
        measure, cases = measure_of(texts, metric=metric, tokens=kind)
        expected = np.where(weights.any(axis=1)[:, None], expected, 1)  # nothing was asked
        np.testing.assert_allclose(measure.similarity(cases, cases), expected, atol=1e-3)


def test_the_rarest_shared_phrase_counts_by_how_many_texts_have_it():
    texts = list(dict.fromkeys(titles(40)))
    sets = [{*words(t), *map("".join, pairwise(words(t)))} for t in texts]
    counts = Counter(phrase for phrases in sets for phrase in phrases)
    fewest = [[min(map(counts.get, a & b), default=len(texts)) for b in sets] for a in sets]
    expected = 1 - np.log((1 + np.maximum(fewest, 2)) / 3) / np.log((1 + len(texts)) / 3)
    np.fill_diagonal(expected, 1)
    measure, cases = measure_of(texts, metric="rarest")
    np.testing.assert_allclose(measure.similarity(cases, cases), expected, atol=2e-3)
    assert measure.local("t")("print shop", "printshop 20") == 1


def test_a_token_that_is_left_out_of_the_counts_is_never_rarer_than_it_is(monkeypatch):
    monkeypatch.setattr(tokens, "_MOST_COUNTED", 2)
    counts = tokens.TokenCounts.of(["a b c d", "a b c", "a b c", "a b", "a"], "words")
    assert (counts.tokens, counts.others) == ({4: "b", 5: "a"}, 3)


def test_spelling_has_its_textbook_values():
    edit = measure_of(["x"], metric="edit")[0].local("t")
    jaro_winkler = measure_of(["x"], metric="jaro_winkler")[0].local("t")
    assert edit("Kitten", "sitting") == pytest.approx(4 / 7)
    assert edit("José  O'Neil", "jose o neil") == 1
    assert jaro_winkler("MARTHA", "marhta") == pytest.approx(0.9611, abs=1e-4)
    assert np.isnan(edit("--", "a"))


def test_words_of_other_scripts_stay_whole():
    local = measure_of(["x"], tokens="words")[0].local("t")
    assert local("हिन्दी भाषा", "भाषा") == pytest.approx(0.5**0.5)


def with_every_comparison(cases, queries=None):
    own = Schema.infer(cases, Knowledge(), queries)
    schema = Schema([*own.attributes, *other_comparisons(own, cases, queries)])
    return Measure(schema, schema.default_genes())


SHOP = pd.DataFrame({"title": titles(30), "maker": names(30), "size": np.arange(30.0)})
EVERY = with_every_comparison(SHOP)
CELLS = st.none() | st.text(max_size=12) | st.sampled_from(SHOP["title"].tolist())


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(CELLS, CELLS, st.just(1.0)), min_size=1, max_size=5))
def test_pairs_and_matrices_agree_and_equal_records_score_one(rows):
    table = pd.DataFrame(rows, columns=SHOP.columns)
    scores = EVERY.similarity(table, table)
    query, case = np.divmod(np.arange(len(table) ** 2), len(table))
    paired = EVERY.contributions(table.iloc[query], table.iloc[case]).sum(axis=1)
    np.testing.assert_allclose(scores.ravel(), paired, atol=1e-12)
    np.testing.assert_allclose(scores.diagonal(), 1)


def test_comparisons_are_saved_and_share_their_tokens(tmp_path):
    EVERY.save(tmp_path / "m.json")
    loaded = Measure.load(tmp_path / "m.json")
    assert loaded == EVERY
    queries = pd.DataFrame({"title": titles(5, seed=1)})
    assert (loaded.similarity(queries, SHOP) == EVERY.similarity(queries, SHOP)).all()
    encoded = dict(zip(loaded.schema.names, loaded.schema.encode_cases(SHOP), strict=True))
    assert encoded["title (words)"] is encoded["title (case's words found)"]
    assert "title (trigrams)" not in encoded  # which is the column's own comparison
    assert list(loaded.weights.index) == list(SHOP.columns)


def test_joined_text_finds_a_word_in_another_column():
    queries = pd.DataFrame({"title": [f"{SHOP['maker'][3]} {SHOP['title'][3]}"]})
    a = EVERY.schema.position("all text (words)")
    asked = EVERY.schema.encode_queries(queries)[a]
    offered = EVERY.schema.encode_cases(SHOP)[a]
    assert EVERY.schema.attributes[a].positions(asked, offered[[3]]) == 0


def test_a_column_that_is_switched_off_does_not_count_through_joined_text():
    query, off = SHOP.iloc[3], {"maker": 0}
    others = SHOP.assign(maker=SHOP["maker"].to_numpy()[::-1])
    assert (EVERY.similarity(query, SHOP) != EVERY.similarity(query, others)).any()
    scores = [EVERY.similarity(query, cases, weights=off) for cases in (SHOP, others)]
    np.testing.assert_array_equal(*scores)


def test_names_are_found_without_knowledge():
    cases = pd.DataFrame({"who": ["john", *names(20)]})
    measure = Measure.default(cases)
    assert measure.retrieve({"who": "jhon"}, cases, k=1)["case"].tolist() == [0]
    assert measure.local("who")("jhon", "john") > 0.9


RNG = np.random.default_rng(0)
COLUMNS = {
    "titles": ("text", titles(50)),
    "models": ("text", [f"{n[:2]}-{RNG.integers(9999)}" for n in names(50)]),
    "phones": ("text", [f"555-{RNG.integers(10**7):07}" for _ in range(50)]),
    "streets": ("text", [f"{number} {n} street" for number, n in enumerate(names(50))]),
    "name": ("text", ["Ann Lee", "Bob Ray", "Cy Young"]),
    "makes": ("symbol", RNG.choice(names(25), 100)),
    "countries": ("symbol", RNG.choice(names(150), 2000)),
    "declared": ("symbol", pd.Categorical(names(50))),
    "serial": ("symbol", [f"trip {number:04}" for number in RNG.permutation(500)[:50]]),
    "numbered": ("symbol", [f"{number}_{n}" for number, n in enumerate(names(50))]),
    "digests": ("symbol", [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(50)]),
    "order_id": ("symbol", names(50)),
}


@pytest.mark.parametrize("column", COLUMNS)
def test_text_is_told_from_categories_and_identifiers(column):
    kind, values = COLUMNS[column]
    cases = pd.DataFrame({column: values})
    measure = Measure.default(cases)
    assert measure.kinds == {column: kind}
    assert bool(other_comparisons(measure.schema, cases)) == (kind == "text")


def test_knowledge_of_single_values_keeps_a_table():
    cases = pd.DataFrame({"who": names(20)})
    closer = dict(zip(("query", "case", "than"), cases["who"], strict=False))
    measure = Measure.default(cases, {"attributes": {"who": {"closer": [closer]}}})
    assert measure.kinds == {"who": "symbol"}


def test_misspelled_names_gain_the_weight_and_identifiers_none():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"who": names(40), "ref": [f"c{n}" for n in range(40)]})
    cases["age"] = rng.integers(20, 60, 40)
    queries = pd.DataFrame({"who": cases["who"].str[1:], "age": rng.integers(20, 60, 40)})
    rankings = {query: [query, (query + 1) % 40] for query in range(40)}
    learner = MeasureLearner(generations=10, n_jobs=1, random_state=0)
    weights = learner.fit(cases, Feedback.from_rankings(rankings), queries).measure_.weights
    assert weights["who"] > 0.7
    assert weights.get("ref", 0) == 0


def test_rankings_find_the_comparison_that_their_teacher_uses(monkeypatch):
    pool = names(14)
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"title": [" ".join(rng.choice(pool, 2 + n % 9)) for n in range(60)]})
    queries = pd.DataFrame({"title": [" ".join(rng.choice(pool, 3, False)) for _ in range(40)]})

    def teacher(query, shown):
        return [len({*query["title"].split()} & {*title.split()}) for title in shown["title"]]

    encoded, encode = Counter(), Text.encode

    def counting(text, values):
        encoded[text.tokens, len(values)] += 1
        return encode(text, values)

    monkeypatch.setattr(Text, "encode", counting)
    feedback = Feedback.from_teacher(teacher, queries, cases, random_state=0)
    measure = MeasureLearner(n_jobs=1, random_state=0).fit(cases, feedback, queries).measure_
    assert measure.schema.attributes[measure.genes[: len(measure.schema)].argmax()].metric == (
        "query_share"
    )
    assert encoded["phrases", 60] == 1
    assert encoded["words", 60] <= 3  # for all three that use words, and to judge the result


def test_options_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="takes no `tokens`"):
        measure_of(["a"], metric="edit", tokens="words")
