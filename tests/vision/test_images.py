import numpy as np
import pandas as pd
import pytest
from PIL import Image

from simlearn.vision import read_image_folder
from simlearn.vision.images import Source, encode_labels, list_images

RAMP = np.add.outer(np.arange(0, 120, 5), np.arange(0, 120, 3)).astype(np.uint8)
COLOUR = np.dstack([RAMP, RAMP[::-1], RAMP[:, ::-1]])
GREY = np.dstack([RAMP] * 3)


def pixels(image):
    return np.asarray(Source(image).picture()).astype(int)


@pytest.mark.parametrize(
    ("picture", "name", "expected", "tolerance"),
    [
        (Image.fromarray(RAMP), "grey.png", GREY, 0),
        (Image.fromarray(RAMP.astype(np.uint16) * 257), "deep.png", GREY, 0),
        (Image.fromarray(RAMP.astype(np.uint16) * 257), "deep.pgm", GREY, 0),
        (Image.fromarray(RAMP.astype(np.float32) / 255), "float.tif", GREY, 0),
        (Image.fromarray(RAMP).convert("P"), "palette.gif", GREY, 0),
        (Image.fromarray(COLOUR).convert("CMYK"), "inks.jpg", COLOUR, 6),
        (Image.fromarray(COLOUR).convert("CMYK"), "inks.tif", COLOUR, 0),
        (Image.fromarray(COLOUR).convert("RGBA"), "opaque.png", COLOUR, 0),
    ],
)
def test_every_mode_gives_the_same_colours(tmp_path, picture, name, expected, tolerance):
    picture.save(tmp_path / name)
    assert np.abs(pixels(tmp_path / name) - expected).max() <= tolerance


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_is_white_whatever_lies_under_it(tmp_path, mode):
    clear = Image.new(mode, (8, 8))
    clear.save(tmp_path / "clear.png", **({"transparency": 0} if mode == "P" else {}))
    assert (pixels(tmp_path / "clear.png") == 255).all()


def test_a_rotated_photograph_is_stood_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(COLOUR)).save(tmp_path / "phone.jpg", exif=exif, quality=98)
    assert np.abs(pixels(tmp_path / "phone.jpg") - COLOUR).max() < 8
    with Image.open(tmp_path / "phone.jpg") as opened:
        assert np.abs(pixels(opened) - COLOUR).max() < 8


@pytest.mark.parametrize("array", [COLOUR / 255, COLOUR.astype(float), COLOUR.astype(int)])
def test_arrays_on_either_scale(array):
    assert (pixels(array) == COLOUR).all()


@pytest.mark.parametrize(
    ("array", "reason"),
    [(COLOUR - 50.0, "scale them"), (COLOUR * np.nan, "nan"), (COLOUR.T, "shape")],
)
def test_arrays_that_are_no_pictures_are_refused(array, reason):
    with pytest.raises(ValueError, match=f"position 3.*{reason}"):
        Source(array, 3)


def test_unreadable_files_are_named(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:-60])
    (tmp_path / "page.jpg").write_text("<html>Not found</html>")
    for name in ("cut.jpg", "page.jpg", "absent.jpg"):
        with pytest.raises(ValueError, match=f"cannot read the image .*{name}"):
            Source(tmp_path / name).picture()


def test_a_folder_is_listed_without_its_clutter(tmp_path):
    for name in ("gull/b.JPG", "gull/2020/a.png", "gull/._b.JPG", "gull/Thumbs.db", "loose.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = read_image_folder(tmp_path)
    assert list(found.index) == ["gull/2020/a.png", "gull/b.JPG", "loose.png"]
    with pytest.raises(ValueError, match=r"loose\.png has no label"):
        encode_labels(found["label"], found.index)


@pytest.mark.parametrize(
    ("images", "reason"),
    [
        ("birds/", "read_image_folder"),
        ([], "no images"),
        (COLOUR, "one image"),
        (pd.Series(["a.png", None], index=["x", "y"]), "image y"),
        (pd.DataFrame({"path": ["a.png"], "label": ["gull"]}), "one column"),
    ],
)
def test_what_is_no_list_of_images_is_refused(images, reason):
    with pytest.raises(ValueError, match=reason):
        list_images(images)


@pytest.mark.parametrize(
    ("y", "reason"),
    [([1], "each of the 2"), ([0.5, 1.2], "class"), (["a", "a"], "two"), (["a", 1], "one type")],
)
def test_bad_labels_are_refused(y, reason):
    with pytest.raises(ValueError, match=reason):
        encode_labels(y, pd.RangeIndex(2))
