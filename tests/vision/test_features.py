import copy

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from simlearn import CaseClassifier, Feedback, MeasureLearner
from simlearn.vision import Backbone, DeepFeatures
from simlearn.vision.crossfit import deal_folds, held_out_features
from simlearn.vision.readout import Readout
from simlearn.vision.samples import small_network


def accuracy(features, train, new):
    model = make_pipeline(features, KNeighborsClassifier(3)).fit(train["image"], train["label"])
    return model.score(new["image"], new["label"])


def test_a_dense_layer_improves_on_raw_features(small, train, new):
    raw = accuracy(DeepFeatures(small, location="convolutions"), train, new)
    assert accuracy(DeepFeatures(small), train, new) > raw


@pytest.mark.parametrize(
    ("options", "width"),
    [
        ({"n_features": 5}, 5),
        ({"multi_net": True}, 12),
        ({"multi_net": True, "n_features": 13}, 18),
        ({"location": "convolutions", "n_features": 8}, 8),
    ],
)
def test_each_design_gives_useful_features(small, train, new, options, width):
    features = DeepFeatures(small, folds=3, **options)
    assert accuracy(features, train, new) > 0.45  # chance is 0.17
    assert list(features.importances_.index) == [f"deep_{at}" for at in range(width)]
    assert features.importances_.sum() == pytest.approx(1)


def test_fewer_raw_features_are_principal_components(small, train):
    images = train["image"].rename(lambda at: f"flower {at}")
    expected = PCA(3).fit_transform(DeepFeatures(small).fit_transform(iter(images)))
    found = DeepFeatures(small, n_features=3).fit_transform(images)
    assert found.index.equals(images.index)
    np.testing.assert_allclose(found.abs(), np.abs(expected), atol=1e-4)


@pytest.mark.parametrize("training", ["fine_tune", "scratch"])
def test_training_the_backbone_improves_it_and_spares_the_original(small, train, new, training):
    state, weights = torch.get_rng_state(), small.network[0][0].weight.clone()
    options = {"location": "convolutions", "folds": None}
    frozen = accuracy(DeepFeatures(small, **options), train, new)
    trained = DeepFeatures(small, training=training, epochs=10, **options)
    assert accuracy(trained, train, new) > frozen
    assert torch.equal(small.network[0][0].weight, weights)
    assert torch.equal(torch.get_rng_state(), state)


def test_from_scratch_keeps_nothing_of_a_pretrained_model(transformer_folder, train):
    def likeness(training):
        features = DeepFeatures(transformer_folder, training=training, epochs=1, folds=None)
        after = features.fit(train["image"][:12], train["label"][:12]).backbone_.network
        return np.corrcoef(positions(before), positions(after))[0, 1]

    def positions(network):
        return network.embeddings.position_embeddings.detach().cpu().flatten()

    before = Backbone(transformer_folder).network
    assert likeness("fine_tune") > 0.99 and abs(likeness("scratch")) < 0.3


def test_a_head_cannot_pass_off_random_labels_as_learnable(resnet, train):
    labels = np.random.default_rng(0).permutation(train["label"])

    def apparent(folds):
        table = (
            DeepFeatures(resnet, folds=folds).fit(train["image"], labels).transform(train["image"])
        )
        return cross_val_score(KNeighborsClassifier(3), table, labels).mean()

    assert apparent(None) > 0.7 and apparent(5) < 0.35


def test_the_learner_trusts_the_attribute_that_really_tells(resnet, train, new):
    """The labels are unrelated to the pictures, and the attribute is right nine times in ten."""
    rng = np.random.default_rng(0)
    labels, new_labels = (rng.permutation(np.arange(len(part)) % 2) for part in (train, new))
    features = DeepFeatures(resnet, n_features=4).fit(train["image"], labels)

    def table(part, truth):
        return features.transform(part["image"]).assign(ring=truth ^ (part.index % 10 == 0))

    model = CaseClassifier(seeds=[features.importances_, "forest"], random_state=0)
    model.fit(table(train, labels), labels)
    assert model.score(table(new, new_labels), new_labels) > 0.8


