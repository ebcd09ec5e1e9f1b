"""The contract of the compiled kernels: for every structure, they compute what `Structure` does."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structured_measures import slow_similarity, structured_measure

from simlearn.base.lanes import NARROW
from simlearn.fitness.objectives import tiled
from simlearn.fitness.placing import place
from simlearn.structure import kernels
from simlearn.structure.structure import Group, Structure, as_factors
from simlearn.structure.wiring import wire, wiring_of

LEARNED = ["sum", "weakest", "product"]
every_combination = pytest.mark.parametrize("combine", LEARNED)


def random_seeds(test):
    return settings(max_examples=12)(given(seed=st.integers(0, 10**6))(test))


class Pairs:
    """Lists of uneven length for a random measure, with gaps in the cases and in the queries."""

    def __init__(self, seed, combine):
        self.measure, self.cases, self.queries = structured_measure(seed, combine, 20, 8)
        self.schema = schema = self.measure.schema
        self.rng = np.random.default_rng(seed)
        sizes = self.rng.integers(1, 6, len(self.queries))
        self.query_rows = np.arange(len(sizes)).repeat(sizes)
        self.case_rows = self.rng.integers(len(self.cases), size=sizes.sum())
        asked = schema.encode_queries(self.queries, self.cases.columns)
        offered, starts = schema.encode_cases(self.cases), np.cumsum([0, *sizes])
        self.placed = place(schema, asked, offered, np.arange(len(sizes)), self.case_rows, starts)
        self.asked = [column[self.query_rows] for column in asked]
        self.places = schema.place(asked, offered, self.query_rows, self.case_rows)

    def random_theta(self):
        """Without ties, at which a minimum has no gradient."""
        weights = self.rng.uniform(0.1, 1, (len(self.schema), NARROW))
        theta = weights[self.schema.owner] * self.rng.uniform(0.05, 0.95, (self.schema.n_genes, 1))
        theta[: len(weights)] = weights
        return theta

    def reference(self, structure, theta, on=True):
        """Each pair's distance and total, from `Structure` and in double precision."""
        n, (gene, fraction), padded = len(self.schema), self.places, np.append(theta, 0)
        local = 1 - (padded[gene] + fraction * (padded[gene + 1] - padded[gene])) / theta[:n]
        shifts = structure.shifts(self.asked[n:]) if structure.factors else 1
        weights = theta[:n] * on * self.schema.given(self.asked) * shifts
        of_groups = [
            (np.ma.min if within == "best" else np.ma.sum)(
                np.ma.masked_equal(weights[:, list(members)], 0), axis=1
            ).filled(0)
            for members, within in structure.all_groups(n)
        ]
        total = (np.sum if structure.combine == "sum" else np.max)(of_groups, axis=0)
        return total * (1 - structure.similarity(local, weights)), total

    def random_lanes(self):
        """For each lane, a structure without contexts, and the attributes that it has."""
        lanes, n = [], len(self.schema)
        for combine in self.rng.choice(LEARNED, NARROW):
            place = np.append(0, self.rng.integers(-1, self.rng.integers(1, 5), n - 1))
            groups = tuple(
                Group(tuple(np.flatnonzero(place == g).tolist()), self.rng.choice(["sum", "best"]))
                for g in np.unique(place[place >= 0])
            )
            lanes.append((Structure(groups, combine), place >= 0))
        return lanes


def slope_of(function, step=1e-7):
    return (function(step) - function(-step)) / (2 * step)


