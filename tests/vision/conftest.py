import pytest
import torch

from simlearn.vision import Backbone
from simlearn.vision.samples import draw_flowers, small_network


@pytest.fixture(autouse=True, scope="package")
def private_cache_and_one_thread(tmp_path_factory):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the networks are tiny, and tests run side by side
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIMLEARN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def small():
    return Backbone(small_network(), image_size=48, device="cpu")


@pytest.fixture(scope="session")
def resnet():
    return Backbone("microsoft/resnet-18", "encoder.stages.2", image_size=64, device="cpu")


@pytest.fixture(scope="session")
def train():
    return draw_flowers(60, random_state=0)


@pytest.fixture(scope="session")
def new():
    return draw_flowers(48, random_state=1)


@pytest.fixture(scope="session")
def transformer_folder(tmp_path_factory):
    """A tiny vision transformer, saved as a classifier is: without its pooler."""
    from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessorPil

    folder = tmp_path_factory.mktemp("vit")
    sizes = {"hidden_size": 16, "intermediate_size": 32, "image_size": 32, "patch_size": 8}
    torch.manual_seed(0)
    config = ViTConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    ViTForImageClassification(config).save_pretrained(folder)
    ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
    return folder
