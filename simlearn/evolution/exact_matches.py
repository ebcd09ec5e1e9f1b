"""Keeping the default's faith in an exact match wherever the evidence has never gone against it.

If equal symbols have won every time, the evidence bounds their lead only from below. The mean of
the plausible measures may then give less of a lead than the default did, on no evidence at all.
"""

from collections.abc import Callable

import numpy as np

from simlearn.genome.genome import Genome

_DECISIVE = 2.0  # times all the weights together
_ROUNDING = 1e-9


def with_exact_matches_kept(
    genome: Genome, genes: np.ndarray, errors: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The genes, with each unbeaten match worth at least the mean weight of the other attributes.

    `errors` scores columns of θ.
    """
    schema, n = genome.schema, len(genome.schema)
    theta = schema.drops(genes)
    leeway = genome.chain.constraints.leeway
    leads, shortfalls = [], []
    for part, attribute in zip(genome.layout.parts, schema.attributes, strict=True):
        is_stated = np.isfinite(leeway[part.weight]) or np.isfinite(leeway[part.genes]).any()
        if attribute.form != "table" or n == 1 or is_stated or not genes[part.weight]:
            continue
        unequal = np.setdiff1d(np.arange(part.genes.start, part.genes.stop), part.equal)
        least = theta[unequal[unequal < part.core.stop]].min(initial=np.inf)
        if (shortfall := (1 - genes[part.weight]) / (n - 1) - least) > 0:
            leads.append(np.isin(np.arange(len(theta)), [part.weight, *unequal]))
            shortfalls.append(shortfall)
    if not leads:
        return genes
    lead = np.column_stack(leads)
    now, *if_decisive = errors(np.column_stack([theta, theta[:, None] + _DECISIVE * lead]))
    unbeaten = np.array(if_decisive) <= now + _ROUNDING
    if not unbeaten.any():
        return genes
    raised = genome.from_drops(theta + lead @ (unbeaten * shortfalls))
    raised[:n] /= raised[:n].sum()
    raised = genome.repair(raised[:, None])
    return raised[:, 0] if errors(schema.drops(raised))[0] <= now + _ROUNDING else genes
