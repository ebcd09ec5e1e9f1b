"""The entries of `everything.py`. Each prepares its input, and returns the call to time."""

import json
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from teachers import mixed_table, synthetic
from timing import seconds

import simlearn
from simlearn import Feedback, Measure, MeasureLearner

ENTRIES = {}
SEED = 301  # no setting was chosen on these inputs
QUERIES = "--queries queries.csv"
LESSON = f"cases.csv --feedback feedback.csv {QUERIES}"
COMMANDS = {
    "--help": "--help",
    "learn, first run": "learn --domain pc --out out.json",
    "learn --domain pc": "learn --domain pc --out out.json",
    "learn, 250 rankings": f"learn {LESSON} --out out.json",
    "learn --target, 1,000 rows": "learn labelled.csv --target y --out model.json",
    "predict, 1,000 rows": "predict model.json labelled.csv",
    "retrieve, 1,000 queries in 1,000 cases": f"retrieve measure.json cases.csv {QUERIES}",
    "retrieve, 1,000 queries in 1,000,000 cases": f"retrieve measure.json big.csv {QUERIES}",
    "evaluate": f"evaluate measure.json {LESSON}",
    "report": f"report measure.json {LESSON} --out r.html",
    "export a workbook": "export measure.json --out measure.xlsx",
    "complete": "complete graph.tsv --head student_3 --relation lives_in",
}


def entry(name, prepare, *arguments, **options):
    ENTRIES[name] = partial(prepare, *arguments, **options)


def table(n, **shape):
    return mixed_table(n, np.random.default_rng(SEED), **shape)


def lesson(n=250, length=10, **shape):
    problem = synthetic(SEED, **shape)
    return problem.cases, problem.training(n, np.random.default_rng(0), length), problem.queries


def learned(**shape):
    return MeasureLearner(random_state=0, n_jobs=1, generations=20).fit(*lesson(50, **shape))


def fit(inputs, **settings):
    inputs = inputs()
    return lambda: MeasureLearner(random_state=0, n_jobs=1, **settings).fit(*inputs)


def million_lesson():
    _, feedback, queries = lesson()
    return table(1_000_000), feedback, queries


def labelled(n, **shape):
    X = table(n, **shape)
    return X, np.sin(X["x0"] / 15) + (X["x1"] / 25) * (X["s0"] == "v1") + np.log(X["x2"])


def fit_labels(n, classes, **shape):
    X, y = labelled(n, **shape)
    model = simlearn.CaseClassifier if classes else simlearn.CaseRegressor
    y = pd.qcut(y, 3, labels=False) if classes else y
    return lambda: model(random_state=0, n_jobs=1).fit(X, y)


def use_labels(method, n):
    model = fit_labels(10_000, True)()
    return partial(getattr(model, method), table(n))


def kind_column(kind, n):
    rng = np.random.default_rng(SEED)
    codes = rng.integers(64, size=n)
    tree = {f"g{i}": [f"v{j}" for j in range(8 * i, 8 * i + 8)] for i in range(8)}
    symbols = np.char.add("v", codes.astype(str))
    words = np.array(["".join(rng.choice(list("aeiklmnorst"), 6)) for _ in range(300)])
    return {
        "log number": lambda: (rng.lognormal(size=n), {"scale": "log"}),
        "ordinal": lambda: (pd.Categorical(codes, ordered=True), {}),
        "cyclic": lambda: (rng.uniform(0, 360, n), {"period": 360}),
        "date": lambda: (pd.to_datetime(rng.integers(10**9, size=n), unit="s"), {}),
        "taxonomy": lambda: (symbols, {"tree": tree}),
        "set": lambda: ([set(row) for row in rng.choice(words[:30], (n, 4)).tolist()], {}),
        "text": lambda: ([" ".join(row) for row in rng.choice(words, (n, 3))], {"kind": "text"}),
        "vector of 64": lambda: (list(rng.normal(size=(n, 64))), {}),
        "symbol of 5,000 values": lambda: (rng.integers(5000, size=n).astype(str), {}),
    }[kind]()


