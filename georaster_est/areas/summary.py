"""A map's means, totals and class areas as columns, with a row for each zone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from georaster_est.areas.band_errors import BandErrors, Columns, Sizes
from georaster_est.areas.change_zones import splits
from georaster_est.areas.design import Design
from georaster_est.areas.own_pixels import OwnPixels
from georaster_est.areas.surveying import survey
from georaster_est.areas.total_units import SQUARE_METRES, total_unit
from georaster_est.areas.zones import AnyZones
from georaster_est.core.errors import InputError, listing
from georaster_est.core.geodesy import HECTARE, pixel_areas
from georaster_est.core.progress import note
from georaster_est.mapping.matching import match
from georaster_est.mapping.recall import Memory
from georaster_est.model.evidence import Evidence
from georaster_est.model.model import Model
from georaster_est.model.target import Target
from georaster_est.rastermath.feature import Feature, Reducer
from georaster_est.sampling import zonal
from georaster_est.sampling.coverage import Indexes, Outlines
from georaster_est.sampling.zonal import Numbers
from georaster_est.sources.layers import Layers


@dataclass(frozen=True)
class Question:
    """What is asked of a map, apart from the map itself."""

    label: str
    zones: AnyZones | None
    per: str | None
    model: Model | None
    design: Design | None
    """Where the plots are stated to be a probability sample."""


class Map(NamedTuple):
    """One date's bands."""

    layers: Layers
    fractions: Layers | None
    """The share of each cell that had data."""
    memory: Memory | None


class Summary(NamedTuple):
    """Its arrays have an entry for each zone, then one for all the zones together."""

    hectares: Numbers
    bands: dict[str, Columns]
    errors: dict[str, dict[str, Any]]
    """By band: what its errors rest on."""


def summarise(map: Map, question: Question, workers: int | None) -> Summary:
    layers, zones = map.layers, question.zones
    names, outlines = (
        list(layers.features),
        zones.outlines if zones else Outlines.whole(layers.grid),
    )
    for feature in layers.features.values() if question.per else ():
        total_unit(feature.unit, str(question.per))
    errors = _errors(map, question, outlines.boxes())
    own = OwnPixels.of(zones, map.memory, question.model, workers)
    changes = splits(layers, map.memory, outlines)
    further = 4 * len(changes) + 4 * sum(len(each.evidence.classes) for each in errors.values())
    totals = zonal.total(
        [zonal.Reading(layers, names, layers.grid.window, np.arange(len(outlines)), further)],
        outlines,
        description="Summarising",
        workers=workers,
        pixel_weights=partial(pixel_areas, layers.grid),
        fractions=map.fractions,
        survey=partial(survey, errors | changes, names) if errors or changes else None,
    )
    areas = _and_all(zones.areas(totals.covered) if zones else totals.covered)
    found, facts, means = {}, {}, totals.values(np.float64)
    for band, (name, feature) in enumerate(layers.features.items()):
        mapped = _and_all(own.mapped(name, totals.weights[band]))
        unmapped = np.where(np.isclose(areas, mapped, 1e-6, 0), 0, areas - mapped)
        columns = {"mapped_ha": mapped / HECTARE, "unmapped_ha": unmapped / HECTARE}
        whole = np.where(mapped > 0, mapped, np.nan)
        sizes: Sizes = {"mean": 1.0}
        if feature.reducer is Reducer.MODE:
            sizes = {"area_ha": mapped / HECTARE}
            by_class = _class_areas(feature, totals.class_weights(band), len(outlines))
            for label, drawn in by_class.items():
                area = _and_all(own.class_areas(name, label, drawn))
                columns |= {f"area_ha.{label}": area / HECTARE, f"share.{label}": area / whole}
        else:
            mean = own.means(name, means[band])
            columns["mean"] = np.append(mean, np.nansum(mean * mapped[:-1]) / whole[-1])
            if question.per and feature.reducer is Reducer.MEAN:
                sizes["total"] = mapped / SQUARE_METRES[question.per]
                columns["total"] = columns["mean"] * sizes["total"]
        if judged := errors.get(name):
            surveyed = [each[name] for each in totals.surveyed]
            columns |= judged.model_based(surveyed, columns, sizes, partial(own.values, name))
            columns |= _from_plots(judged, question, columns, sizes)
            facts[name] = judged.facts()
        found[name] = own.blanked(columns)
        if split := changes.get(name):
            found[name] |= split.columns([each[name] for each in totals.surveyed], question.per)
    return Summary(areas / HECTARE, found, facts)


