import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewlabel import InputError, KernelEncoder, LabeledKFold, SpectralClassifier, SpectralRegressor, priors


def checks_that_cannot_apply(estimator):
    if isinstance(estimator, KernelEncoder):
        return {}
    return {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows shape the priors; weights do not."
    }


@parametrize_with_checks(
    [SpectralClassifier(), SpectralRegressor(), KernelEncoder(n_components=2)],
    expected_failed_checks=checks_that_cannot_apply,
)
def test_estimator_checks(estimator, check):
    check(estimator)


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


def test_labeled_k_fold_needs_a_label_per_fold(blobs):
    with pytest.raises(InputError, match="3 labels, too few for 5 folds"):
        list(LabeledKFold().split(*blobs(labels=3)[:2]))


def test_a_pickle_keeps_the_predictions_but_not_the_table(blobs):
    X, y, _ = blobs(50_000)
    model = SpectralClassifier(priors.Linear()).fit(X, y)
    stored = pickle.dumps(model)
    np.testing.assert_array_equal(pickle.loads(stored).transduction_[30:], model.predict(X[30:]))
    assert len(stored) < X.nbytes
