"""Exchange on the used cars: agreement with myCBR, tuning an imported model, and cbrkit's speed.

python benchmarks/exchange.py [scores] [tuning] [cbrkit]

The last needs cbrkit, and so Python 3.13.
"""

import argparse
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from teachers import used_cars

from simlearn import Measure, read_cases

TARGET = 1e-5


def scores(problem, project, options):
    """The largest difference from the scores that myCBR 3.3 gave, for each project that has any."""
    largest = 0.0
    for listed in sorted(project.parent.glob("*_scores.csv.gz")):
        path = listed.with_name(listed.name.replace("_scores.csv.gz", ".prj"))
        theirs = pd.read_csv(listed, dtype={"query": str, "case": str})
        theirs = theirs.pivot_table("utility", "query", "case")
        measure = Measure.from_mycbr(path, as_loaded=True)
        cases = read_cases(path)
        with tempfile.TemporaryDirectory() as folder:
            again = Path(folder, "again.prj")
            measure.to_mycbr(again, cases)
            measures = {"imported": measure, "exported and imported": Measure.from_mycbr(again)}
        cases = cases.rename(index=str)
        for how, one in measures.items():
            ours = one.similarity(cases.loc[theirs.index], cases.loc[theirs.columns])
            difference = np.abs(ours - theirs.to_numpy()).max()
            largest = max(largest, difference)
            print(f"{path.name}, {how}: {theirs.size:,} scores differ by at most {difference:.1e}")
    if largest > TARGET:
        raise SystemExit(f"the target is {TARGET}")


def drifted(measure, rng, drift):
    """A teacher who mostly agrees: weights scaled at random, and local measures bent."""
    genes, n = measure.genes.copy(), len(measure.schema)
    genes[:n] *= rng.lognormal(0, drift, n)
    for a, attribute in enumerate(measure.schema.attributes):
        local = genes[measure.schema.rows(a)]
        local **= rng.lognormal(0, drift)
        if attribute.kind == "symbol":
            cells = local[1 : attribute.n_core]
            cells[:] = np.clip(cells + rng.normal(0, drift / 4, len(cells)), 0, 1)
    return Measure(measure.schema, genes)


def tuning(problem, project, options):
    """Wrong pairs on unseen queries, in percent, after a few rankings from a drifted teacher."""
    from simlearn import MeasureLearner

    imported, cases = Measure.from_mycbr(project), read_cases(project).loc[problem.cases.index]
    queries, rows = cases.loc[problem.queries.index], []
    for repeat in range(options.repeats):
        rng = np.random.default_rng(repeat)
        utility = drifted(imported, rng, options.drift).similarity(queries, cases)
        task = replace(problem, cases=cases, queries=queries, utility=utility)
        test = task.test()
        for size in options.sizes:
            feedback = task.training(size, rng, noise=options.noise)
            measures = {"imported": imported}
            for name, seeds in {"from nothing": "auto", "seeded": [imported]}.items():
                learner = MeasureLearner(seeds=seeds, n_jobs=1, random_state=repeat)
                measures[name] = learner.fit(cases, feedback).measure_
            errors = {n: 100 * m.evaluate(cases, test)["wrong_pairs"] for n, m in measures.items()}
            rows.append({"rankings": size, **errors})
    print(pd.DataFrame(rows).groupby("rankings").mean().round(1).to_string())


def built_in_cbrkit(measure, cases):
    """The same measure from cbrkit's own parts, with a callable for each signed curve."""
    from cbrkit import sim

    parts = {}
    for name, kind in measure.kinds.items():
        attribute, genes = measure.part(name)
        if kind == "number":
            parts[name] = signed_curve(np.array(attribute.points), genes[:-1])
        else:
            symbols = np.array(cases[name].unique(), dtype=object)
            table = measure.local(name)(symbols[:, None], symbols)
            cells = {(symbols[c], symbols[q]): table[q, c] for q, c in np.ndindex(table.shape)}
            parts[name] = sim.generic.static_table(cells, symmetric=False, default=0.0)
    mean = sim.aggregator("fmean", pooling_weights=measure.weights.to_dict())
    return sim.attribute_value(parts, aggregator=mean)


def signed_curve(points, similarities):
    return lambda case, query: float(np.interp(case - query, points, similarities))


def cbrkit(problem, project, options):
    """Pairs a second through cbrkit's retriever, the best of three runs."""
    from cbrkit import helpers, retrieval

    measure, n = Measure.from_mycbr(project), options.queries
    casebase, queries = problem.cases.to_dict("index"), problem.queries[:n].to_dict("index")
    ours, theirs = measure.to_cbrkit(), built_in_cbrkit(measure, problem.cases)
    functions = {
        "cbrkit's own parts": theirs,
        "to_cbrkit": ours,
        "to_cbrkit, called for each pair": lambda case, query: ours(case, query),
    }
    for name, function in functions.items():
        retriever, rates = retrieval.build(function), []
        for groups in ([{label: query} for label, query in queries.items()], [queries]):
            seconds = []
            for _ in range(3):
                start = time.perf_counter()
                results = [retrieval.apply_queries(casebase, group, retriever) for group in groups]
                seconds.append(time.perf_counter() - start)
            rates.append(n * len(casebase) / min(seconds))
        steps = results[0].queries.values()
        found = [[helpers.unpack_float(step.similarities[c]) for c in casebase] for step in steps]
        print(
            f"{name}: {rates[0]:,.0f} a query at a time, {rates[1]:,.0f} all at once; "
            f"at most {np.abs(found - problem.utility[:n]).max():.1e} from myCBR"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scores, tuning, cbrkit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["scores", "tuning"], help=", ".join(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--sizes", type=int, nargs="+", default=[3, 10, 30])
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--drift", type=float, default=0.4)
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--queries", type=int, default=50)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*myCBR scores −1")
    for part in options.parts:
        parts[part](used_cars(options.data), options.data / "mycbr/used_cars.prj", options)
