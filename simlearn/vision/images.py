"""Images as users hold them, turned into upright RGB pictures."""

import hashlib
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from PIL import ExifTags, Image, ImageCms, ImageOps

from simlearn.base.storage import PathLike

ImageLike = PathLike | Image.Image | np.ndarray
Images: TypeAlias = Iterable[ImageLike] | pd.Series | pd.DataFrame

# HEIC is listed although Pillow needs a plug-in for it: a refusal is better than a silent gap.
_SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpeg", ".jpg"),
    *(".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
}


def read_image_folder(folder: PathLike) -> pd.DataFrame:
    """List the images under a folder that has one subfolder for each class.

    Parameters
    ----------
    folder : path
        Hidden files and files of other types are passed over.

    Returns
    -------
    DataFrame
        Columns ``path`` and ``label``, indexed by the path within the folder. An image that lies
        directly in `folder` has no label.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Path(folder, "gull").mkdir()
    ...     Image.new("RGB", (8, 8)).save(Path(folder, "gull", "1.png"))
    ...     read_image_folder(folder)["label"].to_dict()
    {'gull/1.png': 'gull'}
    """
    root = Path(folder)
    if not root.is_dir():
        raise ValueError(f"{folder} is not a folder")
    everything = (
        Path(parent, name).relative_to(root)
        for parent, _, names in os.walk(root, followlinks=True)
        for name in names
    )
    found = sorted(
        path
        for path in everything
        if path.suffix.lower() in _SUFFIXES and not any(part[0] == "." for part in path.parts)
    )
    if not found:
        raise ValueError(f"there are no images in {folder}")
    return pd.DataFrame(
        {
            "path": [str(root / path) for path in found],
            "label": [path.parts[0] if len(path.parts) > 1 else None for path in found],
        },
        index=pd.Index([path.as_posix() for path in found], name="image"),
    )


def list_images(images: Images) -> tuple[list[ImageLike], pd.Index]:
    """The images as a list, and the index that a table about them should have."""
    if isinstance(images, str | os.PathLike | Image.Image):
        raise ValueError(
            "expected a list of images: put a single one in a list, "
            "or list a folder with read_image_folder"
        )
    if isinstance(images, pd.DataFrame):
        if images.shape[1] != 1:
            raise ValueError(f"expected one column of images, not {list(images.columns)}")
        images = images.iloc[:, 0]
    if isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] in (3, 4):
        raise ValueError(f"an array of shape {images.shape} is one image: put it in a list")
    listed = list(images)
    if not listed:
        raise ValueError("there are no images")
    index = images.index if isinstance(images, pd.Series) else pd.RangeIndex(len(listed))
    for name, image in zip(index, listed, strict=True):
        if not isinstance(image, str | os.PathLike | Image.Image | np.ndarray):
            raise ValueError(f"image {name} is {image!r:.60}, not a path, PIL image or array")
    return listed, index


def encode_labels(y: Any, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each image's position among them."""
    if y is None or np.ndim(y) != 1 or len(y) != len(index):
        raise ValueError(f"y must hold one label for each of the {len(index)} images")
    labels = pd.Series(list(y))
    if labels.isna().any():
        raise ValueError(f"image {index[labels.isna().argmax()]} has no label")
    fractional = labels.dtype.kind == "f" and (labels % 1).any()
    if fractional or infer_dtype(labels) not in ("string", "integer", "boolean", "floating"):
        raise ValueError("y must hold class labels, all of one type, not measurements")
    classes, codes = np.unique(labels.to_numpy(), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"learning needs two classes or more, but every label is {classes[0]}")
    return classes, codes


class Source:
    """One image, read once: a digest of its content at once, and its pixels on request."""

    def __init__(self, image: ImageLike, position: int = 0):
        is_file = isinstance(image, str | os.PathLike)
        self.name = str(image) if is_file else f"at position {position}"
        self._content: bytes | Image.Image
        try:
            if isinstance(image, str | os.PathLike):
                self._content = identity = Path(image).read_bytes()
            else:
                self._content = _upright_rgb(_as_picture(image))
                identity = repr(self._content.size).encode() + self._content.tobytes()
        except (OSError, ValueError, TypeError) as error:
            raise self._unreadable(error) from error
        self.digest = hashlib.sha256(identity).hexdigest()

    def picture(self, needed: int | None = None) -> Image.Image:
        """Decode. A JPEG much larger than `needed` pixels a side is decoded at a smaller scale."""
        if isinstance(self._content, Image.Image):
            return self._content
        try:
            picture = Image.open(io.BytesIO(self._content))
            if needed:
                picture.draft(None, (2 * needed, 2 * needed))
            return _upright_rgb(picture)
        except Exception as error:  # Pillow's decoders raise many types for damaged files
            raise self._unreadable(error) from error

    def _unreadable(self, error: Exception) -> ValueError:
        unknown = isinstance(error, Image.UnidentifiedImageError)
        reason = "not in a known image format" if unknown else getattr(error, "strerror", None)
        return ValueError(f"cannot read the image {self.name}: {reason or error}")


def _as_picture(image: Image.Image | np.ndarray) -> Image.Image:
    if isinstance(image, Image.Image):
        return image
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if image.ndim not in (2, 3) or image.shape[2:] > (4,) or not image.size:
        raise ValueError(f"expected height × width (× channels), not the shape {image.shape}")
    return Image.fromarray(_eight_bits(image))


def _eight_bits(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    low, high = pixels.min(), pixels.max()
    if pixels.dtype.kind in "fb" and high <= 1:
        white = 1
    else:
        white = 65535 if pixels.dtype.kind == "u" and pixels.itemsize == 2 else 255
    if not 0 <= low <= high <= white:
        raise ValueError(f"its values run from {low} to {high}; scale them to 0-1 or 0-255")
    return np.rint(pixels * (255 / white)).astype(np.uint8)


def _upright_rgb(picture: Image.Image) -> Image.Image:
    """An upright RGB picture is returned itself, not as a copy."""
    picture.load()
    if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode[0] in "IF":  # deep greys, which `convert` would clip to white
        pixels = np.asarray(picture)
        if picture.mode == "I" and pixels.min() >= 0 and 255 < pixels.max() <= 65535:
            pixels = pixels.astype(np.uint16)
        picture = _as_picture(pixels)
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        screen = ImageCms.createProfile("sRGB")
        inks = ImageCms.buildTransform(io.BytesIO(profile), screen, "CMYK", "RGB")
        picture = inks.apply(picture)
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")
