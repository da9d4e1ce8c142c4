"""The tree grower and the pooled leave-one-out kernel, against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from georaster_est.estimators.base import Rows, rmse
from georaster_est.estimators.trees import leave_one_out
from georaster_est.estimators.trees.builder import MOST_BINS, Rules, binned, grow
from georaster_est.estimators.trees.ensembles import TreeEnsemble, boosted, forest


def simulated(size, features, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(size, features)).astype(np.float32)
    y = 3 * x[:, :1] + x[:, -1:] ** 2 + random.normal(size=(size, 1))
    return Rows(x, y, np.arange(size)), random


@given(st.integers(0, 1000), st.integers(2, 80), st.integers(1, 4), st.integers(1, 8))
def test_a_tree_equals_scikit_learns(seed, size, min_leaf, depth):
    rows, random = simulated(size, 1, seed)
    x, counts = np.round(rows.x * 8) / 8, rows.bootstraps(1, random)
    nodes, leaves, _ = grow(binned(x), rows.y, counts, Rules(1, min_leaf, depth), random)
    drawn = np.repeat(np.arange(size), counts[0])
    theirs = DecisionTreeRegressor(min_samples_leaf=min_leaf, max_depth=depth)
    theirs.fit(x[drawn], rows.target[drawn])
    everywhere = np.arange(-64, 64)[:, None] / 16
    ours = TreeEnsemble(nodes, 1, np.zeros(1))
    np.testing.assert_allclose(ours(everywhere)[:, 0], theirs.predict(everywhere))
    np.testing.assert_allclose(nodes.value[leaves[0], 0], theirs.predict(x))


def test_class_indicators_are_split_by_gini():
    rows, random = simulated(500, 5)
    classes = np.digitize(rows.target, [-1, 3])
    ours = forest(Rows(rows.x, np.eye(3)[classes], rows.plots), random, 1, 1, False, max_depth=2)
    theirs = DecisionTreeClassifier(max_depth=2).fit(rows.x, classes)
    np.testing.assert_allclose(ours(rows.x), theirs.predict_proba(rows.x))
    np.testing.assert_allclose(ours.importance, theirs.feature_importances_)


def test_boosting_equals_scikit_learns():
    rows, random = simulated(300, 4)
    ours = boosted(rows, random, 20, subsample=1, learning_rate=0.2, max_depth=2)
    theirs = GradientBoostingRegressor(n_estimators=20, learning_rate=0.2, max_depth=2)
    np.testing.assert_allclose(ours(rows.x)[:, 0], theirs.fit(rows.x, rows.target).predict(rows.x))


def test_extra_trees_approach_scikit_learns():
    (rows, random), fresh = simulated(40, 4), simulated(200, 4, seed=1)[0].x
    ours = forest(rows, random, 2000, bootstrap=False, random_cuts=True)(fresh)
    theirs = ExtraTreesRegressor(300, random_state=0).fit(rows.x, rows.target).predict(fresh)
    assert rmse(ours, theirs[:, None]) < 0.05 * theirs.std()


@pytest.mark.parametrize("random_cuts", [False, True])
def test_binned_columns_send_rows_where_the_thresholds_do(random_cuts):
    rows, random = simulated(3 * MOST_BINS, 2)
    rules, counts = Rules(2), np.ones((1, len(rows)), int)
    nodes, leaves, _ = grow(
        rows.x if random_cuts else binned(rows.x), rows.y, counts, rules, random
    )
    np.testing.assert_array_equal(
        TreeEnsemble(nodes, 1, np.zeros(1))(rows.x), nodes.value[leaves[0]]
    )


def brute_force(rows, trees, random):
    """Each plot left out in turn, and scikit-learn's trees on bootstraps of the other plots."""
    votes = np.zeros((trees, len(rows)))
    for plot in range(rows.n_plots):
        out = rows.plots == plot
        others = np.unique(rows.plots[~out])
        for tree in range(trees):
            draws = np.bincount(random.choice(others, len(others)), minlength=rows.n_plots)
            fitted = DecisionTreeRegressor(random_state=int(random.integers(1e9)))
            fitted.fit(rows.x, rows.target, draws[rows.plots].astype(float), check_input=False)
            votes[tree, out] = fitted.predict(rows.x[out], check_input=False)
    return votes.mean(axis=0), votes.std(axis=0) / np.sqrt(trees)


@pytest.mark.parametrize("repeats", [1, 3])
def test_the_pool_matches_brute_force_within_sampling_noise(repeats, monkeypatch):
    rows, random = simulated(24, 5)
    rows.x[:, 1] = rows.x[:, 0] > 0
    rows = Rows(rows.x, rows.y, np.arange(24) // repeats)
    expected, standard_error = brute_force(rows, 120, random)
    for small in (leave_one_out.SMALL, 0):
        monkeypatch.setattr(leave_one_out, "SMALL", small)
        ours = leave_one_out.pooled_predictions(binned(rows.x), rows.y, rows.plots, 5000, random)
        z = (ours[:, 0] - expected) / standard_error
        assert np.mean(z**2) < 2
        assert rmse(ours, rows.y) == pytest.approx(rmse(expected[:, None], rows.y), rel=0.03)


def test_both_searches_of_the_pool_agree_closely(monkeypatch):
    rows, random = simulated(37, 19)
    quick = leave_one_out.pooled_predictions(binned(rows.x), rows.y, rows.plots, 8000, random)
    monkeypatch.setattr(leave_one_out, "SMALL", 0)
    general = leave_one_out.pooled_predictions(binned(rows.x), rows.y, rows.plots, 8000, random)
    assert rmse(quick, general) < 0.02 * rows.y.std()


@given(st.integers(2, 300), st.integers(1, 3), st.integers(1, 20), st.integers(0, 1000))
def test_a_plot_never_votes_for_itself(plots, repeats, trees, seed):
    random = np.random.default_rng(seed)
    plot = np.repeat(np.arange(plots), repeats)
    x = random.integers(4, size=(len(plot), 3)).astype(np.float32)
    y = 5 + (plot[:, None] == 0) * 100.0
    predicted = leave_one_out.pooled_predictions(binned(x), y, plot, trees, random)
    np.testing.assert_allclose(predicted[plot == 0], 5, rtol=1e-4)
