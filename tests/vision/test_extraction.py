import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from simlearn.vision import Backbone, DeepFeatures
from simlearn.vision.extraction import Extractor
from simlearn.vision.samples import small_network


@pytest.fixture
def files(tmp_path, train):
    paths = [tmp_path / f"{at}.png" for at in range(11)]
    for path, image in zip(paths, train["image"], strict=False):
        image.save(path)
    return paths


@pytest.fixture
def counted():
    """A backbone, and the size of each batch that it is given."""
    backbone, batches = Backbone(small_network(), image_size=32), []
    backbone.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0])))
    return backbone, batches


def pooled(backbone, images, cache=False, batch_size=4):
    return np.array(Extractor(backbone, cache, batch_size, False).gather(images, "pooled")[1])


def test_features_are_those_of_the_models_own_pipeline(train):
    from transformers import AutoImageProcessor, AutoModel

    name, picture = "microsoft/resnet-18", train["image"][0].resize((384, 256))
    inputs = AutoImageProcessor.from_pretrained(name, backend="pil")(picture, return_tensors="pt")
    with torch.no_grad():
        expected = AutoModel.from_pretrained(name)(**inputs).pooler_output.flatten()
    found = DeepFeatures(name, pooling="mean", device="cpu").fit_transform([picture])
    np.testing.assert_allclose(found.iloc[0], expected, atol=0.02)


def test_a_transformer_gives_its_class_token_and_a_grid(transformer_folder, train):
    backbone = Backbone(transformer_folder, device="cpu")
    assert (backbone.grid, backbone.has_token) == ((4, 4), True)
    assert backbone.fingerprint == Backbone(transformer_folder, device="cpu").fingerprint
    view = torch.from_numpy(backbone.preprocessing.view(train["image"][0])).permute(2, 0, 1)
    tokens = backbone.network(view[None] / 127.5 - 1).last_hidden_state[0].detach()
    expected = [tokens[0], tokens[1:].mean(0), tokens[1:].amax(0)]
    np.testing.assert_allclose(pooled(backbone, [train["image"][0]])[0], expected, atol=1e-4)


def test_a_module_is_cut_at_the_layer_and_left_as_it_was():
    network = nn.Sequential(small_network(), nn.Flatten(), nn.Linear(512, 7), nn.Linear(3, 3))
    assert Backbone(network, "0.1", image_size=32).grid == (8, 8)
    assert Backbone(network, "2", image_size=32).channels == 7  # the last layer could not run
    assert network.training and not network[2]._forward_hooks
    with pytest.raises(ValueError, match=r"no layer '0\.11'.*'0\.1"):
        Backbone(network, "0.11")
    with pytest.raises(ValueError, match="224 × 224; check image_size"):
        Backbone(network, "2")


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(ValueError, match=f"cannot load the image model.*{tmp_path.name}"):
        Backbone(tmp_path)


def test_the_cache_goes_by_content(counted, files, tmp_path, train):
    backbone, batches = counted
    first = pooled(backbone, files, tmp_path / "cache")
    assert batches == [4, 4, 3]
    shutil.copy(files[5], tmp_path / "renamed.png")
    train["image"][40].save(files[0])
    second = pooled(backbone, [tmp_path / "renamed.png", *files], tmp_path / "cache")
    assert batches == [4, 4, 3, 1]
    np.testing.assert_array_equal(second[[0, 2]], first[[5, 1]])
    np.testing.assert_allclose(second[1], pooled(backbone, [train["image"][40]])[0], atol=1e-6)


def test_backbones_that_differ_share_no_cache():
    def fingerprint(last=None, seed=0, **options):
        network = nn.Sequential(small_network(random_state=seed), last or nn.Identity())
        return Backbone(network, **{"image_size": 32} | options).fingerprint

    others = [
        {"seed": 1},
        {"last": nn.Sigmoid()},
        {"layer": "0.1"},
        {"crop": 0.6},
        {"image_size": 40},
    ]
    assert fingerprint() == fingerprint()
    assert len({fingerprint(), *(fingerprint(**options) for options in others)}) == 6


def test_work_before_an_unreadable_image_is_kept(counted, files, tmp_path):
    backbone, batches = counted
    files[6].write_bytes(b"no picture")
    with pytest.raises(ValueError, match=r"6\.png"):
        pooled(backbone, files, tmp_path / "cache")
    batches.clear()
    pooled(backbone, files[:6], tmp_path / "cache")
    assert batches == []


@pytest.mark.parametrize("fault", [b"no picture", None])
def test_an_unreadable_image_is_named_wherever_it_lies(small, files, fault):
    for position in (0, 7, 8, 10):  # around the ends of a batch, and of a reader's share
        bad = files[0].with_name(f"bad{position}.png")
        if fault:
            bad.write_bytes(fault)
        with pytest.raises(ValueError, match=bad.name):
            pooled(small, [*files[:position], bad, *files[position + 1 :]])


@pytest.mark.parametrize("damage", ["cut", "overwritten", "one byte"])
def test_a_damaged_cache_is_filled_again(counted, files, tmp_path, damage):
    backbone, batches = counted
    first = pooled(backbone, files, tmp_path / "cache")
    (file,) = (tmp_path / "cache").iterdir()
    content = bytearray(file.read_bytes())
    content[content.index(first[3].tobytes()) + 3] ^= 64
    file.write_bytes({"cut": content[:5000], "overwritten": b"x" * 5000}.get(damage, content))
    np.testing.assert_allclose(pooled(backbone, files, tmp_path / "cache"), first, atol=1e-6)
    batches.clear()
    pooled(backbone, files, tmp_path / "cache")
    assert batches == []


def test_a_full_cache_keeps_the_images_that_were_used_last(counted, train, tmp_path, monkeypatch):
    backbone, batches = counted
    monkeypatch.setenv("SIMLEARN_CACHE_GB", str(100_000 / 1e9))
    extractor, images = Extractor(backbone, tmp_path, 4, False), list(train["image"])

    def computed(some):
        batches.clear()
        extractor.gather(some, "patches")
        return sum(batches)

    assert computed(images[:2]) == 2
    for at in range(2, 58, 4):
        assert computed([images[0], *images[at : at + 4]]) == 4
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 100_000
    assert [computed([images[at]]) for at in (0, 57, 1, 2)] == [0, 0, 1, 1]


def test_fit_transform_runs_the_network_once(counted, train):
    backbone, batches = counted
    features = DeepFeatures(backbone, n_features=4, cache=False)
    table = features.fit_transform(train["image"], train["label"])
    assert sum(batches) == len(train)
    pd.testing.assert_frame_equal(table, features.transform(train["image"]))


def test_memory_does_not_grow_with_the_images(small, files):
    def peak(images):
        tracemalloc.start()
        Extractor(small, False, 4, False).gather(images, "patches")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    # How far the readers get ahead varies, by at most 40 views.
    few, many = peak(files * 4), peak(files * 54)
    assert many - few < 550 * 1000  # a view is 6,912 bytes, and its patches 2,304


def test_only_vision_needs_the_extra():
    script = """
import sys
sys.modules.update(torch=None, transformers=None)
import simlearn, simlearn.cli
try:
    import simlearn.vision
except ImportError as error:
    print(error)
"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "needs torch, transformers" in shown and 'pip install ".[vision]"' in shown