def with_kind(kind, learning):
    values, options = kind_column(kind, 20_000)
    cases, knowledge = table(20_000).assign(extra=values), {"attributes": {"extra": options}}
    if learning:
        feedback = lesson()[1]
        return fit(lambda: (cases, feedback), knowledge=knowledge)
    return partial(Measure.default(cases, knowledge).retrieve, cases[:1000], cases, n_jobs=1)


def retrieve(n_queries, n_cases, **shape):
    measure, cases = learned(**shape).measure_, table(n_cases + n_queries, **shape)
    return partial(measure.retrieve, cases[n_cases:], cases[:n_cases], n_jobs=1)


def use_index(action, n):
    measure, cases = learned().measure_, table(n + 10)
    if action == "build":
        return partial(measure.index, cases)
    index, row = measure.index(cases[:n]), cases[n : n + 1]
    if action == "add":
        return lambda: index.add(row).remove(row.index)
    return partial(index.retrieve, row)


def use_measure(action, **shape):
    learner, (cases, feedback, queries) = learned(**shape), lesson(50, **shape)
    measure = learner.measure_
    return {
        "similarity": partial(measure.similarity, queries, cases, n_jobs=1),
        "explain": partial(measure.explain, queries.iloc[0], cases.iloc[0]),
        "save": lambda: (measure.save("m.json"), Measure.load("m.json")),
        "plot": lambda: measure.plot().savefig("m.png"),
        "suggest": partial(learner.suggest, queries, cases, 10),
        "report": partial(simlearn.write_report, learner, "r.html", cases, feedback, queries),
        "mycbr": lambda: (measure.to_mycbr("m.prj", cases), Measure.from_mycbr("m.prj")),
    }[action]


def read(suffix, n):
    simlearn.write_table(table(n), f"read.{suffix}")
    return partial(simlearn.read_cases, f"read.{suffix}")


def preferences(n):
    cases, feedback, queries = lesson(n, 2)
    rows = feedback.to_frame()
    frame = rows[::2][["query"]].assign(better=rows["case"][::2], worse=rows["case"].array[1::2])
    return cases, Feedback.from_preferences(frame), queries


def batch():
    study = {"domains": ["pc"], "filters": ["m", "me"], "sizes": [10, 50], "repeats": 2}
    return lambda: simlearn.run_batch(study, tempfile.mkdtemp(dir="."), n_jobs=1)


def graph(action):
    from simlearn.graphs import PathReasoner
    from simlearn_domains.graph import make_graph

    triples = make_graph(n_people=3000)
    learn = partial(PathReasoner(random_state=0, n_jobs=1).fit, triples)
    return learn if action == "fit" else partial(learn().complete, *triples.iloc[0, :2])


def images(tree):
    from PIL import Image

    from simlearn.vision import DeepFeatures, PrototypeTree

    rng, y = np.random.default_rng(SEED), np.arange(100) % 4
    pictures = [
        Image.fromarray(rng.integers(60 * c + 60, size=(300, 400, 3), dtype="u1")) for c in y
    ]
    model = PrototypeTree if tree else DeepFeatures
    return lambda: model("microsoft/resnet-18", cache=tempfile.mkdtemp(dir=".")).fit(pictures, y)


def squared_error(similarity, utility):
    return ((similarity - utility[:, None] / 10) ** 2).mean(axis=0)


def cap_weights(genes, layout):
    genes[layout.weights] = genes[layout.weights].clip(max=0.3)
    return genes


WIDE = {"n_numbers": 400, "symbol_counts": (5,) * 100}
EXPERT = {
    "attributes": {"x0": {"estimates": [{"difference": 20, "min": 0.1}], "weight": {"max": 0.5}}}
}
for suffix, n in (
    ("csv", 1000),
    ("csv", 10**6),
    ("parquet", 10**6),
    ("json", 10**5),
    ("xlsx", 10**4),
):
    entry(f"read {n:,} rows of {suffix}", read, suffix, n)
for n, length in ((10, 10), (250, 10), (1000, 20), (10_000, 20), (20, 1000)):
    entry(f"learn from {n:,} rankings of {length:,}", fit, partial(lesson, n, length))
