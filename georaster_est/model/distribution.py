"""What the truth may be in a cell, given its estimate: a predictive distribution.

On the scale that the target is fitted on, the truth is a centre plus a spread times a standard
error. The standard errors are those of the held-out plots, so they may be skewed.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, FiniteFloat, model_validator

from georaster_est.model.arrays import Doubles1, Doubles2
from georaster_est.model.operators import Nearest
from georaster_est.model.operators.base import ArrayRecord, require
from georaster_est.model.response import Response
from georaster_est.validation.scores import Numbers

Values = np.ndarray
"""Maps are float32 and plots float64. Results keep the type of the estimates."""
LOG_ODDS = np.linspace(-12, 12, 97)
"""Of lying below each entry of :attr:`Distribution.errors`."""
CHANCES = 1 / (1 + np.exp(-LOG_ODDS))


class Axis(ArrayRecord):
    """The functions of an estimate on which the centre and the spread of its error depend."""

    mean: FiniteFloat
    deviation: FiniteFloat = Field(gt=0)
    span: tuple[FiniteFloat, FiniteFloat]
    """The least and greatest held-out estimate. A trend in the errors is not carried past them."""
    bounds: tuple[FiniteFloat | None, FiniteFloat | None]

    def terms(self, estimate: Values) -> list[Values]:
        """The logarithm of the distance to each bound, and last the standardised estimate.

        So the spread is near a power of the estimate for an amount, and bulges for a percentage.
        """
        margin = self.deviation / 2
        found: list[Values] = []
        for sign, bound in zip((1, -1), self.bounds, strict=True):
            if bound is not None:
                scale = sign / (abs(self.mean - bound) + margin)
                room = (estimate - (bound - sign * margin)) * scale
                found.append(np.log(np.maximum(room, margin * abs(scale))))
        return [*found, (np.clip(estimate, *self.span) - self.mean) / self.deviation]


class Remoteness(ArrayRecord):
    """How errors grow with the distance to the nearest plot, where a map bends towards its plots.

    Their variance is in proportion to ``1 - explained * exp(-distance / length)``.
    """

    plots: Nearest
    origin: tuple[FiniteFloat, FiniteFloat]
    """What was subtracted from the coordinates of ``plots``."""
    explained: FiniteFloat = Field(ge=0, lt=1)
    length: FiniteFloat = Field(gt=0)
    usual: FiniteFloat = Field(gt=0)
    """The factor of a typical held-out plot."""
    least: FiniteFloat = Field(default=0.0, ge=0, le=1)
    """That proportion is never less, since a map seldom passes exactly through its plots."""

    @model_validator(mode="after")
    def _checked(self) -> Self:
        require(self.plots.n_inputs == 2, "plots have an x and a y")
        return self

    def distance(self, local: np.ndarray) -> np.ndarray:
        """From (2, cells) less ``origin``. A cell without coordinates is far from every plot."""
        found = self.plots.evaluate(np.nan_to_num(local))[0]
        return np.where(np.isfinite(local).all(axis=0), found, np.inf)

    def factor(self, distance: Values) -> Values:
        left = 1 - self.explained * np.exp(distance / -self.length)
        return np.sqrt(np.maximum(left, self.least)) / self.usual


class Distribution(ArrayRecord):
    """Its values are on the fitted scale. A missing dissimilarity or distance is a usual one."""

    axis: Axis
    drift: tuple[FiniteFloat, FiniteFloat]
    """The centre less the estimate, by the standard estimate and by its square less 1."""
    powers: Doubles2
    """The logarithm of the spread below and above the centre, by each of the axis's terms."""
    errors: Doubles1
    """The standard errors at :data:`LOG_ODDS`."""
    squares: tuple[FiniteFloat, FiniteFloat] = (0, 0)
    """What the negative and the positive standard errors add to their mean square."""
    shifts: Doubles2 | None = None
    """Rising limits, and how far each is moved so that the plots pass it as often as is said."""
    interval: tuple[FiniteFloat, FiniteFloat] | None = None
    """The standard errors at the interval's ends. None if the plots were too few to show them."""
    reach: FiniteFloat | None = Field(default=None, gt=0)
    """The spread grows as ``hypot(1, dissimilarity / reach)``, as leverage does in regression."""
    usual: FiniteFloat = Field(default=1.0, gt=0)
    """That factor for a typical held-out plot."""
    remoteness: Remoteness | None = None

    @model_validator(mode="after")
    def _checked(self) -> Self:
        require(self.powers.shape == (2, len(self.axis.terms(np.zeros(1)))), "the powers are torn")
        require(self.errors.shape == LOG_ODDS.shape, "the errors are torn")
        require(
            self.shifts is None or (len(self.shifts) == 2 and self.shifts.size), "shifts are torn"
        )
        require((np.diff(self.errors) >= 0).all(), "the errors are not in order")
        return self

    def shape(
        self, estimate: Values, dissimilarity: Values | None, distance: Values | None
    ) -> tuple[Values, Values]:
        """The centre, and the spreads below and above it along a new first axis."""
        *rooms, standard = self.axis.terms(estimate)
        *powers, growth = self.powers.T.astype(estimate.dtype).reshape(-1, 2, *[1] * estimate.ndim)
        spreads = growth * standard
        for power, room in zip(powers, rooms, strict=True):
            spreads += power * room
        np.exp(spreads, out=spreads)
        if self.reach and dissimilarity is not None:
            spreads *= np.sqrt(self.reach**2 + dissimilarity**2) / (self.reach * self.usual)
        if self.remoteness and distance is not None:
            spreads *= self.remoteness.factor(distance)
        slope, bend = self.drift
        return (bend * standard + slope) * standard - bend + estimate, spreads

    def limits(
        self, estimate: Values, dissimilarity: Values | None, distance: Values | None
    ) -> Values:
        """The lower and upper end of each estimate's interval."""
        assert self.interval
        centre, ends = self.shape(estimate, dissimilarity, distance)
        for end, error in zip(ends, self.interval, strict=True):
            end *= error
            end += centre
        return ends

    def standardised(
        self, value: Values, estimate: Values, dissimilarity: Values | None, distance: Values | None
    ) -> Values:
        """The standard error at which the truth would be ``value``."""
        centre, (below, above) = self.shape(estimate, dissimilarity, distance)
        return (value - centre) / np.where(value < centre, below, above)

    def survival(self, errors: np.ndarray) -> Numbers:
        """The chance of a standard error above each of these."""
        return np.interp(errors, self.errors, CHANCES[::-1], left=1, right=0)

    def chance_above(
        self,
        response: Response,
        limit: ArrayLike,
        estimate: Values,
        dissimilarity: Values | None,
        distance: Values | None,
    ) -> Numbers:
        """The chance that the truth is above ``limit``, which is on the target's own scale."""
        limit, (low, high) = np.asarray(limit, estimate.dtype), response.bounds
        moved = response.from_estimate(limit, 1.0)
        if self.shifts is not None:
            moved = moved + np.interp(moved, *self.shifts).astype(estimate.dtype)
        chance = self.survival(self.standardised(moved, estimate, dissimilarity, distance))
        if low is not None:
            chance = np.maximum(chance, limit < low)
        return chance if high is None else chance * (limit < high)

    def deviation(
        self, estimate: Values, dissimilarity: Values | None, distance: Values | None
    ) -> Values:
        """The root of the mean squared distance of the truth from the centre."""
        below, above = np.square(self.shape(estimate, dissimilarity, distance)[1])
        return np.sqrt(self.squares[0] * below + self.squares[1] * above)
