import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_friedman1

import georaster_est as gre
from georaster_est.estimators import AutoRegressor, categories
from georaster_est.estimators.base import Rows
from georaster_est.estimators.distilling import distilled, made_up
from georaster_est.estimators.trees.ensembles import forest
from georaster_est.model.lowering import lower


def rows_of(x, y):
    return Rows(x.astype("f4"), y.reshape(len(x), -1).astype(float), np.arange(len(x)), None)


def collinear(random, size):
    factors = random.normal(size=(size, 3))
    return factors @ np.cos(np.arange(36).reshape(3, 12) ** 2) + random.normal(0, 0.05, (size, 12))


def test_a_copy_follows_a_known_function_on_rows_that_it_never_saw():
    def known(x):
        return 100 + 20 * np.tanh(x[:, :1]) + 3 * x[:, 1:2] * x[:, 5:6]

    random = np.random.default_rng(0)
    x, fresh = collinear(random, 200), collinear(random, 2000)
    rows = rows_of(x, known(x))
    copy = distilled(known, rows, 50.0, random)
    assert np.mean((copy.function(fresh) - known(fresh)) ** 2) < 0.05 * 50
    assert copy.function(rows.x).mean() == pytest.approx(known(rows.x).mean())


def test_a_fit_that_no_network_can_follow_is_kept():
    def chequers(x):
        return np.floor(3 * x[:, :4]).sum(axis=1, keepdims=True) % 2

    x = collinear(random := np.random.default_rng(0), 200)
    assert distilled(chequers, rows_of(x, chequers(x)), 0.01, random) is None


def test_auto_maps_with_one_network_that_is_as_accurate_as_its_blend():
    x, y = make_friedman1(2200, 8, noise=2, random_state=0)
    copied, blend = (
        AutoRegressor(random_state=0, distil=each).fit(x[:200], y[:200]) for each in (True, False)
    )
    assert (lower(copied).kind, lower(blend).kind) == ("network", "chain")
    assert copied.score(x[200:], y[200:]) > blend.score(x[200:], y[200:]) - 0.005
    # However wild a pixel, it is read as one at half the range beyond the plots.
    edge = np.repeat([x[:200].max(axis=0) + np.ptp(x[:200], axis=0) / 2], 2, axis=0)
    edge[1] *= 1e6
    np.testing.assert_allclose(lower(copied).evaluate(edge.T)[0], copied.predict(edge)[0], 1e-4)


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 2**32 - 1), st.integers(2, 60))
def test_made_up_rows_stay_within_reach_and_keep_categories_whole(seed, size):
    random = np.random.default_rng(seed)
    columns = random.lognormal(0, 2, size), random.integers(2, size=size), np.full(size, 7)
    rows = rows_of(np.column_stack(columns), random.random(size))
    made, width = made_up(rows, 200, random), np.ptp(rows.x, axis=0) * 0.5001
    assert ((made >= rows.x.min(axis=0) - width) & (made <= rows.x.max(axis=0) + width)).all()
    assert np.isin(made[:, 1], rows.x[:, 1]).all()


def test_only_long_runs_of_exclusive_flags_are_levels():
    random = np.random.default_rng(0)
    levels = [np.eye(count)[np.arange(300) % count] for count in (30, 5, 40)]
    x = np.hstack([levels[0], random.random((300, 1)), *levels[1:], random.random((300, 30)) < 0.5])
    runs = categories.level_runs(rows_of(x, random.random(300)))
    assert [(run[0], len(run)) for run in runs] == [(0, 30), (36, 40)]


@pytest.mark.parametrize(("effect", "least", "most"), [(2, 0.85, 0.96), (0, 0.74, 0.84)])
def test_hundreds_of_levels_are_learned_and_not_overfitted(effect, least, most):
    random = np.random.default_rng(0)
    level, x = random.integers(220, size=3000), random.normal(size=3000)
    y = x + effect * random.normal(size=220)[level] + random.normal(0, 0.5, 3000)
    inputs = np.column_stack([x, np.eye(220)[level]])
    fitted = AutoRegressor(random_state=0, n_estimators=20, kernel_rows=50)
    assert least < fitted.fit(inputs[:1200], y[:1200]).score(inputs[1200:], y[1200:]) < most


def test_a_category_may_be_the_only_feature():
    random = np.random.default_rng(0)
    level, effects = random.integers(40, size=400), random.normal(0, 2, 40)
    fitted = AutoRegressor(random_state=0, n_estimators=20, kernel_rows=50)
    fitted.fit(np.eye(40)[level], effects[level] + random.normal(size=400))
    assert fitted.score(np.eye(40), effects) > 0.9


def test_a_rare_level_far_from_the_rest_keeps_its_effect():
    random = np.random.default_rng(4)
    level, x = np.append([0] * 5, random.integers(1, 40, 995)), random.normal(size=1000)
    y = 100 + 20 * x - 80 * (level == 0) + random.normal(0, 15, 1000)
    fitted = AutoRegressor(random_state=0, n_estimators=40, kernel_rows=100)
    fitted.fit(np.column_stack([x, np.eye(40)[level]]), y)
    rare = fitted.predict(np.column_stack([x, np.eye(40)[level * 0]]))
    assert np.mean(rare - 20 * x) == pytest.approx(20, abs=20)


def test_a_trend_is_followed_beyond_the_plots():
    random = np.random.default_rng(0)
    x = collinear(random, 200)
    rows, beyond = rows_of(x, 10 * x[:, 0]), 1.4 * x[np.argsort(x[:, 0])[-10:]]
    copy = distilled(lambda x: 10.0 * x[:, :1], rows, 20.0, random)
    np.testing.assert_allclose(copy.function(beyond)[:, 0], 10 * beyond[:, 0], rtol=0.02)


def test_a_forest_of_many_classes_holds_their_shares():
    random = np.random.default_rng(0)
    x = random.random((1500, 2))
    y = np.eye(36)[(x * 6).astype(int) @ [6, 1]]
    chances = forest(rows_of(x[:1000], y[:1000]), random, 30)(x[1000:])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert np.mean(chances.argmax(axis=1) == y[1000:].argmax(axis=1)) > 0.9


def test_a_huge_table_is_sampled_for_fitting_but_scored_whole(monkeypatch):
    monkeypatch.setattr("georaster_est.training.learning.MOST_ROWS", 100)
    monkeypatch.setattr("georaster_est.training.fitting.MOST_PLOTS", 50)
    table = pd.DataFrame(np.random.default_rng(0).random((2000, 2)), columns=["a", "b"])
    table["kind"] = np.where(table["a"] > 0.5, "high", "low")
    table.loc[[3, 1500], "kind"] = "rare"
    settings = {"cv": "kfold:2", "param": {"n_estimators": 10, "distil": False}}
    (target,) = gre.train(table, target="kind", features=["a", "b"], **settings).targets
    assert (target.validation.n, len(target.dissimilarity.points)) == (2000, 50)
    assert target.classes == ["high", "low", "rare"]
    assert target.validation.accuracy > 0.95


def test_one_place_s_series_keeps_its_blend():
    x, y = make_friedman1(120, 5, noise=3, random_state=0)
    fits = (AutoRegressor(random_state=0).fit(x, y, dates=days) for days in (None, range(120)))
    assert ["network" in each.details_ for each in fits] == [True, False]
