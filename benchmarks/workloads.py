"""The entries of `everything.py`. Each prepares its input, and returns the call to time."""

import atexit
import json
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import clicks
import families
import judges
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
    "learn from clicks, 1,000": f"learn cases.csv --feedback clicks.csv {QUERIES} --out out.json",
    "learn --knowledge alone": "learn cases.csv --knowledge expert.toml --out out.json",
    "learn --target, 1,000 rows": "learn labelled.csv --target y --out model.json",
    "predict, 1,000 rows": "predict model.json labelled.csv",
    "retrieve, 1,000 queries in 1,000 cases": f"retrieve measure.json cases.csv {QUERIES}",
    "retrieve, 1,000 queries in 1,000,000 cases": f"retrieve measure.json big.csv {QUERIES}",
    "match, 100 in 20,000": "match match.json people.csv --queries few_retyped.csv",
    "match, 20,000 in 20,000": "match match.json people.csv --queries retyped.csv",
    "evaluate": f"evaluate measure.json {LESSON}",
    "report": f"report measure.json {LESSON} --out r.html",
    "export a workbook": "export measure.json --out measure.xlsx",
    "export a structured measure as SQL": "export structured.json --out measure.sql",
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
        "cyclic": lambda: (rng.uniform(0, 360, n), {"period": 360}),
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
    values = row.iloc[0].to_dict()
    if action == "put":
        return lambda: index.put(n, values).remove(n)
    return partial(index.nearest, values)


def structured_lesson(n):
    """From a teacher with ratios, and two of contexts, groups and merits."""
    problem, _ = families.teacher("several", SEED)
    return problem.cases, problem.training(n, np.random.default_rng(0)), problem.queries


def use_structure(action, n):
    measure = Measure.load("structured.json")
    cases, _, queries = structured_lesson(1)
    rng = np.random.default_rng(SEED)
    cases = pd.DataFrame({name: rng.choice(column, n) for name, column in cases.items()})
    if action == "nearest":
        return partial(measure.index(cases).nearest, queries.iloc[0].to_dict())
    return partial(measure.retrieve, queries, cases, n_jobs=1)


def stated(n, **shape):
    return partial(Measure.from_knowledge, "expert.toml", table(n, **shape))


def click_log(n):
    problem = synthetic(SEED)
    return clicks.click_log(problem, None, clicks.position_based, n, np.random.default_rng(0))


def click_lesson(n):
    cases, _, queries = lesson(1)
    return cases, Feedback.from_choices(click_log(n)), queries


def panel_lesson(n_judges, n_lists):
    problem = synthetic(SEED)
    rows = judges.panel(problem, n_judges, n_lists, 5, 0.3, np.random.default_rng(0))
    return problem.cases, Feedback.from_utilities(rows), problem.queries


def marked_people(n_queries):
    """20,000 people and their retyped copies, with 10 marked pairs for each of so many."""
    from matching import invented

    cases, feedback, queries = invented("people", 20_000)
    return cases, feedback.for_queries(feedback.queries[:n_queries]), queries


def match(n_queries):
    cases, _, queries = marked_people(1)
    return partial(Measure.load("match.json").match, queries[:n_queries], cases, n_jobs=1)


def served(measure, cases):
    """A client of a server with a new store. The server ends with this process."""
    import httpx

    options = f"--store {tempfile.mkdtemp(dir='.')}/s.db --measure {measure} --cases {cases}"
    command = [sys.executable, "-m", "simlearn", "serve", "--port", "0", *options.split()]
    server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    atexit.register(lambda: (server.terminate(), server.wait()))
    url = next(word for line in server.stderr for word in line.split() if "http://" in word)
    return httpx.Client(base_url=url, timeout=600, trust_env=False)


def start_service(cases):
    return lambda: served("measure.json", cases).get("health").raise_for_status()


