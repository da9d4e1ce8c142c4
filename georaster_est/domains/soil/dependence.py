"""The chance that any of several metals is above its limit, when their errors go together.

A nested Gumbel copula joins the metals two groups at a time, the most alike first. It spans
independence to perfect agreement, and has a closed form, which is quick on a map.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from georaster_est.validation.scores import Numbers

LEAST_SHARED = 8
"""Metals that share fewer samples are taken to err independently."""
_TINY = 1e-12


@dataclass(frozen=True)
class Dependence:
    joins: list[tuple[int, int, float]]
    """Two groups, and Kendall's tau between them. Metals are numbered first, then each join."""

    @classmethod
    def of(cls, errors: pd.DataFrame) -> Self:
        """From a column of held-out errors for each metal, with gaps where it was not measured."""
        if errors.shape[1] < 2:
            return cls([])
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import squareform

        tau = errors.corr("kendall", min_periods=LEAST_SHARED).fillna(0).to_numpy()
        tree = linkage(squareform(1 - tau, checks=False).clip(0), "average")
        return cls([(int(a), int(b), float(np.clip(1 - gap, 0, 0.99))) for a, b, gap, _ in tree])

    def any_above(self, chances: Sequence[Numbers]) -> Numbers:
        """From each metal's own chance of being above its limit."""
        hazards = [-np.log1p(-np.minimum(each, 1 - np.finfo(each.dtype).eps)) for each in chances]
        for first, second, tau in self.joins:
            low, high = (pick(hazards[first], hazards[second]) for pick in (np.minimum, np.maximum))
            hazards.append(high * (1 + (low / (high + _TINY)) ** (1 / (1 - tau))) ** (1 - tau))
        return -np.expm1(-hazards[-1])
