"""The rows and features of a table that a target can be learned from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from georaster_est.core.errors import InputError, listing
from georaster_est.core.progress import note
from georaster_est.core.statement import Statement
from georaster_est.model.columns import Bands, Column, Levels, encode
from georaster_est.model.features import read_features
from georaster_est.model.held_out import Unused, in_english, left_out
from georaster_est.model.model import COORDINATES
from georaster_est.model.response import Response
from georaster_est.tables import cells
from georaster_est.tables.table import Table
from georaster_est.tables.valid_fraction import mostly_empty
from georaster_est.tables.weights import Weights
from georaster_est.training.ground import Ground, Plane
from georaster_est.training.reading import find_categories
from georaster_est.validation.scores import Indexes, Numbers
from georaster_est.validation.structure import RowStructure, codes, count, duplicate_rows, linked

FEWEST_ROWS = 6
MOST_LEVELS = 250
"""The most categories in a text column that a glob picked. With more, it is taken for ids."""
MOST_DECLARED_LEVELS = 1000


class Predictors:
    """What the targets of one table share. With no ``names``, the features are x and y.

    ``globbed`` are the features that the user did not ask for by name. ``weights`` is the area
    that each row stands for.
    """

    def __init__(
        self,
        table: Table,
        names: Sequence[str],
        categorical: Sequence[str] = (),
        *,
        globbed: Collection[str] = (),
        kriged: bool = False,
        footprint: Numbers | None = None,
        weights: Weights | None = None,
    ) -> None:
        self.table, self.xy, self.weights = table, table.coordinates(), weights
        self.ground = Ground.of(self.xy, footprint, table.roles.crs)
        self.on_coordinates = not names
        self.needs_places = kriged or self.on_coordinates
        self.plane = self._plane()
        declared = [*categorical, *(table.recipe.categorical if table.recipe else [])]
        self.categories: dict[str, Levels] = find_categories(table, names, declared)
        self.globbed = set(globbed)
        self.declared = {
            name
            for name in self.categories
            if name in declared or name not in self.globbed or table.frame[name].dtype == "category"
        }
        self.names = list(names) or COORDINATES
        if self.plane and self.on_coordinates:
            self.values = self.plane.local
            self.mostly_empty = np.zeros(self.values.shape, bool)
        else:
            self.values = read_features(table, names, self.categories)
            self.mostly_empty = mostly_empty(table, names)

    @cached_property
    def labels(self) -> list[str]:
        return self.table.labels()

    @cached_property
    def time(self) -> NDArray[np.datetime64] | None:
        name = self.table.roles.time
        return self.table.frame[name].to_numpy("datetime64[s]") if name else None

    def row_structure(
        self, rows: Indexes, values: Bands, observed: Numbers, classes: bool
    ) -> RowStructure:
        """The plots, groups, places and dates of ``rows``, by which folds are made."""
        roles, ground = self.table.roles, self.ground
        xy = None if ground.xy is None else ground.xy[rows]

        def labelled(column: str) -> Indexes:
            text = cells.as_text(self.table.frame[column].iloc[rows]).str.casefold()
            return codes(text.mask(text == "").to_numpy(object))

        keys = [labelled(roles.id)] if roles.id else []
        keys += [] if xy is None else [codes(*xy.T)]
        return RowStructure(
            plots=linked(np.arange(len(rows)), *keys),
            twins=duplicate_rows(values, observed),
            named=bool(keys),
            groups=labelled(roles.group) if roles.group else None,
            xy=xy,
            geographic=ground.geographic,
            unit=ground.unit,
            time=None if self.time is None else self.time[rows],
            classes=observed.astype(np.intp) if classes else None,
            footprint=ground.footprint,
        )

    def _plane(self) -> Plane | None:
        if self.xy is not None and np.isfinite(self.xy).all(axis=1).any():
            return Plane.of(self.xy, self.table.roles.crs)
        if self.needs_places:
            raise InputError(
                f"{self.table.name} has no coordinates to interpolate between. Name their columns "
                "with --x and --y."
            )
        return None


@dataclass(frozen=True)
class Samples:
    """One target's complete rows."""

    response: Response
    rows: Indexes
    """Their positions in the table."""
    observed: Numbers
    features: list[str]
    values: Bands
    columns: list[Column]
    categories: dict[str, Levels]
    local: Bands | None
    """Their coordinates on the :class:`Plane`, if the table has any. NaN where a row has none."""
    layout: RowStructure
    unused_rows: list[Unused]
    unused_features: dict[str, Statement]
    weights: Numbers | None = None
    """The area that each row stands for, where plots had unequal chances."""

    @cached_property
    def inputs(self) -> Bands:
        return np.ascontiguousarray(encode(self.columns, self.features, self.values))

    @cached_property
    def y(self) -> Numbers:
        """On the fitted scale."""
        return self.response.to_fitted_scale(self.observed)

    def as_places(self) -> "Samples":
        """The same rows with their coordinates as the features."""
        assert self.local is not None
        columns = [Column(feature=name) for name in COORDINATES]
        return replace(self, features=COORDINATES, values=self.local, columns=columns)


