"""Forests and boosted trees, on the compiled grower."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from georaster_est.core.jit import kernel
from georaster_est.estimators.base import Rows
from georaster_est.estimators.trees.builder import Nodes, Rules, binned, grow

MOST_OUTPUTS = 16
"""Growing takes time in proportion to the classes, up to this many."""
_LANES = 32


@dataclass
class TreeEnsemble:
    """``bias`` plus ``scale`` times the sum of the trees. Values up to a threshold go left."""

    nodes: Nodes
    scale: float
    bias: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(x), len(self.bias)))
        # Copies, since read-only or strided arrays would each be compiled for anew.
        nodes, x = Nodes(*map(np.array, self.nodes)), np.array(x, np.float32, order="C")
        _add_leaves(nodes, x, np.empty(_LANES, np.uint32), sums)
        return self.bias + self.scale * sums


@kernel
def _add_leaves(nodes: Nodes, x: np.ndarray, at: np.ndarray, sums: np.ndarray) -> None:
    """A block of rows descends level by level, so that no row waits for its last step."""
    for start in range(0, len(x), len(at)):
        count = min(len(at), len(x) - start)
        for root in nodes.roots:
            for lane in range(count):
                at[lane] = root
            moving = True
            while moving:
                moving = False
                for lane in range(count):
                    node = at[lane]
                    left, feature = nodes.left[node], np.uint32(nodes.feature[node])
                    value = x[np.uintp(start + lane), feature]
                    at[lane] = max(left + (value > nodes.threshold[node]), np.int32(node))
                    moving |= left >= 0
            for output in range(sums.shape[1]):
                for lane in range(count):
                    sums[np.uintp(start + lane), output] += nodes.value[at[lane], output]


@dataclass
class Forest(TreeEnsemble):
    out_of_bag: np.ndarray
    importance: np.ndarray


def _grown(
    rows: Rows,
    counts: np.ndarray,
    random: np.random.Generator,
    features: float,
    random_cuts: bool = False,
    **rules: Any,
) -> tuple[Nodes, np.ndarray, np.ndarray]:
    tried = max(1, round(features * rows.x.shape[1]))
    x = rows.x if random_cuts else binned(rows.x)
    return grow(x, rows.y, counts, Rules(tried, **rules), random)


def forest(
    rows: Rows,
    random: np.random.Generator,
    trees: int = 100,
    features: float = 1.0,
    bootstrap: bool = True,
    **rules: Any,
) -> Forest:
    """The mean of trees that each try a share ``features`` of the columns at a split."""
    counts = rows.bootstraps(trees, random) if bootstrap else np.ones((trees, len(rows)), np.int32)
    if (classes := rows.y.shape[1]) <= MOST_OUTPUTS:
        nodes, leaves, gains = _grown(rows, counts, random, features, **rules)
    else:
        # Random mixtures of the classes are split much as the classes would be, and far sooner.
        mixed = replace(rows, y=rows.y @ random.normal(size=(classes, MOST_OUTPUTS // 2)))
        nodes, leaves, gains = _grown(mixed, counts, random, features, **rules)
        members = csr_array(
            (counts.ravel(), (leaves.ravel(), np.tile(np.arange(len(rows)), trees))),
            (len(nodes.left), len(rows)),
        )
        totals = members @ rows.y
        totals /= np.maximum(members.sum(axis=1), 1)[:, None]
        nodes = nodes._replace(value=totals)
    votes, sums = np.sum(counts == 0, axis=0)[:, None], np.zeros(rows.y.shape)
    for unseen, own in zip(counts == 0, leaves if bootstrap else (), strict=False):
        sums += unseen[:, None] * nodes.value[own]
    out_of_bag = np.where(votes, sums / np.maximum(votes, 1), rows.y.mean(axis=0))
    bias = np.zeros(rows.y.shape[1])
    return Forest(nodes, 1 / trees, bias, out_of_bag, gains / (gains.sum() or 1))


def boosted(
    rows: Rows,
    random: np.random.Generator,
    trees: int = 100,
    features: float = 1.0,
    subsample: float = 0.7,
    **rules: Any,
) -> TreeEnsemble:
    """Least-squares gradient boosting, each tree on a share ``subsample`` of the plots."""
    drawn = np.arange(rows.n_plots) < subsample * rows.n_plots
    counts = random.permuted(np.tile(drawn, (trees, 1)), axis=1)[:, rows.plots]
    mean = rows.y.mean(axis=0)
    nodes = _grown(replace(rows, y=rows.y - mean), counts, random, features, **rules)[0]
    return TreeEnsemble(nodes, 1.0, mean)
