"""An issue tracker's export, in which a row's tags stand in several columns of one name."""


def test_the_page_reads_them_as_fill_does(grove):
    rows = [
        f"{row['height']},{grove.kind(at) * (at < 30)},{'tall' * (at < 30 and at % 3 == 2)}"
        for at, row in enumerate(grove.rows)
    ]
    grove.path.write_text("\n".join(["height,Labels,Labels", *rows]))
    labeling = grove.open("Labels", task="tags")
    grove.answer(labeling, 2)
    preview = labeling.preview()
    assert (preview.labeled, preview.unmatched) == (32, 0)
    assert labeling.finish().summary["filled"] == 118
