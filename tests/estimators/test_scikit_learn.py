import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewlabel import InputError, KernelEncoder, LabeledKFold, SpectralClassifier, SpectralRegressor, priors


def checks_that_cannot_apply(estimator):
    if isinstance(estimator, KernelEncoder):
        return {}
    reason = "Repeated rows shape the priors; weights do not."
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [SpectralClassifier(), SpectralRegressor(), KernelEncoder(n_components=2)],
    expected_failed_checks=checks_that_cannot_apply,
)
def test_estimator_checks(estimator, check):
    # These fit once for each sparse format, and no prior ever sees the format.
    check(
        clone(estimator).set_params(prior=priors.Linear()) if "estimator_sparse" in str(check) else estimator
    )


def test_grid_search_over_a_pipeline_scores_labeled_rows_only(blobs):
    X, y, truth = blobs()
    pipeline = make_pipeline(StandardScaler(), SpectralClassifier())
    grid = {"spectralclassifier__prior": [priors.Linear(columns=[3]), priors.Linear()]}

    search = GridSearchCV(pipeline, grid, cv=LabeledKFold(3), error_score="raise").fit(X, y)

    assert search.best_params_ == {"spectralclassifier__prior": priors.Linear()}
    assert search.best_score_ > 0.9
    assert search.score(X, truth) > 0.95


@pytest.mark.parametrize("marker", [None, -1])
def test_labeled_k_fold_tests_each_label_once_and_always_trains_on_the_rest(blobs, marker):
    X, y, truth = blobs()
    folds = list(LabeledKFold(unlabeled=marker).split(X, y if marker is None else np.nan_to_num(y, nan=-1)))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(30))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(300))
        assert np.bincount(truth[test]).tolist() == [2, 2, 2]


def test_labeled_k_fold_tests_the_labels_of_a_unit_together(blobs):
    X, y, _ = blobs()
    units = np.arange(300) // 4
    tests = [test for _, test in LabeledKFold(4, by_unit=True).split(X, y, units)]
    assert sorted(np.concatenate(tests)) == list(range(30))
    assert sorted(unit for test in tests for unit in set(units[test])) == list(range(8))
    with pytest.raises(InputError, match="8 units with a label, too few for 9 folds"):
        list(LabeledKFold(9, by_unit=True).split(X, y, units))
    with pytest.raises(InputError, match="Pass them as groups="):
        list(LabeledKFold(by_unit=True).split(X, y))


def test_labeled_k_fold_needs_a_label_per_fold(blobs):
    with pytest.raises(InputError, match="3 labels, too few for 5 folds"):
        list(LabeledKFold().split(*blobs(labels=3)[:2]))


def test_a_pickle_keeps_the_predictions_but_not_the_table(blobs):
    X, y, _ = blobs(50_000)
    model = SpectralClassifier(priors.Linear()).fit(X, y)
    stored = pickle.dumps(model)
    np.testing.assert_array_equal(pickle.loads(stored).transduction_[30:], model.predict(X[30:]))
    assert len(stored) < X.nbytes
