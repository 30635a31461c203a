import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewlabel
from fewlabel import (
    InputError,
    KernelEncoder,
    LabeledKFold,
    SpectralClassifier,
    SpectralRegressor,
    priors,
    risks,
)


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


@pytest.mark.parametrize("text", [str, np.str_])
def test_labeled_k_fold_refuses_labels_of_mixed_types(text):
    y = [text("a"), 1, None] * 4
    with pytest.raises(InputError, match=r"different types \(number, str\)"):
        list(LabeledKFold(2).split(y, y))


def test_labeled_k_fold_needs_a_label_per_fold(blobs):
    with pytest.raises(InputError, match="3 labels, too few for 5 folds"):
        list(LabeledKFold().split(*blobs(labels=3)[:2]))


def test_a_pickle_keeps_the_predictions_but_not_the_table(blobs):
    X, y, _ = blobs(50_000)
    model = SpectralClassifier(priors.Linear()).fit(X, y)
    stored = pickle.dumps(model)
    np.testing.assert_array_equal(pickle.loads(stored).transduction_[30:], model.predict(X[30:]))
    assert len(stored) < X.nbytes


def test_grid_search_reaches_into_a_prior(blobs, tmp_path):
    X, y, _ = blobs(90)
    model = SpectralClassifier(priors.Gaussian(), fewlabel.filters.Identity())
    search = GridSearchCV(model, {"prior__bandwidth": [1e-3, 2.0]}, cv=LabeledKFold(2)).fit(X, y)
    assert (search.best_estimator_.prior, model.prior) == (priors.Gaussian(2.0), priors.Gaussian())
    with pytest.raises(InputError, match="Save its best_estimator_"):
        fewlabel.save(search, tmp_path / "model")


