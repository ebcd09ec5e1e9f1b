"""Wrongly ordered unseen pairs, for teachers that are no weighted sum, beside three rankers.

The peers get each side's own values, their differences and their ratios, and the best of them is
chosen on the test lists. `--plain` asks what the search costs where a sum is enough.
"""

import argparse
from itertools import product
from time import process_time
from warnings import catch_warnings

import numpy as np
import pandas as pd
from families import BEYOND, FAMILIES, SHAPES, parts_of, teacher
from quality import lambdamart, linear_ranker, measure_error, wrong_pairs
from threadpoolctl import threadpool_limits

from simlearn import MeasureLearner

NOISES = (0.0, 0.3)


def scenarios(families, sizes, seeds):
    """Each has a teacher of its own, and the tables' shapes take turns."""
    for number, family in enumerate(families):
        for turn, (seed, size, noise) in enumerate(product(seeds, sizes, NOISES)):
            shape = SHAPES[(number + seed + turn) % len(SHAPES)]
            problem, parts = teacher(family, 100 * seed + turn, shape)
            train = problem.training(size, np.random.default_rng([seed, turn]), noise=noise)
            yield {"family": family, "rankings": size, "noise": noise}, problem, parts, train


def pair_features(problem, feedback):
    """Numbers, codes of symbols and of their pairs, and the utilities."""
    rows = feedback.to_frame()
    query, case = problem.queries.loc[rows["query"]], problem.cases.loc[rows["case"]]
    numbers, codes = [], []
    for name, column in problem.queries.items():
        if column.dtype.kind in "if":
            asked, offered = query[name].to_numpy(float), case[name].to_numpy(float)
            difference, ratio = (offered - asked) / column.std(), np.log(offered / asked)
            numbers += [(own - column.mean()) / column.std() for own in (asked, offered)]
            numbers += [difference, np.abs(difference), ratio, np.abs(ratio)]
            continue
        symbols = pd.Index(sorted({*column, *problem.cases.get(name, ())}))
        codes.append(asked := symbols.get_indexer(query[name]))
        if name in case:
            offered = symbols.get_indexer(case[name])
            numbers.append(asked == offered)
            codes += [offered, asked * len(symbols) + offered]
    return np.column_stack(numbers), np.column_stack(codes), rows["utility"].to_numpy()


def catboost(train, test):
    from catboost import CatBoostRanker

    seen, unseen = (
        pd.DataFrame(numbers).join(pd.DataFrame(codes).add_prefix("code "))
        for numbers, codes, _ in (train, test)
    )
    coded = list(range(train[0].shape[1], seen.shape[1]))
    model = CatBoostRanker(
        one_hot_max_size=255,
        border_count=64,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
        random_seed=0,
    )
    model.fit(seen, train[2] / 10, group_id=np.arange(len(seen)) // 10, cat_features=coded)
    yield model.predict(unseen)


def fitted(problem, train, **settings):
    """The measure, and the CPU seconds that it took."""
    began = process_time()
    learner = MeasureLearner(random_state=0, n_jobs=1, **settings)
    with catch_warnings(action="ignore"):
        return learner.fit(problem.cases, train, problem.queries).measure_, process_time() - began


def our_figures(problem, parts, train, test):
    (plain, plain_time), (evolved, time) = (
        fitted(problem, train, structure=structure) for structure in ("sum", "auto")
    )
    found = parts_of(evolved)
    true_parts, found_parts = ({p for p in own if p[0] != "ratio"} for own in (parts, found))
    return {
        "sum": measure_error(plain, problem, test),
        "simlearn": measure_error(evolved, problem, test),
        "seconds": time,
        "time / sum": time / plain_time,
        "exact": found == parts,
        "exact but ratios": found_parts == true_parts,
    }


def summary(table, by):
    shares = table.columns[table.columns.str.startswith("exact")]
    amounts = table.select_dtypes(float).drop(columns="noise")
    means = np.exp(np.log(amounts).groupby(table[by], sort=False).mean())
    means.loc["all"] = np.exp(np.log(amounts).mean())
    found = table.groupby(by, sort=False)[list(shares)].mean()
    found.loc["all"] = table[shares].mean()
    return means.join(found).round(3).to_string()


def against_peers(families, seeds):
    rows = []
    for row, problem, parts, train in scenarios(families, (50, 250), seeds):
        test = problem.test()
        features = pair_features(problem, train), pair_features(problem, test)
        peers = {
            peer.__name__: min(wrong_pairs(scores, test) for scores in peer(*features))
            for peer in (catboost, lambdamart, linear_ranker)
        }
        row |= peers | our_figures(problem, parts, train, test)
        rows.append(row | {"to the best peer": row["simlearn"] / min(peers.values())})
    print(summary(pd.DataFrame(rows), "family"))


def where_a_sum_is_enough(seeds):
    rows, from_noise = [], []
    for row, problem, parts, train in scenarios(["additive"], (10, 25, 50, 250), seeds):
        row |= our_figures(problem, parts, train, problem.test())
        rows.append(row | {"to the sum": row["simlearn"] / row["sum"]})
        if row["noise"]:
            random = problem.training(row["rankings"], np.random.default_rng(len(rows)), noise=1e6)
            from_noise.append(parts_of(fitted(problem, random)[0]))
    print(summary(pd.DataFrame(rows), "rankings"))
    print(f"Random rankings: {sum(map(bool, from_noise))} of {len(from_noise)} fits have any part")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[11])
    parser.add_argument("--plain", action="store_true", help="additive and random teachers")
    parser.add_argument("--beyond", action="store_true", help="shapes that no structure holds")
    options = parser.parse_args()
    fitted(*next(scenarios(["several"], [20], [0]))[1::2])  # loads the kernels
    if options.plain:
        where_a_sum_is_enough(options.seeds)
    else:
        against_peers(BEYOND if options.beyond else FAMILIES, options.seeds)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
