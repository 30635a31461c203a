"""Photos and vectors through every command. A photo's mean colour stands in for the network."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fewlabel
from fewlabel._pretrained import photo_encoder, weights

COLOURS = np.array(["red", "green", "blue"])[np.arange(36) % 3]
NAMES = [f"{at:02}.png" for at in range(36)]
LABELS = np.where(np.arange(36) < 12, COLOURS, "")


@pytest.fixture(autouse=True)
def network(monkeypatch, tmp_path):
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setattr(weights.Weights, "folder", lambda self: None)
    monkeypatch.setattr(photo_encoder, "_load", lambda weights: None)
    monkeypatch.setattr(photo_encoder, "_run", lambda _, pixels: np.tile(pixels.mean(axis=(2, 3)), 128))


def make_photos(folder, shift=0):
    Path(folder).mkdir(parents=True)
    for at, name in enumerate(NAMES):
        colour = 180 * np.eye(3, dtype=int)[(at + shift) % 3] + np.random.default_rng(at).integers(0, 40, 3)
        Image.new("RGB", (8, 6), tuple(colour.tolist())).save(Path(folder, name))


def write(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


def column(path, name="colour"):
    return pd.read_csv(path)[name].tolist()


@pytest.mark.parametrize("prefix", ["images/", "images\\", ""])
def test_relative_paths_start_from_the_tables_folder_and_are_written_back_as_typed(run, prefix):
    make_photos("shop/images")
    write("shop/items.csv", photo=[prefix + name for name in NAMES], colour=LABELS)

    summary = run("fill shop/items.csv --target colour --effort fast --json").json

    assert summary["columns"][0]["kind"] == "photo"
    assert column("shop/items.filled.csv") == [*COLOURS]
    assert column("shop/items.filled.csv", "photo") == column("shop/items.csv", "photo")


def test_a_model_reads_another_tables_own_photos_and_names_the_unreadable(run, in_batches):
    make_photos("may"), make_photos("june", shift=1)
    write("may/items.csv", photo=NAMES, colour=LABELS)
    write("june/items.csv", photo=[*NAMES, "lost.png", "cut.png"])
    Path("june/cut.png").write_bytes(Path("june/00.png").read_bytes()[:50])
    in_batches()
    run("fill may/items.csv --target colour --model shop.fewlabel")

    summary = run("predict shop.fewlabel june/items.csv --json").json

    assert column("june/items.predicted.csv")[:36] == [*np.roll(COLOURS, -1)]
    assert "2 photos missing or unreadable ('lost.png', 'cut.png')" in " ".join(summary["notices"])


@pytest.mark.parametrize("place", ["shop", "shop/images"])
def test_a_folder_gets_a_row_for_each_photo_and_its_output_can_be_filled_again(run, place, recwarn):
    make_photos(place)
    write("shop/labels.csv", file=[*NAMES[:12], "lost.png"], colour=[*COLOURS[:12], ""])

    result = run("fill shop --target colour --effort fast")

    assert column("shop.filled.csv", "file") == [*NAMES[:12], "lost.png", *NAMES[12:]]
    assert column("shop.filled.csv")[13:] == [*COLOURS[12:]]
    assert result.err.count("1 photo missing or unreadable ('lost.png')") == 1
    assert "Added a row for 24 photos" in result.err
    assert [str(each.message) for each in recwarn if each.category is UserWarning] == []
    assert run("fill shop.filled.csv --target colour --effort fast -o again.csv --json").json["filled"] == 25


def test_a_folder_without_a_table_can_be_labeled_from_scratch(run):
    make_photos("shop")

    rows = run("suggest shop --target colour -n 3 --json").json["suggested"]

    assert {COLOURS[row - 2] for row in rows} == {"red", "green", "blue"}


def test_a_picture_beside_the_parts_of_a_table_is_skipped(run):
    make_photos("parts")
    write("parts/part-0.csv", town=["Bath", "York"])

    with pytest.warns(UserWarning, match="Skipped 36 files"):
        assert fewlabel.read_table("parts").num_rows == 2


def test_images_insists_and_otherwise_unread_photos_are_explained(run, monkeypatch):
    make_photos("shop")
    for name in NAMES:
        Path("shop", name).rename(Path("shop", f"item{name[:2]}"))
    write("shop/items.csv", photo=[f"item{name[:2]}" for name in NAMES], colour=LABELS)
    write("absent.csv", photo=NAMES, size=np.arange(36) % 3 + 0.5, colour=LABELS)

    assert run("fill shop/items.csv --target colour --effort fast --images photo").code == 0
    assert column("shop/items.filled.csv") == [*COLOURS]
    assert "There is no file such as '00.png'" in run("fill absent.csv --target colour --effort fast").err
    monkeypatch.setattr(weights, "has_models_extra", lambda: False)
    refused = run("fill shop/items.csv --target colour --images photo --force")
    assert (refused.code, "fewlabel[models]" in refused.err) == (2, True)


@pytest.mark.parametrize("table", ["shop/photos.csv", "vectors.parquet"])
def test_the_other_commands_read_them_too(run, table):
    make_photos("shop")
    write("shop/photos.csv", photo=NAMES, colour=LABELS)
    vectors = np.eye(3, 40)[np.arange(36) % 3] + np.random.default_rng(0).normal(0, 0.05, (36, 40))
    pd.DataFrame({"vector": list(vectors), "colour": LABELS}).to_parquet("vectors.parquet")

    for command in (
        f"fill {table} --target colour --effort fast --risk balanced --report page.html -o filled.csv",
        f"embed {table} --ignore colour --dims 2 -o embedded.csv",
        f"suggest {table} --target colour -n 3",
        f"compare {table} --target colour",
    ):
        result = run(command)
        assert result.code == 0, result.err

    assert column("filled.csv") == [*COLOURS]
    embedded = pd.read_csv("embedded.csv")[["embed_1", "embed_2"]]
    assert embedded.groupby(COLOURS).std().max().max() < 0.3 * embedded.std().min()