@every_combination
@random_seeds
def test_a_measure_scores_as_its_file_says(combine, seed):
    pairs = Pairs(seed, combine)
    measure, schema = pairs.measure, pairs.schema
    wiring = wiring_of(measure.structure, schema, measure.genes[: len(schema)] > 0)
    tile = tiled(schema.drops(measure.genes)[:, None], NARROW)[0]
    distances, totals, _ = kernels.scores_of(pairs.placed, wiring, tile)
    totals = pairs.placed.given @ tile[: len(schema)] if wiring is None else totals
    document = measure.to_dict()
    expected = [
        slow_similarity(document, pairs.queries.iloc[query], pairs.cases.iloc[case])
        for query, case in zip(pairs.query_rows, pairs.case_rows, strict=True)
    ]
    found = 1 - distances[:, 0] / totals[pairs.query_rows, 0].clip(1e-20)
    np.testing.assert_allclose(found, expected, atol=2e-4)


@random_seeds
def test_each_lane_has_its_own_structure_and_its_own_gradient(seed):
    pairs = Pairs(seed, "sum")
    lanes, theta = pairs.random_lanes(), pairs.random_theta()
    wiring = wire([(structure.groups, structure.combine) for structure, _ in lanes])
    tile = tiled(theta, NARROW)[0]
    distances, totals, _ = scores = kernels.scores_of(pairs.placed, wiring, tile)
    slopes = pairs.rng.standard_normal(distances.shape, np.float32)
    gradient = kernels.gradient_of(pairs.placed, wiring, tile, scores, slopes).theta[:-1]
    along = pairs.rng.standard_normal(len(theta))
    for lane, (structure, on) in enumerate(lanes):

        def moved(step, structure=structure, on=on, lane=lane):
            return pairs.reference(structure, theta[:, lane] + step * along, on)[0]

        distance, total = pairs.reference(structure, theta[:, lane], on)
        np.testing.assert_allclose(distances[:, lane], distance, atol=1e-5)
        np.testing.assert_allclose(totals[pairs.query_rows, lane], total, atol=1e-5)
        expected = slopes[:, lane] @ slope_of(moved)
        assert gradient[:, lane] @ along == pytest.approx(expected, abs=1e-3)


@every_combination
@random_seeds
def test_the_gradients_by_genes_factors_and_shares_match_finite_differences(combine, seed):
    pairs = Pairs(seed, combine)
    structure, schema, rng = pairs.measure.structure, pairs.schema, pairs.rng
    theta, n = pairs.random_theta()[:, 0], len(pairs.schema)
    # The plain sum's kernel takes a query's gap for equality, which a random θ does not score 1.
    wiring = wiring_of(structure, schema, np.ones(n, bool))
    wiring = wiring or wire([(structure.all_groups(n), "sum")])
    slopes = rng.standard_normal((len(pairs.case_rows), NARROW), np.float32)
    tile = tiled(theta[:, None], NARROW)[0]
    scores = kernels.scores_of(pairs.placed, wiring, tile)
    gradient = kernels.gradient_of(pairs.placed, wiring, tile, scores, slopes, by_shares=True)

    def expected(moved):
        slope = slopes[:, 0] @ slope_of(lambda step: pairs.reference(*moved(step))[0])
        return pytest.approx(slope, rel=1e-4, abs=1e-3)

    along = rng.standard_normal(len(theta))
    assert gradient.theta[:-1, 0] @ along == expected(lambda s: (structure, theta + s * along))

    shifts = [rng.standard_normal(np.shape(table)) for table in structure.factors]

    def shifted(step):
        tables = zip(structure.factors, shifts, strict=True)
        factors = tuple(as_factors(table * np.exp(step * shift)) for table, shift in tables)
        return replace(structure, factors=factors), theta

    by_context = zip(gradient.log_factors, shifts, strict=True)
    assert sum((by[: len(one), :, 0] * one).sum() for by, one in by_context) == expected(shifted)

    # A share in a sum scales all of its attribute.
    summed = ~wiring.best.repeat(np.diff(wiring.starts))
    growth = np.zeros(n)
    growth[wiring.members[summed]] = rng.standard_normal(summed.sum())
    found = gradient.shares[:, 0] @ growth[wiring.members]
    assert found == expected(lambda s: (structure, theta * (1 + s * growth[schema.owner])))
