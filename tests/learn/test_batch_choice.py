import numpy as np
import pytest

from fewlabel import ColumnRules, suggest
from fewlabel._compute.machine import Machine
from fewlabel._learn.batch_choice import choose_among, cover_greedily

MACHINE = Machine.from_settings("1GB", 1)


def chosen(unlabeled, labeled, margins, size):
    unlabeled, labeled = (np.array(points, float)[:, None] for points in (unlabeled, labeled))
    return choose_among(unlabeled, labeled, margins and np.array(margins), size, MACHINE).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_each_pick_is_the_best_by_brute_force(seed):
    rng = np.random.default_rng(seed)
    points, weights, covered = rng.normal(size=40), rng.random(40), rng.random(40) / 2
    similarity = np.exp(-np.abs(points - points[:, None]))
    for pick in cover_greedily(similarity, weights, covered, 15):
        assert pick == (np.maximum(similarity, covered) @ weights).argmax()
        covered = np.maximum(covered, similarity[pick])


def test_doubt_decides_between_equal_places_and_labels_between_equal_doubts():
    assert chosen([-5, 5], [0], [0.9, 0.1], 1) == [1]
    assert chosen([-5, 5], [0], [0.1, 0.9], 1) == [0]
    assert chosen([-5, 5], [4.9], [0.1, 0.1], 1) == [0]
    assert chosen([-5, 5], [-4.9], [0.1, 0.1], 1) == [1]


def test_a_row_counts_as_often_as_it_occurs_and_its_copies_come_last():
    assert chosen([0, 10, 20, 20, 20, 30, 30], [0], None, 9) == [2, 5, 1, 0, 3, 4, 6]


def test_rows_that_are_not_wanted_come_last():
    assert chosen([0, 5, 10], [], [np.inf, 0.99, 0.5], 3) == [2, 1, 0]


@pytest.mark.parametrize("encoder", ["auto", "none"])
def test_the_first_texts_are_one_of_each_topic(tickets, encoder):
    texts, topics = tickets()
    rows = suggest(np.array(texts)[:, None], None, 3, preprocess=ColumnRules(text="x0", encoder=encoder))
    assert set(topics[rows]) == set(topics)


def test_an_unseen_topic_is_found_at_once_even_beside_other_columns(tickets):
    texts, topics = tickets()
    X = np.c_[np.array(texts, object), np.random.default_rng(0).normal(size=(150, 3))]
    y = np.where((np.arange(150) < 18) & (topics != topics[2]), topics, None)
    assert topics[suggest(X, y, 1, preprocess=ColumnRules(text="x0"))] == topics[2]


def test_a_small_unseen_class_is_found_while_two_others_are_still_confused():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(size=(570, 2)), rng.normal(size=(30, 2)) / 3 + [7, 0]]
    y = np.where(np.arange(600) < 40, X[:, 0] + rng.normal(size=600) > 0, np.nan)
    assert suggest(X, y, 8).max() >= 570