@pytest.mark.parametrize("as_vector", [False, True])
def test_importances_seed_learning_from_feedback(small, train, as_vector):
    features = DeepFeatures(small, n_features=5, folds=3, as_vector=as_vector)
    cases = features.fit_transform(train["image"], train["label"])
    cases["lot"] = np.random.default_rng(0).random(len(cases))
    rankings = {query: [query + 6, query + 1] for query in range(50)}  # the same kind first
    learner = MeasureLearner(seeds=[features.importances_, "forest"], generations=5, random_state=0)
    learner.fit(cases, Feedback.from_rankings(rankings))
    assert learner.score(cases, Feedback.from_rankings(rankings)) > 0.65
    assert features.balance(learner.measure_)["deep"] > 0.7


def test_importance_goes_to_the_channels_that_the_network_uses():
    rng, labels = np.random.default_rng(0), torch.arange(200) % 4
    pooled = torch.from_numpy(rng.standard_normal((200, 10), dtype=np.float32))
    pooled[:, 3] += 2 * (labels % 2)
    pooled[:, 7] += 2 * (labels // 2)
    pooled[:, 0] *= 2  # the widest spread, and no information
    importances = (
        Readout(10, 4, None, False, False).fit(pooled, labels, rng).importances(pooled, labels)
    )
    assert set(np.argsort(importances)[-2:]) == {3, 7}


def test_held_out_features_are_translated_between_networks():
    rng = np.random.default_rng(0)
    final = rng.standard_normal((90, 6))
    found = held_out_features(final, np.arange(90) % 3, lambda _: final[:, rng.permutation(6)] * -2)
    np.testing.assert_allclose(found, final, atol=0.01)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(*[st.integers(0, 20)] * 2, st.integers(0, 2)), max_size=30))
def test_copies_and_groups_never_straddle_folds(rows):
    images = pd.DataFrame([*rows, (50, 50, 0), (51, 51, 1)], columns=["digest", "group", "label"])
    digests, rng = list(images["digest"].astype(str)), np.random.default_rng(0)
    images["fold"] = deal_folds(digests, images["group"], images["label"].to_numpy(), 3, rng)
    assert images["fold"].nunique() > 1
    for unit in ("digest", "group"):
        assert images.groupby(unit)["fold"].nunique().max() == 1


def test_one_image_a_class_is_enough(small, train, new):
    features = DeepFeatures(small).fit(train["image"][:2], train["label"][:2])
    assert np.isfinite(features.transform([*train["image"][:2], new["image"][0]])).all(axis=None)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"location": "conv"}, "location must be one of"),
        ({"location": "dense"}, "need labels"),
        ({"training": "fine_tune"}, "need labels"),
        ({"n_features": 0}, "n_features"),
        ({"n_features": 33}, "principal components"),
        ({"folds": 1}, "folds"),
        ({"layer": "1"}, "to the Backbone"),
    ],
)
def test_bad_settings_are_refused(small, train, options, reason):
    with pytest.raises(ValueError, match=reason):
        DeepFeatures(small, **options).fit(train["image"])


def test_a_trained_module_is_saved_with_its_weights(small, train, new, tmp_path):
    features = DeepFeatures(small, training="scratch", epochs=1, folds=2)
    features.fit(train["image"], train["label"]).save(tmp_path / "model")
    with pytest.raises(ValueError, match="pass one like it"):
        DeepFeatures.load(tmp_path / "model")
    with pytest.raises(ValueError, match="do not fit"):
        DeepFeatures.load(tmp_path / "model", small_network(width=8))
    loaded = DeepFeatures.load(tmp_path / "model", small_network(random_state=5), cache=False)
    images = [*train["image"][:4], *new["image"][:4]]
    pd.testing.assert_frame_equal(loaded.transform(images), features.transform(images), atol=1e-3)
    pd.testing.assert_series_equal(loaded.importances_, features.importances_)


def test_a_named_backbone_is_saved_by_name(resnet, train, tmp_path):
    features = DeepFeatures(resnet).fit(train["image"][:4])
    features.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 200_000
    loaded, images = DeepFeatures.load(tmp_path / "model"), train["image"][:4]
    pd.testing.assert_frame_equal(loaded.transform(images), features.transform(images), atol=0.05)
    changed = copy.deepcopy(resnet.network)
    next(changed.parameters()).data += 1
    with pytest.raises(ValueError, match="are not those"):
        DeepFeatures.load(tmp_path / "model", changed)
