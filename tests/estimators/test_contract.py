"""What every method promises, whatever it does inside."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import check_estimator

from georaster_est.core.errors import InputError
from georaster_est.estimators.catalogue import METHODS, make_estimator
from georaster_est.model.lowering import lower

SMALL_BUDGETS = {
    "auto": {"folds": 2, "n_estimators": 10, "kernel_rows": 30, "balance": 0},
    "rf-aga": {"population": 4, "generations": 1, "search_rows": 30},
    "stacking": {"folds": 2, "n_estimators": 4, "draws": 1, "refinements": 0},
    "kpca-rf": {"n_estimators": 5, "n_components": 10},
    "abc-mnn": {"members": 3, "cycles": 2, "steps": 30, "decay": 0.01},
    "abc-bp": {"cycles": 2, "steps": 30, "decay": 0.01},
    "bas-bp": {"search_steps": 5, "steps": 30, "decay": 0.01},
    "bp": {"steps": 15},
    "svr": {"C": 1, "gamma": 0.05},
    "xgboost": {"n_estimators": 8},
    **{name: {"n_estimators": 20} for name in ("rf", "gbdt", "adaboost")},
}
# dimidiate is a formula of NDVI, and learns nothing from other tables.
EVERY = [(name, task) for name in METHODS if name != "dimidiate" for task in METHODS[name].tasks]
OURS = [pair for pair in EVERY if not METHODS[pair[0]].regression.startswith("sklearn")]


def small(name, task, seed=0):
    return make_estimator(name, task, SMALL_BUDGETS.get(name), seed)


def table(task, rows=60, features=6, seed=0):
    """Features far from zero and of unlike scales, one of them skewed; a skewed target."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(rows, features))
    y = np.exp(0.5 * z[:, 0] + 0.1 * random.normal(size=rows))
    z[:, -1] = np.exp(z[:, -1])
    x = (z + 20) * np.geomspace(1e-3, 1e3, features)
    return x, y if task == "regression" else np.digitize(y, [0.8, 1.4])


def outputs(fitted, x):
    return fitted.predict_proba(x) if is_classifier(fitted) else fitted.predict(x)[:, None]


def assert_maps_as_it_predicts(fitted, x):
    pixels = x.astype(np.float32)
    expected = outputs(fitted, pixels)
    mapped = lower(fitted, x).evaluate(np.ascontiguousarray(pixels.T)).T
    np.testing.assert_allclose(mapped, expected, atol=5e-5 * np.abs(expected).max())
    if is_classifier(fitted):
        np.testing.assert_allclose(expected.sum(axis=1), 1, rtol=1e-6)
        np.testing.assert_array_equal(fitted.classes_[expected.argmax(axis=1)], fitted.predict(x))


@pytest.mark.parametrize(("name", "task"), OURS)
def test_passes_scikit_learns_checks(name, task):
    check_estimator(small(name, task), on_skip=None)


@pytest.mark.parametrize(("name", "task"), EVERY)
def test_learns_and_maps_as_it_predicts(name, task):
    x, y = table(task, rows=400)
    fitted = small(name, task).fit(x[:100], y[:100])
    assert fitted.score(x[100:], y[100:]) > 0.5
    assert_maps_as_it_predicts(fitted, x)
    details = getattr(fitted, "details_", {})
    assert json.loads(json.dumps(details, allow_nan=False)) == details
    shown = {"selected", "curves", "bars", "equation", "settings", "selection_steps", "screened"}
    assert set(details) <= {*shown, "network"}
    if "selected" in details:
        assert 0 in details["selected"]
        assert set(lower(fitted).inputs_used()) <= set(details["selected"])


def awkward_tables(task):
    x, y = table(task, rows=30)
    rare = np.eye(30)[0]
    yield x[:10], y[:10], None
    yield x[:3], np.arange(3), None
    yield x[:, :1], y, None
    yield *table(task, rows=12, features=150), None
    yield np.column_stack([x[:, 0], 2 * x[:, 0], x[:, 0], np.full(30, 0.1), rare]), y, None
    yield np.ones((30, 2)), y, None
    yield x, rare.astype(int), None
    yield x, np.where(rare, 7, y), np.arange(30) // 15
    yield x, y, np.zeros(30)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "task"), OURS)
def test_copes_with_awkward_tables(name, task):
    for x, y, groups in awkward_tables(task):
        fitted = small(name, task).fit(x, y, groups)
        json.dumps(fitted.details_, allow_nan=False)
        assert_maps_as_it_predicts(fitted, x)
        assert np.isfinite(outputs(fitted, x * 1e6 - 1e6)).all()


@pytest.mark.parametrize(("name", "task"), OURS)
def test_a_seed_gives_one_result_on_any_thread(name, task):
    x, y = table(task)
    before = np.random.get_state()[1:3]  # noqa: NPY002
    alone = small(name, task, seed=3).fit(x, y)
    with ThreadPoolExecutor(2) as pool:
        fits = list(pool.map(lambda _: clone(alone).fit(x, y), range(2)))
    for fitted in (*fits, pickle.loads(pickle.dumps(alone))):
        np.testing.assert_array_equal(outputs(fitted, x), outputs(alone, x))
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


def test_parameters_are_read_from_text():
    given = {"n_estimators": " 255", "max_features": "sqrt", "max_depth": "None"}
    given |= {"bootstrap": "FALSE", "ccp_alpha": "1e-3", "class_weight": "balanced"}
    forest = make_estimator("rf", "classification", given, 7)
    values = [forest.get_params()[key] for key in (*given, "random_state")]
    assert values == [255, "sqrt", None, False, 0.001, "balanced", 7]


@pytest.mark.parametrize(
    ("name", "task", "params", "message"),
    [
        ("rf_aga", "regression", {}, "Did you mean 'rf-aga'"),
        ("stepwise", "classification", {}, "cannot do classification"),
        ("rf", "regression", {"n_estimator": "5"}, "Did you mean 'n_estimators'"),
        ("rf-aga", "regression", {"preset": "papers"}, "'preset'.*Got 'papers'"),
        ("bp", "regression", {"hidden": "2.5"}, "'hidden'"),
        ("ridge", "regression", {"alpha": "nan"}, "'alpha'"),
    ],
)
def test_bad_choices_name_their_cause(name, task, params, message):
    with pytest.raises(InputError, match=message):
        make_estimator(name, task, params, 0)
