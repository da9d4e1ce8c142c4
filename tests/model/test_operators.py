"""The operators against their definitions in plain numpy, on random inputs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from georaster_est.core import simd
from georaster_est.model.lowering.build import Tree, forest
from georaster_est.model.operators import (
    Chain,
    Kernel,
    Layer,
    Linear,
    Link,
    Median,
    Nearest,
    Network,
    Scale,
    Sum,
    Trees,
)

seeds = st.integers(0, 2**32).map(np.random.default_rng)
lengths = st.sampled_from([1, 15, 64, 513, 1100])


def checked(part, x):
    """The part's result, which junk in other pixels and a pixel's place must not change."""
    out = part.evaluate(x)
    junk = np.resize(np.array([np.nan, np.inf, -np.inf, 3e38], np.float32), (len(x), 7))
    np.testing.assert_array_equal(part.evaluate(np.hstack([junk, x[:, ::-1]]))[:, :6:-1], out)
    np.testing.assert_array_equal(part.evaluate(x[:, -1:]), out[:, -1:])
    return out


def random_tree(random, n_splits, thresholds, n_outputs, lopsided):
    size = 2 * n_splits + 1
    left, leaves = np.full(size, -1), [0]
    for child in range(1, size, 2):
        left[leaves.pop(-1 if lopsided else random.integers(len(leaves)))] = child
        leaves += [child, child + 1]
    values = random.integers(-99, 99, (size, n_outputs)).astype(float)
    return Tree(
        random.integers(1, 4, size), random.choice(thresholds, size), left, left + 1, values
    )


def walk(tree, x):
    node, pixels = np.zeros(x.shape[1], int), np.arange(x.shape[1])
    while (is_split := tree.left[node] >= 0).any():
        goes_left = x[tree.feature[node], pixels] <= tree.threshold[node]
        node = np.where(is_split, np.where(goes_left, tree.left[node], tree.right[node]), node)
    return tree.values[node].T


THRESHOLDS = {
    "even": lambda random: random.normal(size=3000),
    "few": lambda random: random.integers(0, 5, 20) / 2,
    "skewed": lambda random: np.exp(8 * random.normal(size=3000)),
    "adjacent floats": lambda random: 4000 + random.random(3000) / 20,
    "subnormal": lambda random: random.normal(size=3000) * 1e-42,
    "widest": lambda random: random.uniform(-3.3e38, 3.3e38, 3000),
}


@pytest.mark.parametrize("spread", THRESHOLDS)
@given(
    seeds,
    st.lists(st.sampled_from([0, 1, 15, 16, 31, 32, 63, 64, 127, 128, 255, 256, 900]), min_size=1),
    st.integers(1, 3),
    lengths,
)
def test_trees_reach_the_same_leaves_as_a_plain_walk(spread, random, sizes, n_outputs, n):
    thresholds = THRESHOLDS[spread](random)
    trees = [random_tree(random, size, thresholds, n_outputs, size % 3 == 1) for size in sizes[:5]]
    # Values on a threshold's nearest float32, and one step to either side.
    x = random.choice(thresholds, (4, n)).astype(np.float32)
    x = np.nextafter(x, x + random.choice([-1, 0, 1], x.shape) * 1e30, dtype=np.float32)
    expected = sum(walk(tree, x) for tree in trees)
    np.testing.assert_array_equal(checked(forest(4, trees, 0.5, 3), x), 3 + expected / 2)


def test_threads_share_a_large_forest():
    random = np.random.default_rng(0)
    trees = [
        random_tree(random, size, random.normal(size=999), 2, False) for size in range(0, 350, 5)
    ]
    part, x = forest(4, trees), random.normal(size=(4, 20_000)).astype(np.float32)
    expected = sum(walk(tree, x) for tree in trees)
    with ThreadPoolExecutor(4) as pool:
        for out in pool.map(part.evaluate, [x] * 4):
            np.testing.assert_array_equal(out, expected)
    assert part.inputs_used() == [1, 2, 3]


@given(seeds, st.sampled_from([1, 2, 5, 130]), st.sampled_from([1, 2, 70, 401, 1500]), lengths)
def test_nearest_is_the_least_distance(random, n_inputs, n_points, n):
    offsets, spreads = 10 ** random.uniform(0, 6, n_inputs), random.uniform(1, 9, n_inputs)
    shared = random.normal(size=(n_points + n, 1)) * random.choice([0, 3])
    rows = (offsets + spreads * (shared + random.normal(size=(n_points + n, n_inputs)))).astype(
        "f4"
    )
    factors = random.random(n_inputs) / spreads * (random.random(n_inputs) > 0.2)
    part = Nearest(points=rows[:n_points], factors=factors)
    expected = cdist(rows * factors, rows[:n_points] * factors).min(axis=1)
    rows[:, factors == 0] = np.nan
    out = checked(part, rows.T)[0]
    np.testing.assert_allclose(out, expected, rtol=1e-6, atol=2e-6)
    assert not out[:n_points].any()
    assert part.inputs_used() == np.flatnonzero(factors).tolist()


@given(seeds, st.sampled_from([3, 9, 28, 70]), st.sampled_from([50, 300, 2001]), st.integers(1, 5))
def test_nearest_misses_no_point_where_bands_follow_a_few_causes(random, width, n_points, causes):
    # Such points are searched along their axes. Long tails put some pixels far from them all.
    hidden = random.standard_t(3, (n_points + 900, causes))
    noise = random.choice([0, 1e-4, 0.1]) * random.normal(size=(len(hidden), width))
    rows = (500 + hidden @ random.normal(size=(causes, width)) + noise).astype("f4")
    out = checked(Nearest(points=rows[:n_points], factors=np.ones(width)), rows.T)[0]
    np.testing.assert_allclose(out, cdist(rows, rows[:n_points]).min(axis=1), 1e-6, 3e-5)
    assert not out[:n_points].any()


def test_nearest_of_more_pixels_than_are_sorted_at_once():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(40_000, 2)) @ random.normal(size=(2, 30))).astype("f4")
    out = Nearest(points=rows[:200], factors=np.ones(30)).evaluate(rows.T)[0]
    np.testing.assert_allclose(out, cdist(rows, rows[:200]).min(axis=1), atol=1e-5)


@given(seeds, st.sampled_from(["rbf", "poly", "sigmoid"]), st.integers(1, 70), st.integers(1, 9))
def test_kernel_expansions(random, function, n_points, n_outputs):
    offset = 4000 * (function == "rbf")
    points, x = (offset + random.normal(size=(n, 5)).astype(np.float32) for n in (n_points, 70))
    weights, bias = random.normal(size=(n_outputs, n_points)), random.normal(size=n_outputs)
    products = 0.2 * points.astype(float) @ x.T + 0.5
    similarity = {
        "rbf": np.exp(-0.2 * cdist(points, x, "sqeuclidean")),
        "poly": products**3,
        "sigmoid": np.tanh(products),
    }[function]
    part = Kernel(
        function=function, gamma=0.2, coef0=0.5, points=points, weights=weights, bias=bias
    )
    expected = weights @ similarity + bias[:, None]
    np.testing.assert_allclose(checked(part, x.T), expected, rtol=1e-6, atol=2e-6)


ACTIVATIONS = {
    "identity": np.positive,
    "relu": lambda v: v * (v > 0),
    "tanh": np.tanh,
    "logistic": expit,
}


@given(seeds, st.lists(st.sampled_from(list(ACTIVATIONS)), min_size=1, max_size=4), lengths)
def test_networks(random, activations, n):
    x = (random.normal(size=(3, n)) * random.choice([1, 1000], n)).astype(np.float32)
    expected, size, layers = x, abs(x), []
    for name in activations:
        weights = random.normal(size=(random.integers(1, 11), len(expected)))
        layers.append(Layer(weights=weights, bias=weights[:, 0], activation=name))
        expected = ACTIVATIONS[name](weights @ expected + weights[:, :1])
        size = abs(weights) @ (size + 1) + 1
    assert (abs(checked(Network(layers=layers), x) - expected) <= 3e-7 * size).all()


@pytest.mark.parametrize(
    ("function", "definition"),
    [
        ("softmax", lambda x: softmax(x, axis=0)),
        ("normalize", lambda x: x / x.sum(axis=0)),
        ("hardmax", lambda x: np.eye(len(x))[x.argmax(axis=0)].T),
        ("logistic", expit),
        ("exp", np.exp),
        ("expm1", np.expm1),
        ("log", np.log),
        ("log1p", np.log1p),
        ("sqrt", np.sqrt),
        ("square", np.square),
    ],
)
def test_links(function, definition):
    x = (np.random.default_rng(0).integers(1, 40, (12, 300)) / 7).astype(np.float32)
    part = Link(n_inputs=12, function=function)
    np.testing.assert_allclose(checked(part, x), definition(x.astype(float)), rtol=1e-6)


def test_clipping_takes_a_bound_for_each_input():
    part = Link(n_inputs=2, function="clip", low=[0, 5], high=6)
    assert part.evaluate(np.array([[-1, 7], [1, 5.5]])).tolist() == [[0, 6], [5, 5.5]]


@given(seeds, st.integers(1, 12), st.sampled_from([1, 70, 40_000]))
def test_weighted_medians(random, count, n):
    x, weights = random.integers(0, 6, (count, n)), random.integers(1, 4, count)
    parts = [Linear(weights=row[None], bias=[0]) for row in np.eye(count)]
    expected = np.quantile(np.repeat(x, weights, axis=0), 0.5, axis=0, method="inverted_cdf")
    np.testing.assert_array_equal(checked(Median(parts=parts, weights=weights), x)[0], expected)


STUMP = {
    "n_inputs": 2,
    "roots": [0],
    "feature": [1, 0, 0],
    "threshold": [0.5, 0, 0],
    "left": [1, -1, -1],
    "right": [2, -1, -1],
    "values": [[0], [1], [2]],
    "scale": 1,
    "bias": [0],
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"left": [0, -1, -1]}, "loop"),
        ({"right": [-1, -1, -1]}, "loop"),
        ({"right": [3, -1, -1]}, "out of range"),
        ({"right": [1, -1, -1]}, "exactly one way"),
        ({"roots": [0, 0]}, "exactly one way"),
        ({"feature": [2, 0, 0]}, "out of range"),
        ({"values": [[0], [1]]}, "differ in length"),
        ({"threshold": [np.nan, 0, 0]}, "finite"),
        ({"n_inputs": 10**12}, "inputs and outputs"),
    ],
)
def test_unsafe_trees_are_refused(change, message):
    assert Trees(**STUMP).evaluate(np.array([[0, 0], [0.5, 0.6]])).tolist() == [[1, 2]]
    with pytest.raises(ValidationError, match=message):
        Trees(**{**STUMP, **change})


def test_parts_and_pixels_that_do_not_fit_are_refused():
    stump, wider = Trees(**STUMP), Trees(**{**STUMP, "n_inputs": 3})
    with pytest.raises(ValidationError, match="do not fit"):
        Chain(parts=[stump, stump])
    with pytest.raises(ValidationError, match="inputs differ"):
        Sum(parts=[stump, wider], weights=[1, 1])
    with pytest.raises(ValidationError, match="out of range"):
        Scale(n_inputs=2, columns=[-1], offset=[0], divisor=[1])
    with pytest.raises(ValueError, match="expected 3 rows"):
        wider.evaluate(np.zeros((2, 5)))


@pytest.mark.skipif("NUMBA_CPU_NAME" in os.environ, reason="this is the run on another processor")
@pytest.mark.parametrize(
    ("register_bytes", "processor", "features"),
    [(16, "generic", ""), (32, "haswell", "+avx2,+fma")],
)
def test_narrower_registers_give_right_results(register_bytes, processor, features, cache):
    if register_bytes >= simd.REGISTER_BYTES:
        pytest.skip("this processor has no wider registers")
    folder = str(cache.mkdir(f"numba-{processor}"))
    numba = {"CPU_NAME": processor, "CPU_FEATURES": features, "CACHE_DIR": folder}
    environment = {**os.environ, **{f"NUMBA_{name}": value for name, value in numba.items()}}
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", __file__]
    command += ["-k", "even or skewed or nearest or kernel_exp or networks"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
