import copy
import io

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from torch import nn

from simlearn import Measure
from simlearn.vision import Backbone, DeepFeatures, PrototypeTree, files, plot_retrieved
from simlearn.vision.explanation import BOX
from simlearn.vision.regions import Regions
from simlearn.vision.tree import Tree

# Node 0 leads left to node 1 and right to node 2.
BALANCED = [[-1, -1, 0], [-1, 1, 0], [1, 0, -1], [1, 0, 1]]
# Node 0 leads left to a leaf and right to node 1, which leads left to node 2.
LOPSIDED = [[-1, 0, 0], [1, -1, -1], [1, -1, 1], [1, 1, 0]]


def tree_of(turns, leaves, gate="cosine"):
    state = {"turns": turns, "leaves": leaves, "thresholds": [0, 0, 0], "log_sharpness": [0, 0, 0]}
    state |= {"weight": np.eye(3), "bias": [0, 0, 0], "prototypes": np.eye(3), "sources": np.eye(3)}
    return Tree(gate, {name: torch.tensor(value).float() for name, value in state.items()})


@pytest.fixture(scope="module")
def forest(resnet, train):
    model = PrototypeTree(resnet, n_trees=2, epochs=16, random_state=0)
    return model.fit(train["image"], "$" + train["label"] + "^$")


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.lists(st.floats(-3, -0.01), min_size=3, max_size=3), st.sampled_from(["cosine", "distance"])
)
def test_routing_is_the_product_of_the_gates(nearest, gate):
    a, b, c = np.exp(nearest) if gate == "distance" else 1 / (1 + np.exp(-np.array(nearest)))
    reach = [1 - a, a * (1 - b) * (1 - c), a * (1 - b) * c, a * b]
    tree, batch = tree_of(LOPSIDED, np.eye(4), gate), torch.tensor([nearest])
    np.testing.assert_allclose(tree.probabilities(batch, "soft").detach()[0], reach, atol=1e-5)
    assert reach[tree.leaf(batch, "best_leaf")] == pytest.approx(max(reach), abs=1e-5)
    assert tree.leaf(batch, "greedy") == (0 if a <= 0.5 else 3 if b > 0.5 else 2 if c > 0.5 else 1)


def test_the_papers_gate_is_exp_of_minus_the_distance_to_the_nearest_patch():
    regions = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
    tree = tree_of(BALANCED, np.eye(4), "distance")
    distances = torch.cdist(torch.sigmoid(regions), torch.eye(3)).amin(1)
    torch.testing.assert_close(tree.presence(tree.match(regions)[0]), torch.exp(-distances))


def test_pruning_drops_undecided_leaves_and_idle_questions():
    undecided = tree_of(BALANCED, [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8], [0.7, 0.3]]).pruned(0.55)
    assert undecided.turns.tolist() == [[-1, 0], [1, -1], [1, 1]]
    assert undecided.prototypes.argmax(1).tolist() == [0, 2]
    idle = tree_of(LOPSIDED, [[0.9, 0.1], [0.2, 0.8], [0.1, 0.9], [0.3, 0.7]]).pruned(0.55)
    assert idle.turns.tolist() == [[-1], [1]]
    assert len(tree_of(BALANCED, np.full((4, 2), 0.5)).pruned(0.55)) == 3


def test_with_context_only_regions_like_the_class_token_are_kept():
    patches = torch.tensor([[[-1.0, 1], [4, 1], [0, 1], [0, 3], [8, 0]]])  # the last is the token
    described, places = Regions((2, 2), 1, 0.5).describe(patches)
    assert (described.tolist(), places.tolist()) == ([[[6, 0.5]]], [[1]])
    described, places = Regions((2, 2), 3, 0).describe(patches)
    assert (described.tolist(), places.tolist()) == ([[[0.75, 1.5]] * 4], [[0, 1, 2, 3]])


@pytest.mark.parametrize("inference", ["soft", "best_leaf", "greedy"])
def test_trees_classify_new_images(forest, new, inference):
    model = copy.copy(forest).set_params(inference=inference)
    assert model.score(new["image"], "$" + new["label"] + "^$") > 0.8
    np.testing.assert_allclose(model.predict_proba(new["image"]).sum(1), 1)


def test_the_papers_gate_learns(small, train, new):
    model = PrototypeTree(small, gate="distance", epochs=16, random_state=0)
    assert model.fit(train["image"], train["petals"]).score(new["image"], new["petals"]) > 0.8


def test_every_prototype_is_a_region_of_its_training_image(forest, train):
    for number in range(2):
        parts = forest.prototypes_.query(f"tree == {number}")
        images = [train["image"][int(name)] for name in parts["image"]]
        nearest = torch.cat([found[number][1] for _, found in forest._matches(images)])
        np.testing.assert_allclose(nearest.diagonal(), 1, atol=1e-4)


