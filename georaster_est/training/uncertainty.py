"""A target's predictive distribution and its intervals, from its held-out errors."""

from dataclasses import replace

import numpy as np

from georaster_est.core.progress import note
from georaster_est.model.distribution import Distribution
from georaster_est.model.operators import Nearest
from georaster_est.model.spread import Errors, fit_distribution, matched, with_interval
from georaster_est.training.assessment import Assessment
from georaster_est.training.ground import Plane
from georaster_est.training.learning import Fit
from georaster_est.training.remoteness import fit_remoteness, holding_plots
from georaster_est.validation.scores import Numbers

# Among many plots with few features, gaps smaller than this are chance and not extrapolation.
_LEAST_REACH = 0.25


def uncertainty(
    found: Assessment,
    final: Fit,
    columns: dict[str, Numbers],
    plane: Plane | None,
    threshold: float,
    level: float,
) -> tuple[Distribution, Numbers | None]:
    """The distribution and the held-out rows' intervals, from those rows' further ``columns``."""
    samples, response = found.samples, found.samples.response
    estimate = response.from_estimate(found.predicted, found.smearing)
    rows = Errors(samples.y[found.rows], estimate, found.weights, columns["dissimilarity"])
    remoteness, by_features = None, True
    if "distance" in columns:
        assert plane and samples.local is not None
        if by_features := "trend" in columns:
            trend = response.from_estimate(columns["trend"], found.smearing)
        else:
            trend = np.array([samples.y[each].mean() for each, _ in found.folds.splits])[found.fold]
        places = samples.local[:, np.isfinite(samples.local).all(axis=0)].T
        plots = Nearest(points=np.unique(places, axis=0), factors=np.ones(2))
        rows = replace(rows, distance=columns["distance"])
        local = samples.local[:, found.rows].astype(np.float64)
        remoteness = fit_remoteness(rows, trend, local, plots, tuple(plane.origin))
    reach = max(threshold, _LEAST_REACH) if by_features else None
    distribution = fit_distribution(response, rows, reach, remoteness)
    distribution, ends = with_interval(
        response, distribution, rows, found.fold, level, found.clusters
    )
    if not distribution.interval:
        note(
            f"{len(found.rows)} held-out rows are too few for {100 * level:g} % intervals of "
            f"'{response.name}', so it has none. Add plots, or lower --level."
        )
    if ends is not None:
        lower, upper = response.to_own_scale(ends)
        ends = np.array([np.minimum(lower, found.predicted), np.maximum(upper, found.predicted)])
    distribution = matched(distribution, rows)
    if remoteness:
        placed = found.rows[np.isfinite(local).all(axis=0)]
        fitted = final.predict(samples, placed)
        distribution = holding_plots(distribution, samples.y[placed], fitted, level)
    return distribution, ends