def select_samples(predictors: Predictors, response: Response, observed: Numbers) -> Samples:
    """Drop useless features, then incomplete rows, and say which."""
    table, name = predictors.table, response.name
    reasons = [(Statement.of("no_target", target=name), np.isnan(observed))]
    if predictors.plane and predictors.needs_places:
        nowhere = np.isnan(predictors.plane.xy).any(axis=0)
        reasons.append((Statement.of("no_coordinates"), nowhere & ~np.isnan(observed)))
    if predictors.weights is not None:
        weightless = predictors.weights.values == 0
        reasons.append((Statement.of("no_weight"), weightless & ~np.isnan(observed)))
    wanted = ~np.any([mask for _why, mask in reasons], axis=0)
    kept, dropped = _usable_features(predictors, wanted)
    absent = np.isnan(predictors.values)
    missing = absent[kept] & wanted
    if missing.any():
        gaps = [predictors.names[kept[band]] for band in np.flatnonzero(missing.any(axis=1))]
        reasons.append((Statement.of("no_features", features=gaps), missing.any(axis=0)))
    complete = wanted & ~missing.any(axis=0)
    thin = predictors.mostly_empty[kept].any(axis=0)
    reasons.append((Statement.of("mostly_empty"), complete & thin))
    rows = np.flatnonzero(complete & ~thin)
    labels = np.array(predictors.labels, object)
    unused = [Unused(reason=why, labels=list(labels[mask])) for why, mask in reasons if mask.any()]
    losses = left_out(in_english(unused))
    if len(rows) < FEWEST_ROWS:
        besides = f", besides {losses}" if losses else ""
        raise InputError(
            f"{table.name} has {len(rows)} usable rows for '{name}'{besides}. "
            f"A model needs at least {FEWEST_ROWS}, and 30 or more to be of use. Add plots."
        )
    if not predictors.on_coordinates:
        constant = [band for band in kept if np.ptp(predictors.values[band, rows]) == 0]
        dropped |= {predictors.names[band]: "constant" for band in constant}
        kept = [band for band in kept if band not in constant]
    for kind in dict.fromkeys(dropped.values()):
        lost = listing(feature for feature in dropped if dropped[feature] == kind)
        note(f"Features left out as {Statement.of(kind)}: {lost}.")
    if not kept:
        faults = listing(f"{feature} is {Statement.of(kind)}" for feature, kind in dropped.items())
        raise InputError(
            f"No feature of {table.name} can predict '{name}': {faults}. Check --features."
        )
    if losses:
        note(f"Training '{name}' on {len(rows)} of {len(table)} rows. Left out: {losses}.")
    response, observed = _without_absent_classes(table, response, observed[rows], labels[rows])

    features, values = [predictors.names[band] for band in kept], predictors.values
    if (len(kept), len(rows)) != values.shape:
        values = values[np.ix_(np.array(kept), rows)]
    columns = [
        Column(feature=feature, code=code)
        for feature, band in zip(features, values, strict=True)
        for code in (np.unique(band).tolist() if feature in predictors.categories else [None])
    ]
    layout = predictors.row_structure(rows, values, observed, bool(response.classes))
    if layout.one_place and count(layout.dates) < 2:
        raise InputError(
            f"All rows of {table.name} have the same id or place, so none can be held out. "
            "Check --id, --x and --y, or for a series name the dates with --time."
        )
    on_map = absent[kept].sum(axis=0) == 0
    local = predictors.plane.local[:, rows] if predictors.plane else None
    return Samples(
        response,
        rows,
        observed,
        features,
        values,
        columns,
        predictors.categories,
        local,
        layout,
        unused,
        {feature: Statement.of(kind) for feature, kind in dropped.items()},
        predictors.weights.of(complete & ~thin, on_map) if predictors.weights else None,
    )


