"""Write `files/`: one small file of each stored format, its inputs, and its answers.

Run it with simlearn 0.1.0 (commit fa3744d) installed, and never with a later one:

    python tests/released/make.py
"""

import json
import os
import shutil
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from click.testing import CliRunner

import simlearn

KNOWLEDGE = """\
version = 1

[attributes.price]
shape = "less_is_better"
weight = { value = 0.6, confidence = 0.3 }
estimates = [{ difference = 500, similarity = 0.2, confidence = 0.6 }]
bounds = [{ difference = 100, min = 0.3, max = 1.0 }]
missing = 0.25

[attributes.colour]
hints = [{ query = "red", case = "blue", similarity = 0.3 }]
closer = [{ query = "red", case = "blue", than = "green" }]

[attributes.noise]
effort = 0.5

[weights]
order = [["price", "colour"]]
"""
DOMAIN = """\
version = 1
name = "shop"
cases = "cases.csv"
queries = "queries.csv"
feedback = "feedback.csv"

[attributes.price]
shape = "less_is_better"
"""
# The second size is more than the domain has lists, so its runs fail.
STUDY = """\
version = 1
domains = ["domain"]
filters = ["default", "me"]
sizes = [6, 500]

[settings]
generations = 3
"""
KINDS = {
    "miles": {"scale": "log", "shift": 1},
    "size": {"order": ["S", "M", "L", "XL"]},
    "hour": {"period": 24},
    "season": {"kind": "cyclic", "order": ["spring", "summer", "autumn", "winter"]},
    "body": {"tree": {"car": ["open", "van"], "open": ["roadster", "cabrio"]}},
    "extras": {"kind": "set"},
    "title": {"kind": "text"},
    "note": {"kind": "ignore"},
}


def store(name, frame):
    frame.to_parquet(f"inputs/{name}.parquet")
    return pd.read_parquet(f"inputs/{name}.parquet")


def record(name, answers):
    text = json.dumps(answers, ensure_ascii=False, allow_nan=False)
    Path("answers", f"{name}.json").write_text(text + "\n", "utf-8")


def mixed_table(prefix, n, rng):
    columns = {
        "price": rng.normal(0, 500, n),
        "miles": rng.integers(0, 90_000, n),
        "sold": pd.Timestamp("2020-03-01") + pd.to_timedelta(rng.integers(0, 9000, n), "h"),
        "trip": pd.to_timedelta(rng.integers(0, 9000, n), "s"),
        "drive": rng.choice(["fwd", "4wd", '<r&d> "é" 后'], n),
        "used": pd.array(rng.random(n) < 0.5, "boolean"),
        "size": rng.choice(KINDS["size"]["order"], n),
        "hour": rng.integers(0, 8, n) * 3.0,
        "season": rng.choice(KINDS["season"]["order"], n),
        "body": rng.choice(["van", "open", "roadster", "cabrio"], n),
        "extras": rng.choice(["roof", "roof;tow", "tow;radio"], n),
        "title": rng.choice(["red coupe", "red van", "old van"], n),
        "note": rng.choice(["a", "b"], n),
    }
    frame = pd.DataFrame(columns, [f"{prefix}{row}" for row in range(n)])
    frame = frame.mask(rng.random(frame.shape) < 0.12)
    return frame.assign(photo=list(rng.normal(size=(n, 3))))


def make_measure(rng):
    """Every kind, with random genes, so that no part can be lost unnoticed."""
    from simlearn.cases.kinds import Curve, Symbol
    from simlearn.cases.schema import Schema

    cases = store("mixed_cases", mixed_table("c", 14, rng))
    store("mixed_queries", mixed_table("q", 6, rng))
    attributes = []
    for attribute in simlearn.Measure.default(cases, {"attributes": KINDS}).schema.attributes:
        if isinstance(attribute, Curve):
            attribute = attribute.with_distances(attribute.span * np.array([0.1, 0.4, 1]))
        elif isinstance(attribute, Symbol):
            attribute = attribute.with_cells(rng.integers(len(attribute.symbols), size=(3, 2)))
        attributes.append(attribute)
    schema = Schema(attributes)
    genes = rng.random(schema.n_genes)
    genes[schema.starts[:-1] + [attribute.equal for attribute in attributes]] = 1
    simlearn.Measure(schema, genes).save("measure.json")


def shop_table(labels, rng):
    columns = {
        "price": rng.integers(300, 1500, len(labels)),
        "colour": rng.choice(["red", "blue", "green"], len(labels)),
        "noise": rng.integers(0, 99, len(labels)) / 10,
    }
    return pd.DataFrame(columns, labels)


def teacher(query, cases):
    dearer = (cases["price"] - query["price"]).clip(lower=0)
    return (-dearer / 300 - 0.3 * (cases["colour"] != query["colour"])).round(3)


