import numpy as np
import pytest
from PIL import Image

from fewlabel._pretrained.pinned import PHOTOS

SHADES = np.add.outer(np.arange(40) * 5, np.arange(61)).astype(np.uint8)  # from 0 to 255, unlike when turned


def pixels(photo, path, **options):
    photo.save(path, **options)
    return PHOTOS.pixels(path)


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("a.png", lambda photo: photo.convert("RGBA")),
        ("a.png", lambda photo: photo.convert("LA")),
        ("a.gif", lambda photo: photo.convert("P")),
        ("a.jpg", lambda photo: photo.convert("CMYK")),
        ("a.png", lambda photo: Image.fromarray(SHADES.astype(np.uint16) * 257)),
        ("a.tif", lambda photo: Image.fromarray(SHADES.astype(np.float32) / 255)),
    ],
)
def test_every_colour_mode_gives_the_same_pixels(tmp_path, name, convert):
    photo = Image.fromarray(SHADES)

    found = pixels(convert(photo), tmp_path / name)

    np.testing.assert_allclose(found, pixels(photo.convert("RGB"), tmp_path / "b.png"), atol=0.1)


def test_a_photo_is_turned_upright(tmp_path):
    photo, exif = Image.fromarray(SHADES), Image.Exif()
    exif[0x0112] = 6

    turned = pixels(photo.rotate(90, expand=True), tmp_path / "a.png", exif=exif)

    np.testing.assert_array_equal(turned, pixels(photo, tmp_path / "b.png"))


def test_what_is_transparent_is_white(tmp_path):
    clear = pixels(Image.new("RGBA", (9, 900)), tmp_path / "a.png")

    np.testing.assert_array_equal(clear, pixels(Image.new("RGB", (1, 1), "white"), tmp_path / "b.png"))


def test_the_real_encoder_knows_a_photo_by_its_content_and_gives_zeros_for_what_it_cannot_read(tmp_path):
    from sklearn.datasets import load_sample_images

    temple, flower = map(Image.fromarray, load_sample_images().images)
    photos = {"temple.jpg": temple, "mirrored.png": temple.transpose(0), "flower.jpg": flower}
    for name, photo in photos.items():
        photo.save(tmp_path / name)
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "flower.jpg").read_bytes()[:5000])
    (tmp_path / "words.jpg").write_text("not a photo")
    unreadable = ["cut.jpg", "words.jpg", "absent.jpg", ".", "\0"]

    vectors = PHOTOS.encode([tmp_path / name for name in [*photos, *unreadable]])

    assert vectors[0] @ vectors[1] > 0.9 > 0.4 > vectors[0] @ vectors[2]
    assert not vectors[3:].any()
    flower.save(tmp_path / "temple.jpg")
    np.testing.assert_array_equal(PHOTOS.encode([tmp_path / "temple.jpg"])[0], vectors[2])
