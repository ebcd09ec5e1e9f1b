"""A small network that turns a candidate's evidence into the log-odds that it is the answer."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

WIDTH = 64
BATCH = 64
EPOCHS = 6
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.2

Weights = dict[str, np.ndarray]


class Examples(NamedTuple):
    """Training queries, each with the same number of slots for candidates.

    Slot 0 holds the answer if a path reaches it. A sampled rival's `offset` includes the log of
    how many rivals it stands for, and that of an empty slot is minus infinity.
    """

    candidates: np.ndarray  # [queries, slots, columns]
    queries: np.ndarray  # [queries, columns]
    step: np.ndarray  # [queries]
    offset: np.ndarray  # [queries, slots]

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(part[rows] for part in self))


class Scorer:
    """Corrects the log of a candidate's untrained strength; all-zero weights change nothing."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def corrections(
        self, candidates: np.ndarray, queries: np.ndarray, offsets: np.ndarray, step: int
    ) -> np.ndarray:
        """One value for each candidate; rows `offsets[q]` to `offsets[q + 1]` are query q's."""
        weights = self.weights
        # A relation added after training has the last row, which training uses for any relation.
        step = min(step, len(weights["step"]) - 1)
        out = weights["out"] + weights["step_out"][step]
        corrections = np.empty(len(candidates), np.float32)
        # Query by query, the layers stay in the cache and rounding does not depend on the batch.
        for query, (start, stop) in zip(queries, pairwise(offsets), strict=True):
            context = query @ weights["query"] + weights["step"][step] + weights["bias"]
            corrections[start:stop] = _layers(weights, candidates[start:stop], context)[1] @ out
        return corrections


def shapes(n_columns: int, n_query_columns: int, n_steps: int) -> dict[str, tuple[int, ...]]:
    return {
        "candidate": (n_columns, WIDTH),
        "query": (n_query_columns, WIDTH),
        "step": (n_steps + 1, WIDTH),
        "bias": (WIDTH,),
        "hidden": (WIDTH, WIDTH // 2),
        "hidden_bias": (WIDTH // 2,),
        "out": (WIDTH // 2,),
        "step_out": (n_steps + 1, WIDTH // 2),
    }


def train_scorer(examples: Examples, n_steps: int, rng: np.random.Generator) -> Scorer:
    """Fit by AdamW. Standardises `examples` in place."""
    sizes = shapes(examples.candidates.shape[2], examples.queries.shape[1], n_steps)
    weights = {name: np.zeros(shape, np.float32) for name, shape in sizes.items()}
    for name in ("candidate", "query", "hidden"):
        weights[name] += rng.normal(0, len(weights[name]) ** -0.5, sizes[name])
    sample = examples.take(rng.permutation(len(examples.step))[:2000])
    scales = {
        "candidate": _standardise(
            examples.candidates, sample.candidates[np.isfinite(sample.offset)]
        ),
        "query": _standardise(examples.queries, sample.queries),
    }
    mean = {name: np.zeros_like(value) for name, value in weights.items()}
    square = {name: np.zeros_like(value) for name, value in weights.items()}
    batch_size = np.clip(len(examples.step) // 100, 16, BATCH)
    order = np.concatenate([rng.permutation(len(examples.step)) for _ in range(EPOCHS)])
    batches = np.array_split(order, max(len(order) // batch_size, 1))
    for update, rows in enumerate(batches, start=1):
        batch = examples.take(rows)
        batch.step[rng.random(len(rows)) < 0.1] = n_steps
        rate = LEARNING_RATE * min(update / 50, 1 - (update - 1) / len(batches))
        for name, gradient in loss(weights, batch)[1].items():
            mean[name] += 0.1 * (gradient - mean[name])
            square[name] += 0.01 * (gradient**2 - square[name])
            spread = np.sqrt(square[name] / (1 - 0.99**update)) + 1e-4
            weights[name] -= rate * (mean[name] / spread + WEIGHT_DECAY * weights[name])
    untrained = np.setdiff1d(np.arange(n_steps), examples.step)
    for name in ("step", "step_out"):
        weights[name][untrained] = weights[name][n_steps]
    # Fold the standardisation into the first layer.
    for name, (centre, scale) in scales.items():
        weights[name] /= scale[:, None]
        weights["bias"] -= centre @ weights[name]
    return Scorer(weights)


def loss(weights: Weights, batch: Examples) -> tuple[float, Weights]:
    """Mean cross-entropy of the answer among its rivals and "none of these", and its gradient."""
    n, slots, n_columns = batch.candidates.shape
    inputs = batch.candidates.reshape(-1, n_columns)
    context = batch.queries @ weights["query"] + weights["step"][batch.step] + weights["bias"]
    first, second = _layers(weights, inputs, np.repeat(context, slots, axis=0))
    second = second.reshape(n, slots, -1)
    out = weights["out"] + weights["step_out"][batch.step]
    logits = np.zeros((n, slots + 1), second.dtype)  # the last is "none of these"
    logits[:, :slots] = (second @ out[:, :, None])[:, :, 0] + batch.offset
    log_chances = log_softmax(logits, axis=1)
    truth = np.arange(n), np.where(np.isfinite(batch.offset[:, 0]), 0, slots)

    # The floor keeps subnormal numbers, which are slow, out of the products.
    error = np.exp(np.maximum(log_chances, -30))
    error[truth] -= 1
    error = error[:, :slots] / n
    d_out = (error[:, None, :] @ second)[:, 0]
    d_second = (error[:, :, None] * out[:, None, :] * (second > 0)).reshape(n * slots, -1)
    d_first = d_second @ weights["hidden"].T
    d_first *= first > 0
    d_context = np.ones(slots, d_first.dtype) @ d_first.reshape(n, slots, -1)
    gradients = {
        "candidate": inputs.T @ d_first,
        "query": batch.queries.T @ d_context,
        "step": np.zeros_like(weights["step"]),
        "bias": d_context.sum(axis=0),
        "hidden": first.T @ d_second,
        "hidden_bias": np.ones(n * slots, d_second.dtype) @ d_second,
        "out": d_out.sum(axis=0),
        "step_out": np.zeros_like(weights["step_out"]),
    }
    np.add.at(gradients["step"], batch.step, d_context)
    np.add.at(gradients["step_out"], batch.step, d_out)
    return -float(log_chances[truth].mean()), gradients


def _layers(weights: Weights, inputs: np.ndarray, context: np.ndarray) -> tuple[np.ndarray, ...]:
    first = inputs @ weights["candidate"]
    first += context
    np.maximum(first, 0, out=first)
    second = first @ weights["hidden"]
    second += weights["hidden_bias"]
    return first, np.maximum(second, 0, out=second)


def _standardise(values: np.ndarray, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Inputs are logarithms, so a spread below 1 is small in earnest and is not blown up.
    centre = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    scale = np.maximum(sample.std(axis=0), 1)
    values -= centre
    values /= scale
    return centre, scale