def test_marked_regions_lie_on_what_decides():
    """A network that sees only each patch's colour, on wide pictures with one coloured spot."""
    rng = np.random.default_rng(0)

    def spotted(colour, left, top):
        picture = Image.fromarray(rng.integers(110, 130, (64, 96, 3), dtype=np.uint8))
        picture.paste(colour, (left, top, left + 16, top + 16))
        return picture

    colours = ["red", "blue"] * 8
    images = [spotted(colour, *rng.integers((24, 8), (56, 40))) for colour in colours]
    model = PrototypeTree(Backbone(nn.AvgPool2d(4), image_size=32), epochs=8, random_state=0)
    colour = model.fit(images, colours).prototypes_["label"].iloc[0]
    steps = model.explain(spotted(colour, 54, 10))
    left, top, right, bottom = steps.loc[0, BOX]
    assert steps.loc[0, "present"] and steps.attrs["label"] == colour
    assert 54 <= (left + right) / 2 <= 70 and 10 <= (top + bottom) / 2 <= 26


def test_training_images_look_no_surer_than_new_ones(small, train, new):
    """With labels that are pure noise, whatever a tree claims has been memorised."""
    noise = np.random.default_rng(0).integers(2, size=len(train))

    def claims(folds):
        model = PrototypeTree(small, epochs=30, folds=folds, random_state=0)
        presence = model.fit(train["image"], noise).transform(train["image"]).iloc[:, 0]
        leaves = [model.explain(image).attrs["probability"] for image in new["image"][:10]]
        return np.mean(leaves), abs(np.corrcoef(presence, noise)[0, 1]), model.predict(new["image"])

    leaf, correlation, verdicts = claims(folds=5)
    memorised_leaf, memorised_correlation, same_verdicts = claims(folds=None)
    assert leaf < 0.7 < memorised_leaf and correlation < 0.7 * memorised_correlation
    np.testing.assert_array_equal(verdicts, same_verdicts)


def test_depth_is_limited_and_seeds_repeat(transformer_folder, train):
    model = PrototypeTree(Backbone(transformer_folder), max_depth=2, epochs=4, random_state=3)
    first, second = (clone(model).fit(train["image"], train["label"]) for _ in range(2))
    assert first.prototypes_["depth"].max() == 1
    pd.testing.assert_frame_equal(first.transform(train["image"]), second.transform(train["image"]))


def test_a_measure_retrieves_by_visible_parts(forest, train, new):
    cases, queries = forest.transform(train["image"]), forest.transform(new["image"])
    assert list(cases) == list(forest.prototypes_.index)
    found = Measure.default(cases).retrieve(queries, cases, k=2)
    kinds = train["label"][found["case"]].to_numpy(), new["label"][found["query"]].to_numpy()
    assert np.equal(*kinds).mean() > 0.75
    figure = plot_retrieved(found[:4], new["image"], train["image"], train["label"])
    shown = figure.axes[1].images[0].get_array()
    np.testing.assert_array_equal(shown, train["image"][found["case"][0]])


def test_pictures_show_every_patch_and_labels_stay_text(forest, new):
    whole, steps = forest.plot(1), forest.explain(new["image"][0], 1)
    assert len(whole.axes[0].images) == (forest.prototypes_["tree"] == 1).sum()
    path = forest.plot_path(new["image"][0], 1)
    marks = [axes.patches[0].get_bbox().extents for axes in path.axes[len(steps) :]]
    np.testing.assert_allclose(marks, steps[BOX])
    for figure in (whole, path):
        figure.savefig(io.BytesIO(), format="raw", dpi=20)  # "$…^$" would fail as mathematics


def test_a_saved_tree_predicts_and_draws_the_same(forest, new, tmp_path):
    forest.save(tmp_path / "tree")
    loaded = PrototypeTree.load(tmp_path / "tree", device="cpu")
    assert list(loaded.predict(new["image"])) == list(forest.predict(new["image"]))
    pd.testing.assert_frame_equal(loaded.transform(new["image"]), forest.transform(new["image"]))
    pd.testing.assert_frame_equal(loaded.prototypes_, forest.prototypes_)
    patches = [model.plot().axes[0].images[0].get_array() for model in (loaded, forest)]
    np.testing.assert_array_equal(*patches)


def test_damaged_newer_and_other_files_are_refused(forest, tmp_path, monkeypatch):
    path = tmp_path / "tree"
    forest.save(path)
    with pytest.raises(ValueError, match="but a simlearn prototype tree file"):
        DeepFeatures.load(path)
    whole = path.read_bytes()
    for damaged in (whole[:-9], whole[:-1] + bytes([whole[-1] ^ 1]), b""):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            PrototypeTree.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(files, "VERSION", files.VERSION + 1)
        forest.save(path)
    with pytest.raises(ValueError, match="upgrade simlearn"):
        PrototypeTree.load(path)


def test_bad_use_is_refused(forest, small, train):
    for options in ({"gate": "paper"}, {"n_trees": 0}, {"region_size": 2}, {"prune": 1.5}):
        with pytest.raises(ValueError, match=next(iter(options))):
            PrototypeTree(small, **options).fit(train["image"], train["label"])
    with pytest.raises(ValueError, match="no difference"):
        PrototypeTree(small, folds=None, epochs=1).fit([train["image"][0]] * 4, [0, 1, 0, 1])
    with pytest.raises(ValueError, match="from 0 to 1"):
        forest.plot(2)
    with pytest.raises(NotFittedError):
        PrototypeTree(small).predict(train["image"])