def _usable_features(
    predictors: Predictors, wanted: NDArray[np.bool_]
) -> tuple[list[int], dict[str, str]]:
    """The bands worth keeping, and for each other feature, the kind of reason why it is not."""
    if predictors.on_coordinates:
        return [0, 1], {}
    dropped = {}
    for name, band in zip(predictors.names, predictors.values, strict=True):
        known = band[wanted & ~np.isnan(band)]
        distinct = len(np.unique(known))
        if distinct < 2:
            dropped[name] = "constant" if distinct else "empty"
        elif name in predictors.declared:
            _require_learnable(predictors.table, name, distinct, len(known))
        elif name in predictors.categories and distinct > np.clip(len(known) / 2, 10, MOST_LEVELS):
            dropped[name] = "names"
    kept = [band for band, name in enumerate(predictors.names) if name not in dropped]
    # Rows with no feature at all, such as plots off the raster, do not count against any feature.
    missing = (np.isnan(predictors.values) | predictors.mostly_empty).compress(wanted, axis=1)
    missing = missing[:, ~missing[kept].all(axis=0)]
    while len(kept) > 1 and missing.size and missing[kept].any(axis=0).mean() > 0.5:
        worst = kept.pop(int(missing[kept].sum(axis=1).argmax()))
        dropped[predictors.names[worst]] = "often_missing"
    return kept, dropped


def _require_learnable(table: Table, name: str, classes: int, rows: int) -> None:
    if classes > (most := int(np.clip(rows / 2, 10, MOST_DECLARED_LEVELS))):
        raise InputError(
            f"'{name}' of {table.name} has {classes} classes in {rows} rows, and a model can learn "
            f"at most {most} from them. Merge its classes, or leave it out with "
            f'--exclude "{name}". If its numbers are amounts, do not mark it as categorical (for a '
            "raster, --set NAME.categorical=false)."
        )


def _without_absent_classes(
    table: Table, response: Response, observed: Numbers, labels: NDArray[np.object_]
) -> tuple[Response, Numbers]:
    """The response without the classes that have no complete row."""
    if np.ptp(observed) == 0:
        raise InputError(
            f"'{response.name}' is the same in all complete rows of {table.name}. Check the "
            "features that are missing in the others."
        )
    if not response.classes:
        return response, observed
    present, member = np.unique(observed.astype(np.intp), return_inverse=True)
    classes = [response.classes[index] for index in present]
    if absent := [name for name in response.classes if name not in classes]:
        note(f"No complete row of '{response.name}' is {listing(absent)}, so no cell will be.")
    for index in np.flatnonzero(np.bincount(member) == 1):
        note(
            f"The class '{classes[index]}' of '{response.name}' has one member "
            f"({labels[member == index][0]}), so it cannot be validated. Correct it if it is a "
            "slip, or merge it with another."
        )
    return response.model_copy(update={"classes": classes}), member.astype(np.float64)