def make_shop(rng):
    articles = pd.Index([f"{number:03}" for number in range(40)], name="article")
    customers = pd.Index([f"q{number}" for number in range(12)], name="who")
    cases = store("shop_cases", shop_table(articles, rng))
    queries = store("shop_queries", shop_table(customers, rng))
    feedback = simlearn.Feedback.from_teacher(teacher, queries, cases, 6, random_state=0)
    store("shop_utilities", feedback.to_frame())
    Path("knowledge.toml").write_text(KNOWLEDGE)
    for suffix in ("csv", "tsv", "json", "xlsx", "parquet"):
        simlearn.write_feedback(feedback.for_queries(customers[:3]), f"feedback.{suffix}")

    Path("domain").mkdir()
    Path("domain/domain.toml").write_text(DOMAIN)
    simlearn.write_feedback(feedback, "domain/feedback.csv")
    cases.to_csv("domain/cases.csv")
    queries.to_csv("domain/queries.csv")
    Path("study.toml").write_text(STUDY)
    simlearn.run_batch("study.toml", "batch", n_jobs=1)

    value = cases["price"] / 100 + 3 * (cases["colour"] == "red") + rng.normal(0, 1, len(cases))
    tier = pd.cut(value, 3, labels=["low", "mid", "top"]).astype(str)
    store("shop_targets", pd.DataFrame({"value": value, "tier": tier}))
    settings = {"generations": 8, "n_jobs": 1, "random_state": 0}
    weights = rng.integers(1, 4, len(cases))
    simlearn.CaseClassifier(**settings).fit(cases, tier, weights).save("classifier.json")
    simlearn.CaseRegressor(**settings).fit(cases, value).save("regressor.json")


def make_teaching():
    from simlearn.cli import main

    pd.read_parquet("inputs/shop_cases.parquet").to_csv("inputs/unlabelled.csv", index=False)
    sittings = {
        "taught.csv": ["domain/cases.csv", "--queries", "domain/queries.csv", "--index", "article"],
        "taught_by_row.csv": ["inputs/unlabelled.csv"],
    }
    for name, tables in sittings.items():
        arguments = ["teach", *tables, "--feedback", name, "--length", "3", "-j", "1"]
        result = CliRunner().invoke(main, arguments, "3 1=2\n2 1 3\nq\n", catch_exceptions=False)
        assert result.exit_code == 0, result.output


def make_checkpoints(opening):
    from simlearn.evolution.loop import Evolution

    next_generation = Evolution._next_generation

    def interrupting(evolution):
        if evolution.generation == opening.INTERRUPTED_AFTER:
            raise KeyboardInterrupt
        next_generation(evolution)

    Path("checkpoints").mkdir()
    for name, fit in {"rankings": opening.fit_rankings, "labels": opening.fit_labels}.items():
        record(f"fit_{name}", opening.fit_answers(fit(f"checkpoints/{name}-finished")))
        stopped = mock.patch.object(Evolution, "_next_generation", interrupting)
        with stopped, suppress(KeyboardInterrupt):
            fit(f"checkpoints/{name}-unfinished")


def make_reasoner():
    from simlearn.graphs import PathReasoner
    from simlearn_domains.graph import make_graph, split_graph

    train, test = split_graph(make_graph(n_people=30))
    store("test_facts", test)
    reasoner = PathReasoner(max_steps=3, max_rules=40, n_queries=300, n_jobs=1, random_state=0)
    reasoner.fit(store("train_facts", train)).save("reasoner.npz")


def make_image_models(opening):
    import torch
    from transformers import MobileViTImageProcessorPil, ViTConfig, ViTModel

    from simlearn.vision import Backbone, DeepFeatures, PrototypeTree
    from simlearn.vision.samples import draw_flowers

    torch.set_num_threads(1)
    torch.manual_seed(0)
    flowers = draw_flowers(15, random_state=0)
    Path("inputs/flowers").mkdir()
    paths = [f"inputs/flowers/{number:02}.png" for number in flowers.index]
    for image, path in zip(flowers["image"], paths, strict=True):
        image.crop((0, 4, 64, 60)).save(path)
    training = paths[:12], flowers["petals"][:12]

    own = Backbone(opening.own_network(), image_size=32, device="cpu")
    common = {"cache": "cache", "random_state": 0, "verbose": 0}
    DeepFeatures(own, n_features=4, folds=2, **common).fit(*training).save("features.safetensors")
    PrototypeTree(own, epochs=5, **common).fit(*training).save("tree.safetensors")

    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 16, "patch_size": 4}
    config = ViTConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    processor = MobileViTImageProcessorPil(
        size={"shortest_edge": 20}, crop_size={"height": 16, "width": 16}
    )
    with tempfile.TemporaryDirectory() as folder:  # the model's file records this path
        ViTModel(config).save_pretrained(folder)
        processor.save_pretrained(folder)
        shutil.copytree(folder, "inputs/network")
        named = DeepFeatures(folder, device="cpu", **common)
        named.fit(paths).save("named_features.safetensors")
    opening.deep_features(cache="cache")
    opening.prototype_tree(cache="cache")


def main():
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from released import opening

    from simlearn.release import release

    assert release() == "0.1.0"
    warnings.simplefilter("ignore")
    shutil.rmtree(opening.FILES, ignore_errors=True)
    for name in ("inputs", "answers"):
        (opening.FILES / name).mkdir(parents=True)
    os.chdir(opening.FILES)
    rng = np.random.default_rng(0)
    make_measure(rng)
    make_shop(rng)
    make_teaching()
    make_checkpoints(opening)
    make_reasoner()
    make_image_models(opening)
    for ask in opening.EXACT + opening.IN_SINGLE_PRECISION:
        record(ask.__name__, ask())


if __name__ == "__main__":
    main()
