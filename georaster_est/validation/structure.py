"""Which rows belong together, and where and when they were measured."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from georaster_est.validation.scores import Indexes, Numbers

# With this many dates at a typical plot, the rows are series rather than a few repeat visits.
_SERIES_DATES = 10


@dataclass(frozen=True)
class RowStructure:
    """All that folds are made from. Every array has an entry per row."""

    plots: Indexes
    """Equal for rows that share an id or a place."""
    twins: Indexes
    """Equal for duplicate rows."""
    named: bool = False
    """Whether there are ids or places, without which every row counts as its own plot."""
    groups: Indexes | None = None
    """Equal for rows that the user wants held out together."""
    xy: Numbers | None = None
    """(rows, 2), with NaN where a row has no place."""
    geographic: bool = False
    unit: str = "map units"
    """Of distances between places."""
    time: NDArray[np.datetime64] | None = None
    classes: Indexes | None = None
    footprint: Numbers | None = None
    """(points, 2) of the map, like ``xy``."""
    given: NDArray[np.object_] | None = None
    """The cells of the column that names the user's own folds."""

    def __len__(self) -> int:
        return len(self.plots)

    @cached_property
    def dates(self) -> Indexes:
        """The rank of each row's date; -1 where it has none."""
        if self.time is None:
            return np.full(len(self), -1)
        return pd.factorize(self.time, sort=True)[0]

    @cached_property
    def placed(self) -> bool:
        """Whether most rows have coordinates."""
        return self.xy is not None and bool(np.isfinite(self.xy).all(axis=1).mean() > 0.5)

    @cached_property
    def one_place(self) -> bool:
        """Whether the rows are all from one plot, or look like a series that names no plots."""
        if self.groups is not None and count(self.groups) > 1:
            return False
        if count(self.plots) == 1:
            return True
        dates = count(self.dates)
        daily = dates >= max(_SERIES_DATES, 0.9 * count(self.twins))
        if not self.named:
            return daily or dates >= 3 * _SERIES_DATES
        return daily and not self.placed and count(self.plots) == len(self)

    @cached_property
    def station_series(self) -> bool:
        """Whether most rows are from plots with many dates."""
        visits = pd.Series(self.dates).groupby(self.plots).transform("nunique")
        return bool(visits.median() >= _SERIES_DATES)

    @cached_property
    def crossed(self) -> bool:
        """Whether the groups cut across the plots, as years do, so that both cannot stay whole."""
        if self.groups is None:
            return False
        return count(linked(self.plots, self.groups)) == 1 < count(self.groups)

    @cached_property
    def units(self) -> Indexes:
        """Equal for rows that must stay in one fold, numbered in the order they first appear."""
        if self.one_place:
            return linked(self.dates, self.twins)
        keys = [] if self.crossed else [self.plots]
        whole = linked(*keys, *([] if self.groups is None else [self.groups]))
        merged = linked(whole, self.twins)
        # Stations that share their weather have equal rows on each date without being copies.
        chained = count(merged) < max(min(count(whole), count(self.twins)) / 2, 2)
        return whole if chained else merged


def count(codes: Indexes) -> int:
    """How many distinct codes there are, -1 aside."""
    return len(np.unique(codes[codes >= 0]))


def at_most(rows: int, most: int) -> Indexes:
    """Every one of so many ``rows``, or always the same random ones, in order."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def codes(*columns: ArrayLike) -> Indexes:
    """A number for each distinct row of the ``columns``; -1 where one of them is missing."""
    frame = pd.DataFrame(dict(enumerate(columns)))
    return frame.groupby(list(frame), sort=False).ngroup().fillna(-1).to_numpy(np.intp)


def linked(*keys: Indexes) -> Indexes:
    """Number the sets of rows that are joined by sharing any key. A key of -1 joins nothing."""
    rows = np.arange(len(keys[0]))
    partners = []
    for key in keys:
        _, first, which = np.unique(key, return_index=True, return_inverse=True)
        partners.append(np.where(key < 0, rows, first[which]))
    ends = np.tile(rows, len(keys)), np.concatenate(partners)
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(len(rows), len(rows)))
    return pd.factorize(connected_components(graph, directed=False)[1])[0]


def duplicate_rows(values: NDArray[np.floating], observed: Numbers) -> Indexes:
    """Equal numbers for the rows of ``values`` (features, rows) that are too alike for chance.

    Among a few categories, equal rows are not copies, and holding them out together would hide
    whole categories from the model.
    """
    alike = codes(values[0]).copy()
    for feature in values[1:]:
        # Most rows are told apart by the first few features.
        if len(tied := np.flatnonzero(np.bincount(alike)[alike] > 1)):
            alike[tied] = len(alike) + codes(alike[tied], feature[tied])
            alike = pd.factorize(alike)[0]
    many = np.clip(len(observed) / 3, 5, 10)
    levels = np.array([len(np.unique(feature)) for feature in values])
    fine = levels.max() >= many
    if fine and np.log(levels).sum() > 2 * np.log(count(alike)) - 1e-9:
        return alike
    if len(np.unique(observed)) >= many:
        return codes(alike, observed)
    return alike if fine else np.arange(len(observed))
