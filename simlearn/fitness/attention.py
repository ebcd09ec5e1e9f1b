"""How much a click owes to its position, so that errors on clicks can make up for that."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from simlearn.cases.schema import Encoded
from simlearn.fitness.lists import Lists
from simlearn.structure.formula import Formula

_MOST_PAIRS, _MOST_ATTRIBUTES, _PLACEMENTS_AT_ONCE = 100_000, 40, 2**21
_OF_A_FEATURE, _OF_THE_TREND, _OF_A_PLACE = 3.0, 3.0, 0.3  # spreads of the priors, in log odds
_HEAVIEST_CLICK = 50  # against the lightest; past it, a few clicks would decide every figure


class Fair(NamedTuple):
    """Lists whose errors do not reward a measure for following the order that was shown."""

    lists: Lists  # each click in a list of its own, which weighs more the less its place is seen
    origin: np.ndarray  # (lists,) the list that each is a part of
    attention: np.ndarray  # (places,) the odds of a click on equally good cases; at most 1


def features_of(
    formula: Formula, asked: Encoded, offered: Encoded, pairs: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """For each pair its similarity, and then the heaviest local similarities."""
    n = len(formula.schema)
    heaviest = np.argsort(-formula.genes[:n], kind="stable")[:_MOST_ATTRIBUTES]
    n_batches = 1 + len(pairs[0]) * n // _PLACEMENTS_AT_ONCE
    found = []
    for batch in np.array_split(np.arange(len(pairs[0])), n_batches):
        asking = [column[pairs[0][batch]] for column in asked]
        local = formula.local_similarities(asking, [column[pairs[1][batch]] for column in offered])
        whole = formula.structure.similarity(local, formula.query_weights(asking))
        found.append(np.column_stack([whole, local[:, heaviest]]))
    return np.nan_to_num(np.vstack(found))


def fair_lists(lists: Lists, formula: Formula, asked: Encoded, offered: Encoded) -> Fair:
    """Weigh clicks by their inverse propensity (Joachims et al. 2017). Other lists stay the same.

    The formula only serves to tell good cases from well placed ones.
    """
    if not len(lists.places):
        return Fair(lists, np.arange(len(lists)), np.empty(0))
    parts, origin = lists.by_click()
    clicks = parts.are_clicks
    sample = parts.only(clicks).sample(_MOST_PAIRS, np.random.default_rng(0))
    log_odds = _effects_of_places(sample, features_of(formula, asked, offered, sample.pairs))
    attention = np.exp(log_odds - log_odds.max())
    weight = parts.weight.copy()
    weight[clicks] /= attention[parts.place[parts.starts[:-1][clicks]]].clip(1 / _HEAVIEST_CLICK)
    # Beside other lists, the clicks keep the share of the weight that they had.
    weight[clicks] *= lists.weight[lists.are_clicks].sum() / weight[clicks].sum()
    weight[~clicks] = lists.weight[origin[~clicks]]
    return Fair(parts.without_positions(weight), origin, attention)


def _effects_of_places(lists: Lists, features: np.ndarray) -> np.ndarray:
    """By a conditional logit on lists of one click each, with a term for each place."""
    firsts, sizes = lists.starts[:-1], lists.sizes
    features = _OF_A_FEATURE * (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9)
    depth = np.nan_to_num(np.log(lists.places), nan=np.nanmean(np.log(lists.places)))
    shapes = np.column_stack([_OF_THE_TREND * depth, _OF_A_PLACE * np.eye(len(depth))])
    design = np.hstack([shapes[lists.place], features])
    design -= design[firsts].repeat(sizes, axis=0)  # so that each click scores 0

    def shares_and_loss(latents: np.ndarray) -> tuple[np.ndarray, float]:
        scores = design @ latents
        totals = np.logaddexp.reduceat(scores, firsts)
        return np.exp(scores - totals.repeat(sizes)), float(lists.weight @ totals)

    def energy(latents: np.ndarray) -> tuple[float, np.ndarray]:
        shares, loss = shares_and_loss(latents)
        return loss + latents @ latents / 2, shares * lists.weight.repeat(sizes) @ design + latents

    def curvature(latents: np.ndarray) -> np.ndarray:
        weighted = shares_and_loss(latents)[0][:, None] * design
        means = np.add.reduceat(weighted, firsts)
        squares = weighted.T * lists.weight.repeat(sizes) @ design
        return squares - means.T * lists.weight @ means + np.eye(len(latents))

    start = np.zeros(design.shape[1])
    with threadpool_limits(1, user_api="blas"):  # more only wait for each other
        found = minimize(energy, start, jac=True, hess=curvature, method="trust-exact", tol=1e-3)
    return shapes @ found.x[: shapes.shape[1]]
