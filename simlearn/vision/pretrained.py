"""Hugging Face models: their networks, and the way that each wants its pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from simlearn.vision.preprocessing import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Preprocessing,
    colours_of,
    with_framing_of,
)


def load_network(name: str) -> nn.Module:
    from transformers import AutoModel

    with _loading(name):
        model, report = AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    # A classifier's checkpoint lacks the pooler; left random, it would change the digest each time.
    for key in report["missing_keys"]:
        if not key.startswith("pooler."):
            raise ValueError(f"the image model {name!r} has no weights for {key}")
        model.state_dict()[key].zero_()
    return getattr(model, "vision_model", model)


def load_preprocessing(name: str, *, with_framing: bool) -> Preprocessing:
    with _loading(name):
        processor = _load_processor(name)
        colours = colours_of(processor)
    if not with_framing:
        return colours
    if (framed := with_framing_of(processor, colours)) is None:
        raise ValueError(
            f"the image model {name!r} frames its pictures by more than a resize and a central "
            "crop; choose a framing with Backbone(name, crop=...)"
        )
    return framed


def unmask(network: nn.Module) -> bool:
    """Make a masked autoencoder keep every patch, in order. Returns whether it is one."""
    masking = [part for part in network.modules() if type(part).__name__ == "ViTMAEEmbeddings"]
    for embeddings in masking:
        vars(embeddings)["random_masking"] = _every_patch
    return bool(masking)


def _every_patch(patches: Tensor, noise: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
    order = torch.arange(patches.shape[1], device=patches.device).expand(patches.shape[:2])
    return patches, patches.new_zeros(patches.shape[:2]), order


def _load_processor(name: str) -> Any:
    from transformers import AutoImageProcessor, ViTImageProcessorPil

    stated, _ = ViTImageProcessorPil.get_image_processor_dict(name)
    if stated.get("image_processor_type", "").startswith("DINOv3"):
        # Its own class needs torchvision, and differs from this one only in when it rounds.
        usual = {"image_mean": IMAGENET_MEAN, "image_std": IMAGENET_STD}
        return ViTImageProcessorPil.from_dict(usual | stated)
    return AutoImageProcessor.from_pretrained(name, backend="pil", trust_remote_code=False)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Name the model in any failure, and hide the report that its classifier went unused."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except (OSError, ImportError, ValueError) as error:
        raise ValueError(f"cannot load the image model {name!r}: {error}") from error
    finally:
        logging.set_verbosity(level)
