"""A named backbone sees what its own processor would show it."""

import json

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch import nn

from simlearn.vision import Backbone, DeepFeatures

SIZES = {"hidden_size": 8, "intermediate_size": 8, "image_size": 32, "patch_size": 8}
SIZES |= {"num_hidden_layers": 1, "num_attention_heads": 2}
SQUARE = {"height": 32, "width": 32}
PROCESSORS = {
    "ViT": {"size": SQUARE},
    "MobileViT": {"size": {"shortest_edge": 41}, "crop_size": SQUARE},
    "EfficientNet": {"size": SQUARE, "resample": 0, "rescale_offset": True},
    "DeiT": {"size": {"height": 40, "width": 40}, "crop_size": SQUARE},
    "ConvNext": {"size": {"shortest_edge": 32}, "crop_pct": 0.9},
    "CLIP": {"size": {"shortest_edge": 32}, "crop_size": SQUARE},
    "Levit": {"size": {"shortest_edge": 32}, "crop_size": SQUARE},
    "PoolFormer": {"size": {"shortest_edge": 32}, "crop_size": SQUARE},
}


def processor_of(family, **changes):
    return getattr(transformers, f"{family}ImageProcessorPil")(**PROCESSORS[family] | changes)


def saved(folder, processor, family="ViT", **options):
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(**SIZES, **options)
    model = getattr(transformers, f"{family}Model")(config).eval()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model


def noise(width, height):
    return Image.fromarray(
        np.random.default_rng(1).integers(256, size=(height, width, 3), dtype="u1")
    )


@torch.no_grad()
def tokens(backbone, picture):
    found = backbone(torch.from_numpy(backbone.preprocessing.view(picture))[None])
    return torch.cat([found.token[:, None], found.patches], 1)


@torch.no_grad()
def own_tokens(model, processor, picture, **options):
    return model(**processor(picture, return_tensors="pt"), **options).last_hidden_state


@pytest.fixture(scope="module", params=PROCESSORS)
def pipeline(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    processor = processor_of(request.param)
    model = saved(folder, processor)
    return Backbone(folder, device="cpu"), model, processor


@settings(max_examples=10)
@given(width=st.integers(20, 150), height=st.integers(20, 150))
def test_features_are_those_of_the_models_own_processor(pipeline, width, height):
    backbone, model, processor = pipeline
    picture = noise(width, height)
    expected = own_tokens(model, processor, picture)
    np.testing.assert_allclose(tokens(backbone, picture), expected, atol=1e-4)


def test_the_window_is_the_part_that_is_seen(pipeline):
    preprocessing = pipeline[0].preprocessing
    across, down = np.meshgrid(np.arange(250), np.arange(150))
    view = preprocessing.view(Image.fromarray(np.dstack([across, down, down]).astype("u1")))
    left, top, right, bottom = preprocessing.window(250, 150)
    centres = (np.arange(32) + 0.5) / 32
    np.testing.assert_allclose(view[9, :, 0], left + centres * (right - left) - 0.5, atol=1.5)
    np.testing.assert_allclose(view[:, 9, 1], top + centres * (bottom - top) - 0.5, atol=1.5)


def test_a_saved_model_keeps_its_preprocessing_and_a_new_one_shares_no_cache(tmp_path):
    pictures = [noise(70, 50)]
    options = {"device": "cpu", "cache": tmp_path / "cache"}
    saved(tmp_path / "model", processor_of("MobileViT"))
    features = DeepFeatures(tmp_path / "model", **options)
    before = features.fit_transform(pictures)
    features.save(tmp_path / "features")

    rgb = processor_of("MobileViT", do_flip_channel_order=False)
    model = saved(tmp_path / "model", rgb)
    after = DeepFeatures(tmp_path / "model", **options).fit_transform(pictures)
    np.testing.assert_allclose(after, own_tokens(model, rgb, pictures[0])[:, 0], atol=1e-4)
    assert not np.allclose(after, before, atol=1e-3)
    loaded = DeepFeatures.load(tmp_path / "features", device="cpu", cache=False)
    np.testing.assert_allclose(loaded.transform(pictures), before, atol=1e-6)


def test_a_framing_that_cannot_be_followed_is_refused_unless_a_crop_is_stated(tmp_path):
    saved(tmp_path, processor_of("CLIP", size={"shortest_edge": 20}))  # it pads
    with pytest.raises(ValueError, match="crop="):
        Backbone(tmp_path)
    assert Backbone(tmp_path, crop=None).preprocessing.window(70, 50) == (0, 0, 70, 50)


def test_dinov3_needs_no_torchvision(tmp_path):
    model = saved(tmp_path, processor_of("ViT"), "DINOv3ViT", num_register_tokens=4)
    stated = {"image_processor_type": "DINOv3ViTImageProcessorFast", "size": SQUARE}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
    picture = noise(70, 50)
    pixels = np.array(picture.resize((32, 32), Image.Resampling.BILINEAR)) / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = model(torch.tensor(pixels).float().permute(2, 0, 1)[None]).last_hidden_state.detach()
    found = tokens(Backbone(tmp_path, device="cpu"), picture)
    np.testing.assert_allclose(found, expected[:, [0, *range(5, 21)]], atol=1e-4)


def test_a_masked_autoencoder_gives_every_patch_in_its_place(tmp_path):
    processor = processor_of("ViT")
    model = saved(tmp_path, processor, "ViTMAE")
    named = Backbone(tmp_path, device="cpu")
    as_module = Backbone(model, preprocessing=named.preprocessing, device="cpu")
    picture = noise(70, 50)
    model.config.mask_ratio = 0.0
    expected = own_tokens(model, processor, picture, noise=torch.arange(16.0)[None])
    for backbone in (named, as_module):
        assert backbone.grid == (4, 4)
        np.testing.assert_allclose(tokens(backbone, picture), expected, atol=1e-4)


def test_a_network_that_shuffles_is_refused():
    class Shuffling(nn.Module):
        def forward(self, pixels):
            return pixels.flatten(2).mT[:, torch.randperm(64)]

    with pytest.raises(ValueError, match="random masking"):
        Backbone(Shuffling(), image_size=8)
