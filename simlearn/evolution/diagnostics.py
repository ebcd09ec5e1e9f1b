"""How sure each part of a learned measure is, and where the feedback disputes the knowledge."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from simlearn.genome.genome import Genome
from simlearn_filters import Chain, Monotony

Losses = Callable[[np.ndarray], np.ndarray]  # from columns of θ to minus their log likelihoods

_AT_THE_BOUND = 0.03
_TRIED = np.array([0.15, 0.35, 0.65, 1.0])  # shares of the way from a bound to 0 or 1
_MOST_TESTED = 96
_CONVINCING = 5.0  # log likelihood: the feedback is then 150 times as likely


def describe(
    genome: Genome, genes: np.ndarray, samples: np.ndarray, evidence: np.ndarray
) -> pd.DataFrame:
    """One row for each gene, in the genome's order."""
    schema, constraints = genome.schema, genome.chain.constraints
    labels = [label for attribute in schema.attributes for label in attribute.gene_labels()]
    unequal = evidence.copy()
    unequal[[part.equal for part in genome.layout.parts]] = 0
    low, high = np.quantile(samples, [0.05, 0.95], axis=1)
    return pd.DataFrame(
        {
            "attribute": np.array(schema.names, dtype=object)[schema.owner],
            "part": ["weight"] * len(schema) + labels,
            "value": genes,
            "spread": samples.std(axis=1),
            "low": np.minimum(low, genes),
            "high": np.maximum(high, genes),
            "evidence": np.append(np.bincount(schema.owner, unequal), evidence[len(schema) :]),
            "importance": genome.layout.importance,
            "min": constraints.lower,
            "max": constraints.upper,
        }
    )


def likeliest_scale(genome: Genome, genes: np.ndarray, losses: Losses) -> float:
    """The factor on θ that explains the feedback best. It grows with the teacher's consistency."""
    theta, scale = genome.schema.drops(genes)[:, None], 30.0
    for factor in (4.0, 1.25):
        scales = scale * factor ** np.arange(-3.5, 4)
        scale = scales[np.argmin(losses(theta * scales))]
    return float(scale)


def conflicts(
    genome: Genome, genes: np.ndarray, parts: pd.DataFrame, losses: Losses
) -> pd.DataFrame:
    """The entries of the knowledge that the feedback would be much likelier without.

    Each gene that rests against an entry is moved past it, and its neighbours follow. A badly
    wrong entry bends the rest, which then press on sound ones. So the worst is overruled before the
    next is judged.
    """
    columns = ["entry", "attribute", "part", "value", "feedback_prefers", "log_likelihood_gain"]
    constraints, n = genome.chain.constraints, len(genome.schema)
    pushes = []  # (gene, the end that it is pushed to, source)
    for gene, lower, upper, source in constraints.bounds:
        if gene != genome.layout.parts[genome.schema.owner[gene]].equal:
            pushes += [(gene, 0.0, source)] * bool(0 < lower > genes[gene] - _AT_THE_BOUND)
            pushes += [(gene, 1.0, source)] * bool(1 > upper < genes[gene] + _AT_THE_BOUND)
    for higher, lower, source, strict in constraints.orders:
        if (strict or higher < n) and genes[higher] - genes[lower] < _AT_THE_BOUND:
            pushes += [(higher, 0.0, source), (lower, 1.0, source)]
    if not pushes:
        return pd.DataFrame(columns=columns)
    pushes = sorted(pushes, key=lambda push: -parts["evidence"].iat[push[0]])[:_MOST_TESTED]
    rows, ends, sources = (np.repeat(part, len(_TRIED)) for part in zip(*pushes, strict=True))
    ends = np.where(rows < n, ends * np.minimum(0.9, 0.1 + 4 * genes[rows]), ends)
    tried = genes[rows] + np.tile(_TRIED, len(pushes)) * (ends - genes[rows])
    trials = parts.iloc[rows].assign(entry=sources, feedback_prefers=tried, gene=rows)
    monotone = Chain([Monotony()], genome.layout).projection
    found = []
    while len(trials):
        held = np.arange(len(genes))[:, None] == trials["gene"].to_numpy()
        wanted = np.where(held, trials["feedback_prefers"].to_numpy(), genes[:, None])
        moved = monotone.following(wanted, held)
        theta = genome.schema.drops(np.column_stack([genes, moved]))
        values = losses(theta * likeliest_scale(genome, genes, losses))
        gains = values[0] - values[1:]
        worst = gains.argmax()
        if gains[worst] < _CONVINCING:
            break
        found.append(trials.iloc[worst].to_dict() | {"log_likelihood_gain": gains[worst]})
        genes = moved[:, worst]
        trials = trials[(gains >= _CONVINCING) & (trials["entry"] != found[-1]["entry"])]
    return pd.DataFrame(found, columns=columns)