def ask_service(method, route, measure, cases, queries):
    client = served(measure, cases)
    rows = pd.read_csv(queries, index_col="id", nrows=100).to_json(orient="records")
    bodies = [row if method == "PUT" else {"query": row} for row in json.loads(rows)]
    return lambda: [
        client.request(method, route.format(number), json=body).raise_for_status()
        for number, body in enumerate(bodies)
    ]


def use_measure(action):
    learner, (cases, feedback, queries) = learned(), lesson(50)
    measure = learner.measure_
    return {
        "similarity": partial(measure.similarity, queries, cases, n_jobs=1),
        "explain": partial(measure.explain, queries.iloc[0], cases.iloc[0]),
        "save": lambda: (measure.save("m.json"), Measure.load("m.json")),
        "describe": measure.describe,
        "to_sql": measure.to_sql,
        "plot": lambda: measure.plot().savefig("m.png"),
        "suggest": partial(learner.suggest, queries, cases, 10),
        "report": partial(simlearn.write_report, learner, "r.html", cases, feedback, queries),
        "mycbr": lambda: (measure.to_mycbr("m.prj", cases), Measure.from_mycbr("m.prj")),
    }[action]


def use_wide_measure(method):
    return getattr(stated(1000, **WIDE)(), method)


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


def graph():
    from simlearn.graphs import PathReasoner
    from simlearn_domains.graph import make_graph

    return partial(PathReasoner(random_state=0, n_jobs=1).fit, make_graph(n_people=3000))


def images():
    from PIL import Image

    from simlearn.vision import PrototypeTree

    rng, y = np.random.default_rng(SEED), np.arange(100) % 4
    pictures = [
        Image.fromarray(rng.integers(60 * c + 60, size=(300, 400, 3), dtype="u1")) for c in y
    ]
    model = partial(PrototypeTree, "microsoft/resnet-18")
    return lambda: model(cache=tempfile.mkdtemp(dir=".")).fit(pictures, y)


def squared_error(similarity, utility):
    return ((similarity - utility[:, None] / 10) ** 2).mean(axis=0)


def cap_weights(genes, layout):
    genes[layout.weights] = genes[layout.weights].clip(max=0.3)
    return genes


WIDE = {"n_numbers": 400, "symbol_counts": (5,) * 100}
OWN = ["m", "e", cap_weights]
EXPERT = {
    "attributes": {"x0": {"estimates": [{"difference": 20, "min": 0.1}], "weight": {"max": 0.5}}}
}
for suffix, n in (("csv", 10**6), ("parquet", 10**6), ("json", 10**5), ("xlsx", 10**4)):
    entry(f"read {n:,} rows of {suffix}", read, suffix, n)
for n, length in ((10, 10), (250, 10), (10_000, 20), (20, 1000)):
    entry(f"learn from {n:,} rankings of {length:,}", fit, partial(lesson, n, length))
entry("learn from 100,000 single preferences", fit, partial(preferences, 100_000))
entry("learn with 500 attributes", fit, partial(lesson, **WIDE))
entry("learn with 1,000,000 cases", fit, million_lesson)
entry("learn with knowledge and a user's filter", fit, lesson, filters=OWN, knowledge=EXPERT)
entry("learn with a user's objective", fit, lesson, objective=squared_error)
for n in (100, 1000):
    entry(f"learn a structured measure from {n:,} rankings", fit, partial(structured_lesson, n))
for n in (1000, 10_000):
    entry(f"learn from {n:,} clicks", fit, partial(click_lesson, n))
for n, n_lists in ((6, 150), (600, 1800)):
    entry(f"learn from {n} judges, {n_lists:,} lists", fit, partial(panel_lesson, n, n_lists))
for n in (50, 1500):
    entry(f"learn to match from {10 * n:,} pairs", fit, partial(marked_people, n))
for n in (1, 20_000):
    entry(f"match {n:,} in 20,000", match, n)
entry("from_knowledge, 1,000 cases of 500 attributes", stated, 1000, **WIDE)
entry("from_knowledge, 1,000,000 cases", stated, 10**6)
for kind in ("set", "text", "symbol of 5,000 values"):
    entry(f"learn with a kind: {kind}", with_kind, kind, True)
