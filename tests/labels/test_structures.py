"""Labels get the structures that feedback gets."""

import numpy as np
import pandas as pd
import pytest
from cut_fits import interrupted

from simlearn import CaseClassifier, CaseRegressor
from simlearn.fitness.objectives import tiled
from simlearn.fitness.placing import place
from simlearn.labels.neighbours import drops_of
from simlearn.structure import kernels
from simlearn.structure.wiring import wiring_of

STATED = [
    {"contexts": [{"column": "mode"}]},
    {"groups": [{"attributes": ["a", "b"], "combine": "best"}]},
    {"combine": "product"},
    {"combine": "weakest", "merits": [{"of": "a"}]},
]


def modes(n, seed=0):
    """In each mode a wave along another column decides, and the others are noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n, 3)), columns=list("abc"))
    mode = rng.integers(3, size=n)
    y = np.sin(25 * X.to_numpy()[np.arange(n), mode]) + rng.normal(0, 0.05, n)
    return X.assign(mode=np.array(list("xyz"))[mode]), y


def test_a_context_is_found_where_it_helps_and_sum_rules_it_out():
    found, plain = (
        CaseRegressor(structure=structure, random_state=0, n_jobs=1).fit(*modes(500))
        for structure in ("auto", "sum")
    )
    assert [context.column for context in found.measure_.schema.contexts] == ["mode"]
    assert plain.measure_.is_plain_sum
    new, truth = modes(500, 1)
    errors = [np.abs(model.predict(new) - truth).mean() for model in (found, plain)]
    assert errors[0] < 0.6 * errors[1]
    assert found.validation_error_ == pytest.approx(errors[0], rel=0.25)


def test_a_fit_that_is_interrupted_in_the_search_ends_the_same(tmp_path):
    data, settings = modes(250), {"random_state": 0, "n_jobs": 1}
    whole = CaseRegressor(**settings).fit(*data)
    model = CaseRegressor(checkpoint=tmp_path / "fit", **settings)
    assert interrupted(model, data, 1, "structure").measure_.is_plain_sum
    assert model.fit(*data).measure_ == whole.measure_
    assert model.predict(data[0][:9]).tolist() == whole.predict(data[0][:9]).tolist()


def test_a_plain_target_gets_a_plain_measure():
    X = modes(300)[0]
    y = np.sin(6 * X.a) * np.sin(6 * X.b) + np.random.default_rng(0).normal(0, 0.5, len(X))
    assert CaseRegressor(random_state=0).fit(X, y).measure_.is_plain_sum


@pytest.mark.parametrize("structure", STATED)
def test_any_structure_predicts_explains_and_is_saved(structure, tmp_path):
    (X, y), new = modes(100), modes(12, 1)[0]
    new.loc[0, "a"], new.loc[1, "mode"] = np.nan, None
    model = CaseRegressor({"structure": structure}, generations=1, random_state=0).fit(X, y)
    assert not model.measure_.is_plain_sum
    lines = model.explain(new)
    means = (lines["share"] * lines["adapted"]).groupby(lines["query"]).sum()
    assert means.to_numpy() == pytest.approx(model.predict(new))
    cited = lines.dropna(subset="similarity")
    parts = cited.filter(like="similarity: ").sum(axis=1)
    assert parts.to_numpy() == pytest.approx(cited["similarity"].to_numpy())
    model.save(tmp_path / "model.json")
    assert CaseRegressor.load(tmp_path / "model.json").predict(new).tolist() == (
        model.predict(new).tolist()
    )
    assert model.kneighbors(n_neighbors=2)[1].shape == (100, 2)
    given = CaseClassifier().fit(X, y > 0, measure=model.measure_)
    assert given.predict_proba(new).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("structure", STATED)
def test_votes_are_cast_at_the_distances_that_were_learned(structure):
    X, y = modes(40)
    measure = CaseRegressor({"structure": structure}, generations=1).fit(X, y).measure_
    schema, rows = measure.schema, np.arange(40)
    asked, offered = schema.encode_queries(X), schema.encode_cases(X[::-1])
    placed = place(schema, asked, offered, rows, rows, np.arange(41))
    wiring = wiring_of(measure.structure, schema, measure.genes[: len(schema)] > 0)
    theta = tiled(schema.drops(measure.genes)[:, None], 8)[0]
    drops = drops_of(measure.pair_similarities(asked, offered)[:, None], measure, asked)
    assert drops[:, 0] == pytest.approx(kernels.scores_of(placed, wiring, theta)[0][:, 0], abs=1e-4)


def test_text_gets_the_comparison_that_predicts():
    def codes(n, seed):
        """A class has its own stem, which is never a whole word."""
        rng = np.random.default_rng(seed)
        stems, y = (
            ["".join(s) for s in letters(np.random.default_rng(9), 12, 6)],
            rng.integers(12, size=n),
        )
        texts = [
            f"{stems[c]}{''.join(end)} {''.join(other)}"
            for c, end, other in zip(y, letters(rng, n, 4), letters(rng, n, 5), strict=True)
        ]
        return pd.DataFrame({"code": texts}), y

    def letters(rng, n, length):
        return rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (n, length))

    knowledge = {"attributes": {"code": {"kind": "text"}}}
    model = CaseClassifier(knowledge, random_state=0, n_jobs=1).fit(*codes(120, 0))
    assert model.score(*codes(100, 1)) > 0.9
