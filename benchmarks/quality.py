"""Wrongly ordered unseen pairs: default settings against LambdaMART and a linear ranker."""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from teachers import synthetic, used_cars
from threadpoolctl import threadpool_limits

from simlearn import Measure, MeasureLearner

NOISES = (0.0, 0.3)


def scenarios(data, teachers):
    """(problem, rankings, noise, training feedback, test feedback)."""
    problems = [(synthetic(seed), (10, 50, 250)) for seed in teachers]
    for problem, sizes in [*problems, (used_cars(data), (10, 50))]:
        test = problem.test()
        for size, noise in product(sizes, NOISES):
            rng = np.random.default_rng([size, len(problem.name), teachers[0]])
            yield problem, size, noise, problem.training(size, rng, noise=noise), test


def pair_features(problem, feedback):
    """Signed and absolute differences, matches, and a code for each pair of symbols."""
    rows = feedback.to_frame()
    query, case = problem.queries.loc[rows["query"]], problem.cases.loc[rows["case"]]
    numbers, codes = [], []
    for name, column in problem.cases.items():
        if column.dtype.kind in "if":
            difference = (case[name].to_numpy() - query[name].to_numpy()) / column.std()
            numbers += [difference, np.abs(difference)]
        else:
            symbols = pd.Index(column.unique())
            q, c = symbols.get_indexer(query[name]), symbols.get_indexer(case[name])
            numbers.append(q == c)
            codes.append((q + 1) * len(symbols) + c)
    return np.column_stack(numbers), np.column_stack(codes), rows["utility"].to_numpy()


def wrong_pairs(scores, feedback):
    """The share of wrongly ordered pairs in lists of ten, computed without simlearn."""
    utility = feedback.to_frame()["utility"].to_numpy().reshape(-1, 10)
    scores = scores.reshape(-1, 10)
    better = utility[:, :, None] > utility[:, None, :]
    wrong = (1 - np.sign(scores[:, :, None] - scores[:, None, :])) / 2
    return float((wrong * better).sum() / better.sum())


def lambdamart(train, test):
    from lightgbm import LGBMRanker

    numbers, codes, utility = train
    for leaves, least in ((4, 3), (15, 10)):
        model = LGBMRanker(
            n_estimators=400,
            learning_rate=0.07,
            num_leaves=leaves,
            min_child_samples=least,
            min_data_per_group=least,
            label_gain=list(range(11)),
            n_jobs=1,
            verbose=-1,
        )
        coded = list(range(numbers.shape[1], numbers.shape[1] + codes.shape[1]))
        groups = [10] * (len(utility) // 10)
        model.fit(
            np.hstack(train[:2]), utility.astype(int), group=groups, categorical_feature=coded
        )
        yield model.booster_.predict(np.hstack(test[:2]))


def linear_ranker(train, test):
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder

    encoder = OneHotEncoder(handle_unknown="ignore").fit(train[1])
    seen, unseen = (sparse.hstack([n, encoder.transform(c)], "csr") for n, c, _ in (train, test))
    utility = train[2].reshape(-1, 10)
    lists, better, worse = np.nonzero(utility[:, :, None] > utility[:, None, :])
    gaps = seen[10 * lists + better] - seen[10 * lists + worse]
    signs = np.resize([1, -1], gaps.shape[0])
    for c in (0.03, 0.3, 3):
        model = LogisticRegression(C=c, fit_intercept=False, max_iter=500)
        yield model.fit(sparse.diags(signs * 1.0) @ gaps, signs).decision_function(unseen)


def peer_errors(problem, train, test):
    """Each peer at its second setting, and the best of all five, chosen on the test lists."""
    features = pair_features(problem, train), pair_features(problem, test)
    errors = {
        peer.__name__: [wrong_pairs(scores, test) for scores in peer(*features)]
        for peer in (lambdamart, linear_ranker)
    }
    fixed = {name: each[1] for name, each in errors.items()}
    return fixed | {"hindsight": min(map(min, errors.values()))}


def measure_error(measure, problem, test):
    rows = test.to_frame()
    similarity = measure.similarity(problem.queries.loc[test.queries], problem.cases, n_jobs=1)
    at = test.queries.get_indexer(rows["query"]), problem.cases.index.get_indexer(rows["case"])
    return wrong_pairs(similarity[at], test)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="../shared/data")
    parser.add_argument("--teachers", type=int, nargs="+", default=[111, 112, 113, 114, 115])
    arguments = parser.parse_args()
    rows = []
    for problem, size, noise, train, test in scenarios(arguments.data, arguments.teachers):
        learner = MeasureLearner(random_state=0, n_jobs=1).fit(
            problem.cases, train, problem.queries
        )
        rows.append(
            {"problem": problem.name.rstrip(" 0123456789"), "rankings": size, "noise": noise}
            | {"default": measure_error(Measure.default(problem.cases), problem, test)}
            | peer_errors(problem, train, test)
            | {"simlearn": measure_error(learner.measure_, problem, test)}
        )
    table = pd.DataFrame(rows).set_index(["problem", "rankings", "noise"])
    table["ratio"] = table["simlearn"] / table[["lambdamart", "linear_ranker"]].min(axis=1)
    table["to hindsight"] = table["simlearn"] / table["hindsight"]
    print(np.exp(np.log(table).groupby(level=[0, 1, 2]).mean()).round(3).to_string())
    means = np.exp(np.log(table[["ratio", "to hindsight"]]).mean())
    print(f"Geometric means (target 0.48): {means.round(3).to_dict()}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