def test_nested_parameters_at_any_depth_leave_the_originals_alone():
    teacher, mixture = LogisticRegression(), priors.Mixture([priors.Linear(), priors.Matern()])
    model = SpectralClassifier(["auto", mixture, priors.Teacher(teacher)])
    changes = {"prior__1__priors__1__bandwidth": 3, "prior__2__estimator__C": 9, "risk__risk__tail": 0.2}

    model.set_params(**changes, risk=risks.Trimmed(risks.CVaR(0.5), 0.1))

    assert changes.items() <= clone(model).set_params(**model.get_params()).get_params().items()
    assert (teacher.C, mixture.priors[1].bandwidth) == (1, None)
    for bad, message in [
        ("risk__tail", "It has risk, drop"),
        ("filter__eta", "Set filter to"),
        ("a__b", "'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.set_params(**{bad: 0.5})
    with pytest.raises(InputError, match="tail must be"):
        model.set_params(risk__risk__tail=2)


@pytest.mark.parametrize("by_unit", [True, False])
def test_routed_groups_reach_whoever_asks_and_the_request_is_saved(blobs, by_unit, tmp_path):
    (X, y, _), groups = blobs(90, spread=3), np.arange(90) % 4
    with config_context(enable_metadata_routing=True):
        model = SpectralClassifier(priors.Linear(), risk=risks.ImportanceWeighted())
        model.set_fit_request(sensitive_features="groups")
        splitter, params = LabeledKFold(2, by_unit=by_unit), {"groups": groups}
        found = cross_validate(
            model, X, y, cv=splitter, params=params, return_estimator=True, return_indices=True
        )
        fewlabel.save(found["estimator"][0], tmp_path / "model")
        requests = fewlabel.load(tmp_path / "model").get_metadata_routing().fit.requests

    assert set.isdisjoint(*(set(groups[test]) for test in found["indices"]["test"])) == by_unit
    assert requests["sensitive_features"] == "groups"


def test_tensors_are_labels(blobs):
    torch = pytest.importorskip("torch")
    X, y, truth = blobs(60)
    model = SpectralClassifier(priors.Linear())
    expected = model.fit(X, y).predict(X)
    for labels, marker in [
        (torch.tensor(y, requires_grad=True), None),
        (torch.tensor(y).nan_to_num(-1).long(), -1),
    ]:
        model.set_params(unlabeled=marker).fit(torch.tensor(X), labels)
        assert repr(model.predict(X)) == repr(expected)
        assert model.score(X, torch.tensor(truth)) == np.mean(expected == truth)


def test_a_networks_outputs_are_rows_and_weights(blobs):
    torch = pytest.importorskip("torch")
    X, y, _ = blobs(60)
    rows, model = torch.tensor(X, requires_grad=True).bfloat16(), SpectralClassifier(priors.Linear())
    plain = np.array(rows.tolist(), np.float32)
    expected = model.fit(plain, y, np.abs(plain[:, 0])).predict_proba(plain)
    np.testing.assert_allclose(model.fit(rows, y, rows[:, 0].abs()).predict_proba(rows), expected)


@pytest.mark.parametrize("kind", [list, pd.Series])
def test_tags_are_scored_and_cross_validated(blobs, kind):
    X, y, _ = blobs(60)
    tags = [None if np.isnan(label) else [[], ["a"], ["b", "a"]][int(label)] for label in y]
    model = fewlabel.SpectralTagger(effort="fast")

    assert cross_validate(model, X, kind(tags), cv=LabeledKFold(2))["test_score"].min() > 0.8
    assert model.fit(X, tags).score(X, kind([["c"]] * 6 + tags[6:])) == 24 / 30
    with pytest.raises(fewlabel.InputError, match="same index in different orders"):
        model.fit(pd.DataFrame(X), pd.Series(tags)[::-1])


def test_held_out_probabilities_point_at_a_wrong_label(blobs):
    X, y, _ = blobs(90)
    y[7] = 2
    model = SpectralClassifier(priors.Gaussian()).fit(X, y)
    found = model.held_out_proba_

    assert np.isnan(found[30:]).all()
    np.testing.assert_allclose(found[:30].sum(axis=1), 1, rtol=1e-12)
    assert model.classes_[found[:30].argmax(axis=1)].tolist() == model.held_out_[:30].tolist()
    assert found[np.arange(30), y[:30].astype(int)].argmin() == 7
    assert model.fit(X[:40], y[:40]).held_out_proba_.shape == (40, 3)


def test_an_index_in_another_order_is_refused(blobs):
    X, y, _ = blobs(60)
    X, y, model = pd.DataFrame(X), pd.Series(y), SpectralClassifier(priors.Linear())
    for method in (clone(model).fit, model.fit(X, y).score):
        with pytest.raises(fewlabel.InputError, match=r"same index in different orders.*y\.loc\[X\.index\]"):
            method(X, y.sort_values())
    with warnings.catch_warnings(action="error"):
        model.fit(X[::-1], y[::-1]).score(X[10:], y[10:].reset_index(drop=True))


QUICK_PSD = fewlabel.PSDRegressor(width=2.0, trace_penalty=0.1)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: fewlabel.suggest(X, y[::-1], 1, random=True),
        lambda X, y: clone(QUICK_PSD).fit(X, y).score(X, y[::-1]),
        lambda X, y: clone(QUICK_PSD).fit(X, y, sensitive_features=y.isna()[::-1]),
        lambda X, y: SpectralClassifier().fit(X.to_numpy(), y, y.fillna(1)[::-1]),
        lambda X, y: SpectralClassifier().fit(X, y, units=y[::-1]),
        lambda X, y: list(LabeledKFold(2).split(X, y[::-1])),
        lambda X, y: fewlabel.report(SpectralClassifier(priors.Linear()).fit(X, y), X, y[::-1], ""),
        lambda X, y: fewlabel.metrics.by_group(y, y.to_numpy(), y[::-1]),
        lambda X, y: fewlabel.metrics.linear_probe(X, y[::-1]),
        lambda X, y: fewlabel.metrics.cka(X, X[::-1]),
        lambda X, y: fewlabel.metrics.expected_error(X, X[::-1], labels=5),
    ],
)
def test_so_is_one_in_any_other_call(blobs, call):
    X, y, _ = blobs(60)
    with pytest.raises(fewlabel.InputError, match="same index in different orders"):
        call(pd.DataFrame(X), pd.Series(y))
