"""What knowledge filters are worth to the paper's GA, and what each later part of the learner adds.

python benchmarks/filters.py [--only target|labels|ablation] [--teachers 5] [--repeats 4]

All of its teachers are weighted sums, so here the search for structure can only cost.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone
from teachers import synthetic, used_cars
from tqdm import tqdm

from simlearn import MeasureLearner, load_domain
from simlearn.cases.kinds import Curve
from simlearn.studies.domain import Domain
from simlearn.studies.runs import Trial
from simlearn.studies.summary import summarise
from simlearn_domains import NAMES

PURE = {"refine": False, "seeds": None, "shrinkage": None, "validation_fraction": 0}
DEFAULT = "+ structure (the default)"
# name: (filters, settings, the step that it is compared with)
STEPS = {
    "pure GA": ("none", PURE, None),
    "+ m-filters": ("m", PURE, "pure GA"),
    "+ seeds": ("m", {**PURE, "seeds": "auto"}, "+ m-filters"),
    "+ priors and averaging": ("m", {"refine": False}, "+ seeds"),
    "+ refinement": ("m", {"structure": "sum"}, "+ priors and averaging"),
    DEFAULT: ("m", {}, "+ refinement"),
    "the default without m-filters": ("none", {}, DEFAULT),
    "the default without seeds": ("m", {"seeds": None}, DEFAULT),
    "the default with a forest seed": ("m", {"seeds": ["forest"]}, DEFAULT),
    "the default with e-filters": ("me", {}, DEFAULT),
}


def as_domain(problem):
    """The problem as a domain with a teacher, and with sound knowledge of that teacher."""

    def teacher(query, cases):
        row = problem.utility[problem.queries.index.get_loc(query.name)]
        return row[problem.cases.index.get_indexer(cases.index)]

    parts = {"queries": problem.queries, "teacher": teacher}
    feedback = Domain(problem.name, problem.cases, **parts).draw_feedback(400, random_state=0)
    learner = MeasureLearner(structure="sum", random_state=0, n_jobs=1)
    learner.fit(problem.cases, feedback, problem.queries)
    return Domain(problem.name, problem.cases, knowledge=knowledge_of(learner.measure_), **parts)


def knowledge_of(measure):
    """What an expert would know who knew the four weightiest attributes of this measure roughly.

    That is their weights to within a half, and two similarities of each to within 0.2.
    """
    attributes = {}
    for name, weight in measure.weights.nlargest(4).items():
        attribute, local = measure.part(name)[0], measure.local(name)
        if isinstance(attribute, Curve):
            places = [({"difference": d}, (0, d)) for d in attribute.span * np.array([-0.2, 0.2])]
        else:
            one, other = attribute.symbols[:2]
            places = [({"query": q, "case": c}, (q, c)) for q, c in ((one, other), (other, one))]
        estimates = [
            {**place, "similarity": round(float(local(*pair)), 1), "confidence": 0.8}
            for place, pair in places
        ]
        weight = {"value": round(weight, 2), "confidence": 0.5}
        attributes[name] = {"weight": weight, "estimates": estimates}
    return {"attributes": attributes}


def compare(domains, size, repeats, title):
    """Test error of the pure GA under each filter, relative to the unfiltered GA's."""
    rows = []
    for domain in tqdm(domains, desc="filters", disable=None):
        for repeat in range(repeats):
            trial = Trial(domain, size, {"pure_ga": True}, repeat)
            rows += [trial.run(filters).row for filters in ("default", "none", "m", "e", "me")]
    summary = summarise(rows, against="none")
    table = summary.pivot(index="domain", columns="filters", values="ratio")
    table = table[["default", "m", "e", "me"]]
    table.loc["geometric mean"] = stats.gmean(table)
    table.insert(
        0, "unfiltered error", summary.query("filters == 'none'").set_index("domain")["test_error"]
    )
    print(f"\n{title}: the pure GA's test error / the unfiltered GA's")
    print(table.to_string(float_format="{:.3f}".format, na_rep=""))


def ablation(domains, sizes, repeats):
    """Each step's test error, and its ratio to an earlier step's on the same splits."""
    rows = []
    splits = [(d, size, repeat) for d in domains for size in sizes for repeat in range(repeats)]
    for domain, size, repeat in tqdm(splits, desc="ablation", disable=None):
        trial = Trial(domain, size, {"noise": 0.3 * (repeat % 2)}, repeat)  # every other is noisy
        usual = trial.learner
        for name, (filters, settings, _) in STEPS.items():
            trial.learner = clone(usual).set_params(**settings)
            rows.append(trial.run(filters).row | {"step": name})
    for size, runs in pd.DataFrame(rows).groupby("size"):
        logs = np.log(runs.pivot(index=["domain", "repeat"], columns="step", values="test_error"))
        default = stats.gmean(runs["default_test_error"])
        print(
            f"\n{size} rankings: geometric mean of the test index error, and ratio (95% interval)"
        )
        print(f"{'default measure':42}{default:.4f}")
        for name, (*_, base) in STEPS.items():
            line = f"{name:42}{np.exp(logs[name].mean()):.4f}"
            if base:
                change = logs[name] - logs[base]
                low, high = np.exp(stats.ttest_1samp(change, 0).confidence_interval())
                line += f"  {np.exp(change.mean()):.2f} ({low:.2f} to {high:.2f}) of {base}"
            print(line)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["target", "labels", "ablation"])
    parser.add_argument("--teachers", type=int, default=5, help="how many synthetic teachers")
    parser.add_argument("--first-teacher", type=int, default=100, help="the first one's seed")
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 50], help="for the ablation")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    if options.only in (None, "labels"):
        labelled = [d for d in map(load_domain, NAMES) if d.target is not None]
        compare(labelled, 25, options.repeats, "25 labelled cases")
    if options.only == "labels":
        return
    problems = [synthetic(options.first_teacher + n) for n in range(options.teachers)]
    if (options.data / "mycbr").is_dir():
        problems.append(used_cars(options.data))
    domains = [load_domain("pc"), *map(as_domain, problems)]
    if options.only != "ablation":
        compare(domains, 10, options.repeats, "Ten rankings (target for m: at most 0.80)")
    if options.only != "target":
        ablation(domains, options.sizes, options.repeats)


if __name__ == "__main__":
    main()