entry("learn from 100,000 single preferences", fit, partial(preferences, 100_000))
entry("learn with 500 attributes", fit, partial(lesson, **WIDE))
entry("learn with 1,000,000 cases", fit, million_lesson)
FILTERS = {"none": None, "m": "m", "e": "e", "me": "me", "symmetry": ["m", simlearn.Symmetry()]}
for name, filters in (FILTERS | {"a user's own": ["m", cap_weights]}).items():
    entry(f"learn with filters: {name}", fit, lesson, filters=filters, knowledge=EXPERT)
for name, objective in {"top_k": "top_k", "ndcg": "ndcg", "a user's own": squared_error}.items():
    entry(f"learn with objective: {name}", fit, lesson, objective=objective)
entry("learn by selection alone", fit, lesson, refine=False)
entry("learn with a forest seed", fit, lesson, seeds=["forest"])
for kind in (
    "log number",
    "ordinal",
    "cyclic",
    "date",
    "taxonomy",
    "set",
    "text",
    "vector of 64",
    "symbol of 5,000 values",
):
    entry(f"learn with a kind: {kind}", with_kind, kind, True)
    entry(f"retrieve 1,000 in 20,000 with a kind: {kind}", with_kind, kind, False)
for n_queries, n in ((1, 1000), (1, 10**6), (2000, 10**4), (2000, 10**5), (2000, 10**6)):
    entry(f"retrieve {n_queries:,} in {n:,}", retrieve, n_queries, n)
entry("retrieve 1,000 in 20,000 with 500 attributes", retrieve, 1000, 20_000, **WIDE)
entry("index 1,000,000 cases", use_index, "build", 10**6)
entry("index of 1,000,000: one query", use_index, "query", 10**6)
entry("index of 1,000,000: add and remove a case", use_index, "add", 10**6)
USES = {
    "similarity": "similarity, 1,000 × 1,000",
    "explain": "explain",
    "save": "save and load",
    "plot": "plot",
    "suggest": "suggest 10 lists",
    "report": "report",
    "mycbr": "export to myCBR and import",
}
for action, name in USES.items():
    entry(name, use_measure, action)
    if action != "report":
        entry(f"{name}, 500 attributes", use_measure, action, **WIDE)
for n in (1000, 10_000, 100_000):
    entry(f"labels: classifier on {n:,} rows", fit_labels, n, True)
entry("labels: regressor on 10,000 rows", fit_labels, 10_000, False)
entry("labels: classifier on 1,000 rows of 500 attributes", fit_labels, 1000, True, **WIDE)
entry("labels: predict 1 row from 10,000", use_labels, "predict", 1)
entry("labels: predict 10,000 rows from 10,000", use_labels, "predict", 10_000)
entry("labels: explain 1 row", use_labels, "explain", 1)
entry("batch of 8 runs", batch)
entry("graph of 3,000 people: fit", graph, "fit")
entry("graph of 3,000 people: one query", graph, "complete")
entry("images: deep features of 100, ResNet-18", images, False)
entry("images: prototype tree on 100, ResNet-18", images, True)


def write_inputs():
    """The files that the commands read."""
    from simlearn_domains.graph import make_graph

    cases, feedback, queries = lesson()
    cases.to_csv("cases.csv", index_label="id")
    queries.to_csv("queries.csv", index_label="id")
    simlearn.write_table(table(10**6).rename_axis("id"), "big.csv")
    simlearn.write_feedback(feedback, "feedback.csv")
    learned().measure_.save("measure.json")
    X, y = labelled(1000)
    X.assign(y=y).to_csv("labelled.csv", index=False)
    simlearn.CaseRegressor(random_state=0).fit(X, y).save("model.json")
    make_graph().to_csv(Path("graph.tsv"), sep="\t", header=False, index=False)


def list_entries():
    """Print each entry's name, with the arguments of its process if it is a command."""
    imports = {
        f"import {n}": ["-c", f"from simlearn import {n}"] for n in ("Measure", "MeasureLearner")
    }
    commands = {f"command {k}": ["-m", "simlearn", *v.split()] for k, v in COMMANDS.items()}
    print(json.dumps(imports | commands | dict.fromkeys(ENTRIES)))


def time_entry(name):
    """Print the best time of a few calls. A quick one is repeated, so loading does not count."""
    warnings.simplefilter("ignore")
    call = ENTRIES[name]()
    first = seconds(call, 1)
    print(min(first, seconds(call, 1 if first > 0.5 else 5)) if first < 5 else first)
