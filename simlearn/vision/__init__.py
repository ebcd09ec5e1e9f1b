"""Images as cases: deep features, and prototype trees. Needs the extra `vision`."""

from importlib.util import find_spec

_NEEDED = ("torch", "transformers", "PIL", "safetensors", "platformdirs")
if _missing := [name for name in _NEEDED if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"simlearn.vision needs {', '.join(_missing)}. "
        'In a checkout of simlearn, run: pip install ".[vision]"',
        name=_missing[0],
    )

from simlearn.vision.backbone import Backbone  # noqa: E402
from simlearn.vision.features import DeepFeatures  # noqa: E402
from simlearn.vision.images import read_image_folder  # noqa: E402
from simlearn.vision.pictures import plot_retrieved  # noqa: E402
from simlearn.vision.prototypes import PrototypeTree  # noqa: E402

__all__ = ["Backbone", "DeepFeatures", "PrototypeTree", "plot_retrieved", "read_image_folder"]