for kind in ("cyclic", "taxonomy", "set", "text", "vector of 64", "symbol of 5,000 values"):
    entry(f"retrieve 1,000 in 20,000 with a kind: {kind}", with_kind, kind, False)
for n_queries, n in ((1, 1000), (1, 10**6), (2000, 10**4), (2000, 10**6)):
    entry(f"retrieve {n_queries:,} in {n:,}", retrieve, n_queries, n)
entry("retrieve 1,000 in 20,000 with 500 attributes", retrieve, 1000, 20_000, **WIDE)
for n in (1000, 10**6):
    entry(f"retrieve {families.N_QUERIES:,} in {n:,}, structured", use_structure, "retrieve", n)
    entry(f"index of {n:,}: nearest", use_index, "nearest", n)
entry("index of 1,000,000: nearest, structured", use_structure, "nearest", 10**6)
entry("index 1,000,000 cases", use_index, "build", 10**6)
entry("index of 1,000,000: add and remove a case", use_index, "add", 10**6)
entry("index of 1,000,000: put and remove a case", use_index, "put", 10**6)
USES = {
    "similarity": "similarity, 1,000 × 1,000",
    "explain": "explain",
    "save": "save and load",
    "describe": "describe",
    "to_sql": "to_sql",
    "plot": "plot",
    "suggest": "suggest 10 lists",
    "report": "report",
    "mycbr": "export to myCBR and import",
}
for action, name in USES.items():
    entry(name, use_measure, action)
for method in ("describe", "to_sql"):
    entry(f"{method}, 500 attributes", use_wide_measure, method)
for n, cases in ((1000, "cases.csv"), (100_000, "many.csv")):
    entry(f"service: first start with {n:,} cases", start_service, cases)
SHOP = "measure.json", "many.csv", "queries.csv"
PEOPLE = "match.json", "people.csv", "retyped.csv"
entry("service of 100,000: 100 queries in turn", ask_service, "POST", "retrieve", *SHOP)
entry("service of 100,000: 100 writes in turn", ask_service, "PUT", "cases/{}", *SHOP)
entry("service of 20,000: 100 matches in turn", ask_service, "POST", "match", *PEOPLE)
for n in (1000, 100_000):
    entry(f"labels: classifier on {n:,} rows", fit_labels, n, True)
entry("labels: regressor on 10,000 rows", fit_labels, 10_000, False)
entry("labels: classifier on 1,000 rows of 500 attributes", fit_labels, 1000, True, **WIDE)
entry("labels: predict 1 row from 10,000", use_labels, "predict", 1)
entry("labels: predict 10,000 rows from 10,000", use_labels, "predict", 10_000)
entry("batch of 8 runs", batch)
entry("graph of 3,000 people: fit", graph)
entry("images: prototype tree on 100, ResNet-18", images)


def write_inputs():
    """The files that the commands read."""
    import tomli_w

    from simlearn_domains.graph import make_graph

    cases, feedback, queries = lesson()
    cases.to_csv("cases.csv", index_label="id")
    queries.to_csv("queries.csv", index_label="id")
    simlearn.write_table(table(10**6).rename_axis("id"), "big.csv")
    simlearn.write_feedback(feedback, "feedback.csv")
    learned().measure_.save("measure.json")
    simlearn.write_table(table(100_000).rename_axis("id"), "many.csv")
    click_log(1000).to_csv("clicks.csv", index=False)
    Path("expert.toml").write_text(tomli_w.dumps(EXPERT))
    fit(partial(structured_lesson, 250))().measure_.save("structured.json")
    people, _, retyped = marked = marked_people(200)
    fit(lambda: marked)().measure_.save("match.json")
    for name, rows in {"people": people, "retyped": retyped, "few_retyped": retyped[:100]}.items():
        rows.to_csv(f"{name}.csv", index_label="id")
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
