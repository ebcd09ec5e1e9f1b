"""How a picture becomes a network's input, and how that is found out from a model's processor."""

from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any

import numpy as np
from PIL import Image

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
USUAL_CROP = 0.875
_ALWAYS_STATED = "image_size", "crop", "mean", "std"
_PROBE_SIZE = 301, 233
_MOST_ELONGATED = 8  # of a longer picture, only the part that is kept is resized


@dataclass(frozen=True)
class Preprocessing:
    """A resize, a central crop, and a scale for each colour."""

    image_size: int = 224
    crop: float | None = USUAL_CROP  # the share that is kept; None squeezes the whole picture in
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    resample: int | None = None  # Pillow's filter for a resize to whole pixels before the crop
    stretch: bool = False  # whether the picture is made square before the crop
    bgr: bool = False

    def settings(self) -> dict[str, Any]:
        """As JSON. These name the cached features, so options that are not in use stay out."""
        return {
            field.name: list(value) if isinstance(value, tuple) else value
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default or field.name in _ALWAYS_STATED
        }

    @property
    def resized_side(self) -> int:
        return round(self.image_size / (self.crop or 1))

    def window(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The part of a picture that the network sees: left, top, right, bottom."""
        if self.crop is None:
            return 0, 0, width, height
        if self.resample is None:
            half = self.crop * min(width, height) / 2
            return width / 2 - half, height / 2 - half, width / 2 + half, height / 2 + half
        across, down = self._resized(width, height)
        left, top, right, bottom = self._centre(across, down)
        return (
            left * width / across,
            top * height / down,
            right * width / across,
            bottom * height / down,
        )

    def view(self, picture: Image.Image) -> np.ndarray:
        """The square that the network sees, as side × side × 3 bytes in RGB."""
        square = self.image_size, self.image_size
        window = self.window(*picture.size)
        if self.resample is None:
            return np.array(picture.resize(square, Image.Resampling.BICUBIC, window, 3.0))
        size = self._resized(*picture.size)
        if max(size) > _MOST_ELONGATED * min(size):
            return np.array(picture.resize(square, self.resample, window))
        return np.array(picture.resize(size, self.resample).crop(self._centre(*size)))

    def _resized(self, width: int, height: int) -> tuple[int, int]:
        side = self.resized_side
        if self.stretch or self.crop is None:
            return side, side
        shorter = min(width, height)
        return side * width // shorter, side * height // shorter

    def _centre(self, width: int, height: int) -> tuple[int, int, int, int]:
        left = (width - self.image_size) // 2
        top = (height - self.image_size) // 2
        return left, top, left + self.image_size, top + self.image_size


def colours_of(processor: Any) -> Preprocessing:
    """A Hugging Face processor's size and colours, from what it makes of plain pictures.

    Its attributes do not tell: one swaps the channels, and another divides by `std` twice.
    """
    plain = [Image.new("RGB", _PROBE_SIZE, colour) for colour in ("black", "white", "red")]
    squares = [_central_square(processor, picture) for picture in plain]
    side = len(squares[0])
    black, white, red = (square[side // 2, side // 2] for square in squares)
    bgr = bool(red[0] == black[0])
    order = slice(None, None, -1 if bgr else 1)
    std = 1 / (white - black)[order]
    mean = -black[order] * std
    return Preprocessing(
        image_size=side,
        mean=tuple(round(float(value), 6) + 0.0 for value in mean),
        std=tuple(float(f"{value:.6g}") for value in std),
        resample=int(processor.resample),
        bgr=bgr,
    )


def with_framing_of(processor: Any, colours: Preprocessing) -> Preprocessing | None:
    """Add the resize and crop that reproduce the processor's output, if any do."""
    noise = np.random.default_rng(0).integers(256, size=(*_PROBE_SIZE[::-1], 3), dtype=np.uint8)
    probe = Image.fromarray(noise)
    output = _central_square(processor, probe)[..., :: -1 if colours.bgr else 1]
    expected = 255 * (output * colours.std + colours.mean)
    side = colours.image_size
    lengths = {side, *filter(None, dict(processor.size or {}).values())}
    shares = {1, USUAL_CROP, getattr(processor, "crop_pct", None) or 1}
    sides = sorted({int(length / share) for length, share in product(lengths, shares)})
    candidates = [replace(colours, crop=None)] + [
        replace(colours, crop=side / resized, stretch=stretch)
        for resized, stretch in product(sides, (False, True))
        if side <= resized <= 2 * side
    ]
    return next((one for one in candidates if np.abs(one.view(probe) - expected).max() < 1), None)


def _central_square(processor: Any, picture: Image.Image) -> np.ndarray:
    pixels = np.asarray(processor(picture, return_tensors="np")["pixel_values"], float)
    if pixels.ndim != 4 or pixels.shape[:2] != (1, 3):
        raise ValueError(f"its processor gives the shape {pixels.shape}, and not an RGB picture")
    height, width = pixels.shape[2:]
    left, top, right, bottom = Preprocessing(min(height, width))._centre(width, height)
    return pixels[0, :, top:bottom, left:right].transpose(1, 2, 0)
