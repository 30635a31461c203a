"""What the tagger shares with the classifier and the regressor."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import fewlabel
from fewlabel import SpectralTagger

SETS = [[], ["tall"], ["old", "tall"]]
KIND = np.arange(150) % 3
X = np.c_[10 * KIND, KIND * 0] + np.random.default_rng(0).normal(size=(150, 2))
TRUTH = [SETS[kind] for kind in KIND]
Y = [tags if row < 45 else None for row, tags in enumerate(TRUTH)]


def test_a_wrong_label_is_doubted_and_a_far_row_is_unfamiliar(tmp_path):
    model = SpectralTagger(effort="fast").fit(X, [["old"], *Y[1:]], sensitive_features=KIND)
    fewlabel.save(model, tmp_path / "model")
    model = fewlabel.load(tmp_path / "model")

    assert (np.nanargmax(model.label_doubt_), model.held_out_[0], model.held_out_[45]) == (0, [], None)
    assert model.assessment_.by_group.worst.group == 0
    assert model.transduction_.tolist()[1:] == TRUTH[1:]
    assert model.unfamiliar([[10, 0], [10, 40]]).tolist() == [False, True]


def test_a_tag_with_one_row_is_named():
    assessment = SpectralTagger(effort="fast").fit(X, [["odd"], *Y[1:]]).assessment_
    assert "Only one row has 'odd'" in " ".join(assessment.warnings)
    assert np.isnan(assessment.recall["odd"])


@pytest.mark.parametrize("columns", [False, True])
def test_tags_spread_over_links(columns):
    links = csr_array((KIND[:, None] == KIND) * (1 - np.eye(150)))
    table, given = (X[:, 1:], {"links": links}) if columns else (links, {})
    model = SpectralTagger(prior="auto" if columns else "precomputed", effort="fast").fit(table, Y, **given)
    assert model.score(table, TRUTH, **given) == 1


def test_the_keys_of_a_dict_are_not_taken_for_tags():
    with pytest.raises(fewlabel.InputError, match="Give each row a list"):
        SpectralTagger().fit(X[:4], [{"tall": False}, {"old": True}] * 2)
