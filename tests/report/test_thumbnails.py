from base64 import b64decode
from io import BytesIO

import numpy as np
import pandas as pd
from PIL import Image

import fewlabel
from fewlabel._pretrained import photo_encoder, weights


def test_the_rows_to_label_show_their_own_photos_but_not_their_folder(page_of, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWLABEL_CACHE", "off")
    monkeypatch.setattr(weights.Weights, "folder", lambda self: None)
    monkeypatch.setattr(photo_encoder, "_load", lambda weights: None)
    monkeypatch.setattr(photo_encoder, "_run", lambda _, pixels: np.tile(pixels.mean(axis=(2, 3)), 128))
    for at in range(24):
        Image.new("RGB", (600, 300), (200 * (at % 2), 10 * at, 0)).save(tmp_path / f"{at}.png")
    X = pd.DataFrame({"photo": [str(tmp_path / f"{at}.png") for at in range(24)]})
    y = [["dark", "red"][at % 2] if at < 10 else None for at in range(24)]
    page = page_of(fewlabel.SpectralClassifier(effort="fast").fit(X, y), X, y)

    sources, names = ([value for name, value in page.attributes if name == each] for each in ("src", "alt"))
    assert len(sources) >= 10
    for source, name in zip(sources, names, strict=True):
        thumbnail = Image.open(BytesIO(b64decode(source.removeprefix("data:image/jpeg;base64,"))))
        assert thumbnail.size == (144, 72)
        assert abs(thumbnail.getpixel((9, 9))[1] - 10 * int(name.removesuffix(".png"))) < 5
    assert str(tmp_path) not in page.path.read_text()
