"""Grow regression trees, outside the GIL. On class indicators the criterion equals Gini's."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers

from georaster_est.core.jit import kernel
from georaster_est.core.simd import full, inlined, load, multiply_add, store, where

# A column with more distinct values than this is split only between its quantiles.
MOST_BINS = 1024
# Columns whose random cuts are tried at once, and the random shares that nodes draw on.
_COLUMNS, _SHARES = 16, 4096
_trailing_zeros: Any = numbers.trailing_zeros


class Binned(NamedTuple):
    """Columns ready for splitting. The first axis of each array is the column."""

    codes: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    def columns(self, chosen: np.ndarray) -> "Binned":
        return Binned(*(array[chosen] for array in self))


class Rules(NamedTuple):
    """How far a tree grows and how it chooses splits."""

    tried_features: int
    min_leaf: int = 1
    max_depth: int = 64
    # Above zero, each tree fits what those before it left, and takes this share of the step.
    learning_rate: float = 0.0


class Nodes(NamedTuple):
    """Trees, one after another. The right child follows the left; a leaf's is -1."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    value: np.ndarray


class _Cuts(NamedTuple):
    """For random cuts. Without ``x``, the best cuts are sought."""

    x: np.ndarray
    shares: np.ndarray
    thresholds: np.ndarray
    gains: np.ndarray


class _Scratch(NamedTuple):
    order: np.ndarray
    candidates: np.ndarray
    spans: np.ndarray
    """A node's drawn rows and its other rows, as spans of ``order``, and its depth."""
    sums: np.ndarray
    histogram: np.ndarray
    occupied: np.ndarray


def binned(x: np.ndarray) -> Binned:
    rows, columns = x.shape
    codes = np.empty((columns, rows), np.uint16)
    lowest, highest = np.zeros((2, columns, min(rows, MOST_BINS)), np.float32)
    for column, values in enumerate(x.T):
        distinct, ranks = np.unique(values, return_inverse=True)
        count = min(len(distinct), MOST_BINS)
        bounds = np.arange(count + 1) * len(distinct) // count
        lowest[column, :count] = distinct[bounds[:-1]]
        highest[column, :count] = distinct[bounds[1:] - 1]
        codes[column] = np.repeat(np.arange(count), np.diff(bounds))[ranks]
    return Binned(codes, lowest, highest)


@inlined
def midpoint(low: np.float32, high: np.float32) -> np.float32:
    """A float32 threshold that ``low`` does not exceed and ``high`` does."""
    middle = np.float32(0.5 * low + 0.5 * high)
    return middle if middle < high else low


