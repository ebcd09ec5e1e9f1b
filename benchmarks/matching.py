"""Matching records: the F1 score beside LightGBM, and the search of two large tables.

    python benchmarks/matching.py quality FOLDER [--split valid] [--seeds 3]
    python benchmarks/matching.py search [--records 100000] [--table products]

FOLDER has a folder for each data set, with `queries`, `cases` and `pairs` (query, case, match,
split) as .csv.gz. Both methods learn from the pairs before the split that they are judged on.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from threadpoolctl import threadpool_limits

from simlearn import Feedback, Knowledge, MeasureLearner
from simlearn.cases.comparisons import other_comparisons
from simlearn.cases.kinds import Curve, Number
from simlearn.cases.schema import Schema

SETS = ("amazon_google", "walmart_amazon", "dblp_acm")
SPLITS = ("train", "valid", "test")
MARKED_QUERIES, NEAR_MISSES = 1500, 4
SAMPLED_QUERIES, CHECKED_QUERIES = 1000, 20


def timed(work, *arguments, **options):
    """What it returns, and its CPU seconds."""
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def simlearn_decisions(queries, cases, training, test, seed):
    learner = MeasureLearner(random_state=seed, n_jobs=1)
    measure = learner.fit(cases, Feedback.from_matches(training), queries).measure_
    return measure.match(queries, cases, test)["match"]


def comparisons(queries, cases, pairs):
    """Every comparison that evolution is offered, with NaN where either side lacks the value."""
    own = Schema.infer(cases, Knowledge(), queries)
    schema = Schema([*own.attributes, *other_comparisons(own, cases, queries)])
    query_rows = queries.index.get_indexer(pairs["query"])
    case_rows = cases.index.get_indexer(pairs["case"])
    encoded = schema.encode_queries(queries), schema.encode_cases(cases)
    found = []
    for attribute, asked, offered in zip(schema.attributes, *encoded, strict=True):
        query, case = asked[query_rows], offered[case_rows]
        is_curve = isinstance(attribute, Curve)
        values = [attribute.positions(query, case) if is_curve else query.values != case.values]
        if isinstance(attribute, Number):
            values.append(np.log1p(case.values) - np.log1p(query.values))
        found += [np.where(query.missing | case.missing, np.nan, one) for one in values]
    return np.column_stack(found)


def lightgbm_decisions(queries, cases, training, test, seed):
    """Its threshold is the best for out-of-fold probabilities."""
    inputs = comparisons(queries, cases, pd.concat([training, test]))
    known, marks = inputs[: len(training)], training["match"]
    model = LGBMClassifier(
        n_estimators=300,
        learning_rate=0.04,
        num_leaves=15,
        colsample_bytree=0.5,
        random_state=seed,
        n_jobs=1,
        verbose=-1,
    )
    folds = StratifiedKFold(4, shuffle=True, random_state=seed)
    held_back = cross_val_predict(model, known, marks, cv=folds, method="predict_proba")[:, 1]
    precision, recall, thresholds = precision_recall_curve(marks, held_back)
    threshold = thresholds[np.argmax(precision * recall / (precision + recall + 1e-12))]
    return model.fit(known, marks).predict_proba(inputs[len(training) :])[:, 1] >= threshold


def quality(folder, split, seeds, sets):
    rows = []
    for name in sets:
        queries = pd.read_csv(folder / name / "queries.csv.gz", index_col=0)
        cases = pd.read_csv(folder / name / "cases.csv.gz", index_col=0)
        pairs = pd.read_csv(folder / name / "pairs.csv.gz")
        training = pairs[pairs["split"].isin(SPLITS[: SPLITS.index(split)])]
        test = pairs[pairs["split"] == split]
        for method in (simlearn_decisions, lightgbm_decisions):
            for seed in range(seeds):
                taken, seconds = timed(method, queries, cases, training, test, seed)
                score = 100 * f1_score(test["match"], taken)
                rows.append((method.__name__.removesuffix("_decisions"), name, score, seconds))
    table = pd.DataFrame(rows, columns=["method", "set", "F1", "CPU seconds"])
    by_set = table.groupby(["method", "set"], sort=False).agg(["mean", "min", "max"])
    print(by_set.round(1), table.groupby("method")["F1"].mean().round(1), sep="\n\n")


def invented_words(n, rng):
    syllables = [c + v for c in [*"bcdfghjklmnprstvwz", "ch", "st", "tr"] for v in "aeiou"]
    endings = ["", "", "n", "r", "s", "t", "l", "ng"]
    words = ["".join(rng.choice(syllables, rng.integers(2, 4))) for _ in range(n)]
    return np.char.add(words, rng.choice(endings, n)).astype(object)


def zipf(words, n, rng, flatness=10):
    chances = 1 / (flatness + np.arange(len(words)))
    return rng.choice(words, n, p=chances / chances.sum())


def products(n, rng):
    """Families of five products, which differ in a word, the model and the price."""
    words, family = invented_words(20_000, rng), np.arange(n) // 5
    brand = zipf(invented_words(2000, rng), n, rng)[family]
    title = brand
    for _ in range(6):
        title = title + " " + zipf(words, n, rng)[family]
    series = np.array([word[:2] for word in rng.choice(words, n)], object)[family]
    return pd.DataFrame(
        {
            "title": title + " " + zipf(words[:300], n, rng),
            "brand": brand,
            "model": series + "-" + rng.integers(100, 9999, n).astype(str).astype(object),
            "price": np.exp(rng.normal(4, 1, n)[family] + rng.normal(0, 0.3, n)).round(2),
        }
    )


def people(n, rng):
    """Households of five, who share a surname and an address."""
    family = np.arange(n) // 5
    number = rng.integers(1, 200, n).astype(str).astype(object)
    return pd.DataFrame(
        {
            "first name": zipf(invented_words(3000, rng), n, rng),
            "surname": zipf(invented_words(30_000, rng), n, rng, flatness=100)[family],
            "address": (number + " " + zipf(invented_words(10_000, rng), n, rng) + " road")[family],
            "born": rng.integers(1930, 2020, n).astype(float),
        }
    )


def retyped(table, rng):
    """As another source has it: with slips, lost words, other numbers and gaps."""

    def text(value):
        if rng.random() < 0.3:
            at = rng.integers(len(value))
            value = value[:at] + rng.choice(["", "e", "x"]) + value[at + 1 :]
        words = value.split()
        return " ".join(word for word in words if len(words) < 4 or rng.random() > 0.15)

    copy = table.copy()
    for name, values in table.items():
        if values.dtype.kind == "f":
            spread = 0.1 * values if name == "price" else 1.0 * (rng.random(len(values)) < 0.1)
            copy[name] = (values + spread * rng.standard_normal(len(values))).round(2)
        else:
            copy[name] = values.map(text)
        copy[name] = copy[name].mask(rng.random(len(copy)) < 0.03)
    return copy


def sparse_product(queries, cases):
    """CPU seconds for the cosine of TF-IDF trigrams alone, from a sample of the queries."""
    texts = [table.astype(str).fillna("").agg(" ".join, axis=1) for table in (queries, cases)]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32)
    offered, preparing = timed(lambda: vectorizer.fit_transform(texts[1]).T.tocsr())
    some = texts[0][:SAMPLED_QUERIES]

    def score():
        asked = vectorizer.transform(some)
        blocks = (asked[start : start + 100] @ offered for start in range(0, len(some), 100))
        return sum(np.count_nonzero(block.data >= 0.7) for block in blocks)

    return preparing + timed(score)[1] * len(queries) / len(some)


def marks_for(pairs):
    return Feedback.from_matches(pairs.assign(match=pairs["query"] == pairs["case"]))


def invented(kind, n):
    """Query i is case i, retyped. The marked pairs are its family and some strangers."""
    rng = np.random.default_rng(0)
    cases = {"products": products, "people": people}[kind](n, rng)
    queries = retyped(cases, rng)
    marked = rng.choice(n, MARKED_QUERIES, replace=False)[:, None]
    family = marked // 5 * 5 + np.arange(1 + NEAR_MISSES)
    others = np.hstack([family, rng.integers(n, size=family.shape)])
    pairs = pd.DataFrame({"query": marked.repeat(others.shape[1]), "case": others.ravel()})
    return cases, marks_for(pairs), queries


def search(kind, n):
    cases, feedback, queries = invented(kind, n)
    learner, fitting = timed(MeasureLearner(random_state=0, n_jobs=1).fit, cases, feedback, queries)
    measure = learner.measure_
    print(f"The fit took {fitting:.0f} CPU seconds, and chose {measure.schema.names}", flush=True)
    found, searching = timed(measure.match, queries, cases, n_jobs=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    right = (found["query"] == found["case"]).sum()
    print(
        f"{n:,} × {n:,} records: {searching:.0f} CPU seconds; the process peaked at {peak:.2f} GiB"
    )
    print(f"{len(found):,} matches; precision {right / len(found):.3f}, recall {right / n:.3f}")
    print(f"Their mean probability is {found['probability'].mean():.3f}")
    every = pd.MultiIndex.from_product([range(CHECKED_QUERIES), range(n)], names=["query", "case"])
    scored = measure.match(queries[:CHECKED_QUERIES], cases, every.to_frame(index=False))
    checked = scored[scored["match"]], found[found["query"] < CHECKED_QUERIES]
    expected, got = (set(zip(one["query"], one["case"], strict=True)) for one in checked)
    print(f"For {CHECKED_QUERIES} queries, the same as scoring every pair: {expected == got}")
    print(f"One cosine by sparse matrix product: {sparse_product(queries, cases):.0f} CPU seconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["quality", "search"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--split", choices=SPLITS[1:], default="test")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--table", choices=["products", "people"], default="products")
    options = parser.parse_args()
    with threadpool_limits(1):
        if options.what == "search":
            search(options.table, options.records)
        elif options.folder is None:
            parser.error("quality needs the FOLDER of the data sets")
        else:
            quality(options.folder, options.split, options.seeds, options.sets)
