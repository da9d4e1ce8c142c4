"""How a final map errs near its plots, which neither held-out nor fitted residuals show alone."""

import numpy as np
from scipy.spatial import KDTree

from georaster_est.model.evidence import Evidence
from georaster_est.validation.scores import Numbers

# With random folds, a fifth of the plots share a fold with their nearest neighbour.
_WITH_NEIGHBOUR = 0.6


def fitted_values(evidence: Evidence, on_map: Numbers) -> Numbers:
    """The final model's amount or class at each plot, given the map's, which are NaN off it.

    The model's own come first, because the cells under a plot may hold other ground too.
    """
    held = evidence.held_out
    fitted = on_map if held.fitted is None else held.fitted
    return np.where(np.isnan(fitted), held.predicted, fitted)


def shared_error(evidence: Evidence, value: Numbers) -> Numbers:
    """The standard error that all plots have in common, which no number of them averages out."""
    return evidence.shared_error * np.abs(value)


def map_errors(evidence: Evidence, held_out: Numbers, fitted: Numbers) -> Numbers:
    """From the (plots, quantities) residuals when held out, and those of the map itself.

    A model that was fitted without a plot's surroundings misses what the map has learned there,
    and to add that to the map would count it twice. The map's own residuals are too small instead,
    where a flexible model follows each plot.
    """
    if not _held_out_in_blocks(evidence):
        local, level = fitted if evidence.spatial else held_out, held_out.mean(axis=0)
    # A few blocks, each predicted from the others, have a mean error by chance alone.
    elif evidence.spatial:
        local, level = fitted, 0
    else:
        local, level = (held_out + fitted) / 2, fitted.mean(axis=0)
    return local - local.mean(axis=0) + level


def _held_out_in_blocks(evidence: Evidence) -> bool:
    held = evidence.held_out
    if held.xy is None or not np.ptp(held.fold):
        return False
    placed = np.flatnonzero(np.isfinite(held.xy).all(axis=0))
    places, firsts = np.unique(held.xy[:, placed].T, axis=0, return_index=True)
    if len(places) < 2:
        return False
    step, folds = len(places) // 1000 + 1, held.fold[placed][firsts]
    nearest = KDTree(places, balanced_tree=False).query(places[::step], 2)[1][:, 1]
    return bool(np.mean(folds[::step] == folds[nearest]) > _WITH_NEIGHBOUR)