def grow(
    x: Binned | np.ndarray,
    y: np.ndarray,
    counts: np.ndarray,
    rules: Rules,
    random: np.random.Generator,
) -> tuple[Nodes, np.ndarray, np.ndarray]:
    """One tree for each row of ``counts``, which says how often each table row is drawn.

    Binned columns are cut where it is best, and plain rows at random, as in extra trees. Also
    returns the leaf of every row in every tree, drawn or not, and each feature's drop in squared
    error.
    """
    trees, size = counts.shape
    most = trees * min(2 * size, 2 * int(counts.sum(1).max()) // rules.min_leaf + 1)
    most = min(most, trees * (2 << rules.max_depth))
    nodes = Nodes(
        np.empty(trees, np.int32),
        np.zeros(most, np.int32),
        np.zeros(most, np.float32),
        np.empty(most, np.int32),
        np.empty((most, y.shape[1])),
    )
    if isinstance(x, Binned):
        bins, width, values, shares = x, len(x.codes), np.empty((0, 0)), np.empty(0)
    else:
        bins, width = binned(x[:0, :0]), x.shape[1]
        values = np.pad(x, ((0, 0), (0, -width % _COLUMNS)))
        shares = random.random(_SHARES + values.shape[1])
    found = np.empty(values.shape[1], np.float32), np.empty(values.shape[1])
    cuts = _Cuts(np.ascontiguousarray(values, np.float32), shares.astype(np.float32), *found)
    scratch = _Scratch(
        np.empty(size, np.uint32),
        np.arange(width),
        np.empty((2 * size, 5), np.int64),
        np.empty((y.shape[1] + 1, size)),
        np.zeros((y.shape[1] + 1, bins.lowest.shape[1] + 1)),
        np.zeros((bins.lowest.shape[1] + 63) // 64, np.uint64),
    )
    leaves, gains = np.empty((trees, size), np.int32), np.zeros(width)
    residuals = np.array(y, np.float64, order="C")
    counts = np.ascontiguousarray(counts, np.int32)
    used = _grow(bins, cuts, residuals, counts, rules, random, scratch, nodes, leaves, gains)
    return Nodes(nodes.roots, *(array[:used].copy() for array in nodes[1:])), leaves, gains


@inlined
def _best_cut(
    codes: np.ndarray,
    column: int,
    rows: np.ndarray,
    sums: np.ndarray,
    total: float,
    min_leaf: int,
    histogram: np.ndarray,
    occupied: np.ndarray,
) -> tuple[float, int, int]:
    """The gain of a column's best cut, and the bins either side. Leaves the scratch zeroed."""
    width, running = len(sums), histogram.shape[1] - 1
    for place in range(len(rows)):
        code = codes[column, rows[place]]
        occupied[code >> 6] |= np.uint64(1) << np.uint64(code & 63)
        histogram[0, code] += sums[0, place]
        histogram[1, code] += sums[1, place]
    for output in range(2, width):
        histogram[output, running] = 0.0
        for place in range(len(rows)):
            histogram[output, codes[column, rows[place]]] += sums[output, place]
    best, below, above, previous, weight, first, gain = -1.0, 0, 0, 0, 0.0, 0.0, -1.0
    for word in range(len(occupied)):
        bits = occupied[word]
        occupied[word] = 0
        while bits:
            current: Any = np.uint32(word * 64 + np.int64(_trailing_zeros(bits)))
            bits &= bits - np.uint64(1)
            below, above = (previous, current) if gain > best else (below, above)
            best = max(best, gain)
            weight += histogram[0, current]
            first += histogram[1, current]
            histogram[0, current] = histogram[1, current] = 0.0
            squares = first * first
            for output in range(2, width):
                histogram[output, running] += histogram[output, current]
                histogram[output, current] = 0.0
                squares += histogram[output, running] ** 2
            allowed = min(weight, total - weight) >= min_leaf
            gain = squares / (weight * (total - weight)) if allowed else -1.0
            previous = current
    return best, below, above


@inlined
def _random_cuts(
    cuts: _Cuts, drawn: int, rows: np.ndarray, sums: np.ndarray, total: float, min_leaf: int
) -> None:
    """Every column's gain from a cut at a random share of the rows' range."""
    x, shares, thresholds, gains = cuts
    width, zero = x.shape[1], full(gains, _COLUMNS, 0)
    for first in range(0, width, _COLUMNS):
        low = high = load(x, rows[0] * width + first, _COLUMNS)
        for place in range(len(rows)):
            values = load(x, rows[place] * width + first, _COLUMNS)
            low, high = where(values < low, values, low), where(values > high, values, high)
        cut = multiply_add(load(shares, drawn + first, _COLUMNS), high - low, low)
        cut = where(cut < high, cut, low)
        weight = squares = zero
        for output in range(len(sums)):
            left = zero
            for place in range(len(rows)):
                values = load(x, rows[place] * width + first, _COLUMNS)
                left = left + where(values > cut, zero, sums[output, place])
            weight, squares = (left, zero) if output == 0 else (weight, squares + left * left)
        gain = where(weight < min_leaf, -1, squares / (weight * (total - weight)))
        store(gains, first, where(total - weight < min_leaf, -1, gain))
        store(thresholds, first, cut)


@inlined
def _centre(
    y: np.ndarray, counts: np.ndarray, rows: np.ndarray, sums: np.ndarray, means: np.ndarray
) -> tuple[float, bool]:
    """Fill in a node's weights, means and weighted residuals. Returns its weight and impurity."""
    total, mixed = 0.0, False
    for place in range(len(rows)):
        sums[0, place] = counts[rows[place]]
        total += sums[0, place]
    for output in range(len(means)):
        mean = 0.0
        for place in range(len(rows)):
            mean += sums[0, place] * y[rows[place], output]
            mixed |= y[rows[place], output] != y[rows[0], output]
        means[output] = mean = mean / total
        for place in range(len(rows)):
            sums[output + 1, place] = sums[0, place] * (y[rows[place], output] - mean)
    return total, mixed


@kernel
def _grow(
    bins: Binned,
    cuts: _Cuts,
    y: np.ndarray,
    counts: np.ndarray,
    rules: Rules,
    random: np.random.Generator,
    scratch: _Scratch,
    nodes: Nodes,
    leaves: np.ndarray,
    gains: np.ndarray,
) -> int:
    codes, lowest, highest = bins
    order, candidates, spans, sums, histogram, occupied = scratch
    features, (size, outputs), at_random = len(candidates), y.shape, len(cuts.x) > 0
    root = 0
    for tree in range(len(counts)):
        drawn, last = 0, size
        for row in range(size):
            order[drawn] = order[last - 1] = row
            drawn += counts[tree, row] > 0
            last -= counts[tree, row] == 0
        spans[0, 0], spans[0, 1], spans[0, 2], spans[0, 3], spans[0, 4] = 0, drawn, drawn, size, 0
        nodes.roots[tree], node, made = root, 0, 1
        while node < made:
            rows, value = order[spans[node, 0] : spans[node, 1]], nodes.value[root + node]
            total, mixed = _centre(y, counts[tree], rows, sums, value)
            best, chosen, cut, tried = -1.0, 0, np.float32(0), 0
            splits = mixed and total >= 2 * rules.min_leaf and spans[node, 4] < rules.max_depth
            if splits and at_random:
                _random_cuts(
                    cuts, int(random.random() * _SHARES), rows, sums, total, rules.min_leaf
                )
            for turn in range(features if splits else 0):
                other = turn + int(random.random() * (features - turn))
                column = candidates[other]
                candidates[other], candidates[turn] = candidates[turn], column
                if at_random:
                    gain, at = cuts.gains[column], cuts.thresholds[column]
                else:
                    gain, below, above = _best_cut(
                        codes, column, rows, sums, total, rules.min_leaf, histogram, occupied
                    )
                    at = midpoint(highest[column, below], lowest[column, above])
                if gain > best:
                    best, chosen, cut = gain, column, at
                tried += gain >= 0
                # Two rows are parted equally well by any feature that parts them at all.
                if tried == (rules.tried_features if len(rows) > 2 else 1):
                    break

            nodes.left[root + node] = root + made if best >= 0 else -1
            if best >= 0:
                nodes.feature[root + node], nodes.threshold[root + node] = chosen, cut
                gains[chosen] += best * total
                for side in range(0, 4, 2):
                    start = middle = spans[node, side]
                    for place in range(start, spans[node, side + 1]):
                        row = order[place]
                        order[place], order[middle] = order[middle], row
                        at = (
                            cuts.x[row, chosen] if at_random else lowest[chosen, codes[chosen, row]]
                        )
                        middle += at <= cut
                    spans[made, side], spans[made, side + 1] = start, middle
                    spans[made + 1, side], spans[made + 1, side + 1] = middle, spans[node, side + 1]
                spans[made, 4] = spans[made + 1, 4] = spans[node, 4] + 1
                made += 2
            else:
                for side in range(0, 4, 2):
                    for place in range(spans[node, side], spans[node, side + 1]):
                        leaves[tree, order[place]] = root + node
            node += 1
        for output in range(outputs if rules.learning_rate > 0 else 0):
            for node in range(root, root + made):
                nodes.value[node, output] *= rules.learning_rate
            for row in range(size):
                y[row, output] -= nodes.value[leaves[tree, row], output]
        root += made
    return root
