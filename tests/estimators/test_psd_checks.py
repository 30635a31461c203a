"""scikit-learn's own checks, at fixed settings: the search has its tests elsewhere, and is slow."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from fewlabel import PSDDensity, PSDMeanVariance, PSDQuantileRegressor, PSDRegressor

FIXED = {"width": 3.0, "trace_penalty": 1e-3, "n_centres": 15, "tol": 0.05, "n_jobs": 1}


def expected_failures(estimator):
    return {"check_sample_weight_equivalence_on_dense_data": "scaling and centres ignore the weights"}


@parametrize_with_checks(
    [
        PSDDensity(**FIXED),
        PSDRegressor(**FIXED),
        PSDQuantileRegressor(0.4, ridge=1e-3, **FIXED),
        PSDMeanVariance(ridge=1e-3, **FIXED),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn(estimator, check):
    check(estimator)
