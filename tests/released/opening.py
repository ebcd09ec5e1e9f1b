"""How each stored file is opened and what it is asked, by public names only.

`make.py` records these answers with the released code, and the tests ask again.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import simlearn
from simlearn import CaseClassifier, CaseRegressor, Feedback, Knowledge, Measure, MeasureLearner
from simlearn.graphs import PathReasoner

FILES = Path(__file__).parent / "files"
GENERATIONS = 12
INTERRUPTED_AFTER = 8


def table(name):
    return pd.read_parquet(FILES / "inputs" / f"{name}.parquet")


def recorded(name):
    return json.loads((FILES / "answers" / f"{name}.json").read_text("utf-8"))


def columns(frame, *names):
    return {name: frame[name].tolist() for name in names}


def scores(measure, cases, queries):
    return measure.similarity(queries, cases).tolist()


def shop_scores(measure):
    return scores(measure, table("shop_cases")[:8], table("shop_queries")[:4])


def lists(feedback):
    return columns(feedback.to_frame(), "query", "case", "utility", "weight")


def fit_rankings(checkpoint):
    """The fit that wrote the checkpoints `rankings-*`."""
    feedback = Feedback.from_utilities(table("shop_utilities"))
    learner = MeasureLearner(
        FILES / "knowledge.toml",
        generations=GENERATIONS,
        checkpoint=checkpoint,
        n_jobs=1,
        random_state=0,
    )
    return learner.fit(table("shop_cases"), feedback, table("shop_queries"))


def fit_labels(checkpoint):
    """The fit that wrote the checkpoints `labels-*`."""
    model = CaseClassifier(generations=GENERATIONS, checkpoint=checkpoint, n_jobs=1, random_state=0)
    return model.fit(table("shop_cases"), table("shop_targets")["tier"])


def fit_answers(fitted):
    return {
        "similarity": shop_scores(fitted.measure_),
        "best_error": fitted.history_["best_error"].tolist(),
    }


def measure():
    opened = Measure.load(FILES / "measure.json")
    cases = table("mixed_cases")
    queries = table("mixed_queries")
    return {
        "weights": opened.weights.to_dict(),
        "kinds": dict(opened.kinds),
        "similarity": scores(opened, cases, queries),
        "retrieved": columns(opened.retrieve(queries, cases, k=3), "query", "case", "similarity"),
    }


def knowledge():
    opened = Knowledge.load(FILES / "knowledge.toml")
    return {"stated": opened.model_dump(mode="json", exclude_defaults=True)}


def feedback():
    paths = sorted(FILES.glob("feedback.*"))
    return {path.name: lists(simlearn.read_feedback(path)) for path in paths}


def teaching():
    cases = table("shop_cases")
    numbered = cases.reset_index(drop=True)
    labelled = simlearn.read_feedback(FILES / "taught.csv", cases, table("shop_queries"))
    return {
        "labelled": lists(labelled),
        "numbered": lists(simlearn.read_feedback(FILES / "taught_by_row.csv", numbered)),
    }


def _predictions(model):
    queries = table("shop_queries")
    distances, positions = model.kneighbors(queries[:4], n_neighbors=3)
    return {
        "predicted": model.predict(queries).tolist(),
        "distances": distances.tolist(),
        "positions": positions.tolist(),
        "similarity": shop_scores(model.measure_),
    }


def classifier():
    model = CaseClassifier.load(FILES / "classifier.json")
    return {
        **_predictions(model),
        "classes": model.classes_.tolist(),
        "probabilities": model.predict_proba(table("shop_queries")).tolist(),
        "as_measure": shop_scores(Measure.load(FILES / "classifier.json")),
    }


def regressor():
    return _predictions(CaseRegressor.load(FILES / "regressor.json"))


def domain():
    opened = simlearn.load_domain(FILES / "domain")
    return {
        "name": opened.name,
        "task": opened.task,
        "cases": opened.cases.to_dict("index"),
        "queries": opened.queries.to_dict("index"),
        "feedback": lists(opened.feedback),
        "knowledge": opened.knowledge.model_dump(mode="json", exclude_defaults=True),
    }


def batch_run(folder, run):
    opened = simlearn.read_run(folder, run)
    return {
        "row": dict(opened.row),
        "history": opened.history.to_dict("list"),
        "similarity": shop_scores(opened.measure),
    }


def batch():
    rows = simlearn.read_batch(FILES / "batch")
    finished = rows[rows["failure"].isna()]
    return {
        "rows": columns(finished, "run", "domain", "filters", "size", "repeat", "test_error"),
        "failures": rows["failure"].dropna().tolist(),
        "runs": {run: batch_run(FILES / "batch", run) for run in finished["run"]},
    }


def reasoner():
    opened = PathReasoner.load(FILES / "reasoner.npz")
    facts = table("test_facts")[:6]
    first = facts.iloc[0]
    best = opened.complete(first["head"], first["relation"], k=3)
    return {
        "entities": list(opened.entities_),
        "scores": opened.scores(facts["head"], facts["relation"]).tolist(),
        "best": columns(best, "answer", "score"),
    }


def pictures():
    return sorted((FILES / "inputs" / "flowers").glob("*.png"))


def own_network():
    from simlearn.vision.samples import small_network

    return small_network(8)


def deep_features(cache=False):
    from simlearn.vision import DeepFeatures

    path = FILES / "features.safetensors"
    model = DeepFeatures.load(path, own_network(), device="cpu", cache=cache)
    return {
        "features": model.transform(pictures()).to_dict("list"),
        "importances": model.importances_.to_dict(),
    }


def named_features(cache=False):
    """Fitted on a model whose processor asks for BGR, which 0.1.0 did not heed."""
    from simlearn.vision import DeepFeatures

    path = FILES / "named_features.safetensors"
    model = DeepFeatures.load(path, FILES / "inputs" / "network", device="cpu", cache=cache)
    return {"features": model.transform(pictures()).to_dict("list")}


def prototype_tree(cache=False):
    from simlearn.vision import PrototypeTree

    tree = PrototypeTree.load(FILES / "tree.safetensors", own_network(), device="cpu", cache=cache)
    return {
        "predicted": tree.predict(pictures()).tolist(),
        "probabilities": np.asarray(tree.predict_proba(pictures())).tolist(),
        "presences": tree.transform(pictures()).to_dict("list"),
    }


EXACT = [measure, knowledge, feedback, teaching, classifier, regressor, domain, batch]
IN_SINGLE_PRECISION = [reasoner, deep_features, named_features, prototype_tree]
