"""The likelihood of lists, slowly and in double precision."""

from math import comb

import numpy as np
from scipy.special import expit, logsumexp

from simlearn.fitness.ranking import RankingLikelihood


def picking_loss(distance, utility):
    """From each end that is in order, or else from both."""
    losses = {}
    for sign in (1, -1):
        score, liking = -sign * distance, sign * utility
        losses[sign] = sum(
            logsumexp([s, *score[liking < u]]) - s for s, u in zip(score, liking, strict=True)
        )
    counts = np.unique(utility, return_counts=True)[1]
    in_order = [losses[sign] for sign in (1, -1) if (counts[::sign][1:] == 1).all()]
    return np.mean(in_order or list(losses.values()))


def chance_of_clicks(clicked, chances, stopping):
    """By following a user down the list."""
    reading, gone = 1.0, 0.0
    for click, chance in zip(clicked, chances, strict=True):
        if click:
            reading, gone = reading * chance * (1 - stopping), reading * chance * stopping
        else:
            reading *= 1 - chance
    return reading + gone


def plain_loss(lists, distances, latents):
    n_care, total = 1 + 2 * len(lists.seated), 0.0
    seats = dict(zip(lists.seated, latents[1:n_care].reshape(-1, 2), strict=True))
    spans = [slice(*edges) for edges in zip(lists.starts, lists.starts[1:], strict=False)]
    nearest = np.array([-logsumexp(-distances[span]) for span in spans])
    if habits := RankingLikelihood.of(lists, None).habits:
        stopping, relative, *of_places = habits.mean[:, 0] + habits.loadings @ latents[n_care:]
        standards = relative * nearest + (1 - relative) * nearest[lists.are_clicks].mean()
    for q, span in enumerate(spans):
        steadiness, sloppiness = seats.get(lists.judge[q], (0, 0))
        factor, utility = np.exp(0.5 * steadiness), lists.utility[span]
        if lists.are_clicks[q]:
            look, attraction = np.reshape(of_places, (-1, 2))[lists.place[span]].T
            chances = expit(look) * expit(attraction - factor * (distances[span] - standards[q]))
            position, k = lists.position[span], int(utility.sum())
            if np.isnan(position[:k]).all():  # nothing is known to be below such a click
                position = np.where(utility > 0, np.inf, position)
            down = np.argsort(np.nan_to_num(position, nan=0))
            chance = chance_of_clicks(utility[down], chances[down], expit(stopping))
            careful = -np.log(chance / -np.expm1(np.log1p(-chances).sum()))
            random = np.log(comb(len(utility), k) * 2**k)
        else:
            careful = picking_loss(factor * distances[span], utility)
            random = picking_loss(0 * utility, utility)
        log_odds = np.log(expit(1.2 * latents[0] - 4.5)) + 2 * sloppiness
        careless = random * (1 + 0.03 * np.log1p(careful / random))
        loss = np.logaddexp(0, log_odds) - np.logaddexp(-careful, log_odds - careless)
        total += lists.weight[q] * loss
    return total