def _and_all(areas: Numbers) -> Numbers:
    return np.append(areas, areas.sum())


def _errors(map: Map, question: Question, boxes: Indexes) -> dict[str, BandErrors]:
    """For each band that the given model made, or whose model the map remembers."""
    layers, memory, model = map.layers, map.memory, question.model
    known = memory.evidence if memory else {}
    if model and not (memory and memory.label.verb in ("change", "grade")):
        targets = _targets(model, layers.features)
        known = {name: Evidence.of(model, target) for name, target in targets.items()}
    errors = {}
    for name, evidence in known.items():
        found = match(layers, name, evidence, memory)
        try:
            found.require(question.label, name)
            _check_classes(name, layers.features[name], evidence)
        except InputError as error:
            if model or question.design:
                raise
            note(f"There are no standard errors: {error}")
            continue
        errors[name] = BandErrors.of(layers, name, evidence, found, memory, boxes, question.design)
    if question.design and not errors:
        raise InputError(
            f"{question.label} does not remember a model, whose plots a design needs. Add --model, "
            "or test the map on independent plots with assess."
        )
    return errors


def _from_plots(errors: BandErrors, question: Question, plain: Columns, sizes: Sizes) -> Columns:
    """How many plots each zone holds, whether the model has skill, and what a design gives."""
    metres, on_map = errors.inferences[0].metres, ~np.isnan(errors.match.values)
    members = [np.flatnonzero(on_map)]
    if question.zones:
        xy = np.array(metres.grid.to_world(*metres.cells[on_map].T))
        members = [members[0][own] for own in question.zones.members(xy)]
    elif errors.sample and (off := np.count_nonzero(~on_map)):
        note(
            f"{off} of {len(on_map)} plots of '{errors.name}' lie outside the mapped area and "
            "are not used."
        )
    members.append(np.unique(np.concatenate(members)))
    columns: Columns = {"plots": np.array([len(own) for own in members])}
    columns["skilful"] = np.full(len(members), errors.evidence.skilful)
    if errors.sample:
        cells = np.floor(metres.cells) @ [1, 1j]
        # Plots that share a cell were not drawn from a finite list of cells.
        apart = [len(own) < 2 or len(np.unique(cells[own])) == len(own) for own in members]
        possible = plain["mapped_ha"] * HECTARE / min(metres.grid.pixel_size**2, metres.support)
        columns |= errors.design_based(members, np.where(apart, possible, np.inf), plain, sizes)
    return columns


def _targets(model: Model, bands: Mapping[str, Feature]) -> dict[str, Target]:
    """The model's targets by the bands that map them."""
    by_name = {target.name.strip().replace(",", ";"): target for target in model.targets}
    targets = {name: by_name[name] for name in bands if name in by_name}
    if not targets:
        raise InputError(
            f"The map has {listing(bands)}, but the model predicts {listing(by_name)}. Give the "
            "model that made this map, or name the bands with --set bands=NAMES."
        )
    return targets


def _check_classes(name: str, band: Feature, evidence: Evidence) -> None:
    if {each.name for each in band.categories} != set(evidence.classes):
        raise InputError(
            f"'{name}' has other classes in the map than in the model. Give the model that made "
            "this map."
        )


def _class_areas(
    feature: Feature, found: Mapping[float, Numbers], zones: int
) -> dict[str, Numbers]:
    """By name, for every class of the legend and any other code that occurs."""
    names = {str(each.code): each.name for each in feature.categories}
    areas: dict[str, Numbers] = {name: np.zeros(zones) for name in names.values()}
    for pixel, area in sorted(found.items()):
        label = names.get(code := feature.label(pixel), code)
        areas[label] = areas.get(label, 0) + area
    return areas
