"""The probability of each grade, on maps of metals that remember their models."""

import datetime
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from georaster_est.core.errors import listing
from georaster_est.core.grid import Grid, Window, parse_crs, reproject_points
from georaster_est.core.progress import note
from georaster_est.domains.soil.dependence import LEAST_SHARED, Dependence
from georaster_est.domains.soil.indices import Values
from georaster_est.domains.soil.surfaces import Grader
from georaster_est.mapping.matching import match, values_at
from georaster_est.mapping.provenance import SAMPLED, Origin, Provenance, fingerprint
from georaster_est.mapping.recall import recall
from georaster_est.model.evidence import Evidence
from georaster_est.model.held_out import HeldOut
from georaster_est.rastermath.feature import Feature, Pixels
from georaster_est.sources.layers import Cropped, Layers, Relabelled
from georaster_est.sources.stack import Stack
from georaster_est.validation.scores import Numbers


class Modelled(NamedTuple):
    """What one metal's map remembers."""

    evidence: Evidence
    dissimilarity: Layers | None
    own_scene: bool


def remembered(
    stack: Stack, grader: Grader, grid: Grid, date: datetime.date | None
) -> dict[str, Modelled]:
    """For every graded metal, or else for none: the worst metal could be any of them."""
    found, memories = {}, {}
    for metal in grader.graded:
        name = grader.measured[metal].name
        source, band = stack.find(name).source, stack.find(name).local
        if source.name not in memories:
            memories[source.name] = recall(source, grid, date)
        memory = memories[source.name]
        if not memory or not (evidence := memory.evidence.get(band)) or not evidence.distribution:
            continue
        scene = Cropped(stack.scene([name], grid, date), stack.extent([name], grid))
        layers = Relabelled(scene, [(name, replace(scene.features[name], name=band))])
        kind = match(layers, band, evidence, memory).kind
        if kind in ("own", "other_scene", "other_place"):
            index = memory.dissimilarity
            index = index and Relabelled(index, [(band, Feature(metal))])
            found[metal] = Modelled(evidence, index, kind == "own")
    if lacking := [metal for metal in grader.graded if metal not in found]:
        note(
            f"The map of {listing(lacking)} does not remember a model, or was changed since it was "
            "made. So the grades have no probabilities, and their areas are only those drawn."
        )
    return {} if lacking else found


def one_model(dates: Sequence[Mapping[str, Modelled]]) -> bool:
    """Whether every date remembers the same models, as one provenance demands."""
    kinds = {tuple(fingerprint(each.evidence) for each in own.values()) for own in dates}
    if len(kinds) > 1:
        note("The dates are not maps of one model, so grade each alone to get its probabilities.")
    return len(kinds) == 1 and bool(dates[0])


class GradeChances(Layers):
    """Each grade's probability, overall and by metal, from the grader's ``scene``."""

    def __init__(
        self, scene: Layers, extent: Window, grader: Grader, metals: Mapping[str, Modelled]
    ) -> None:
        self.upstream, self.grid = (scene,), scene.grid
        self._grader, self._metals = grader, metals
        self._bands = {"grade": list(metals)} | {f"{metal}_grade": [metal] for metal in metals}
        self.outputs: dict[str, list[str]] = {"probability": [], "metals_probability": []}
        """The layers of each file, by the ending of its name."""
        features = {}
        for band in self._bands:
            file = "probability" if band == "grade" else "metals_probability"
            for grade in grader.scheme.standard.grades:
                self.outputs[file].append(key := f"{file}/{band}.{grade}")
                features[key] = Feature(f"{band}.{grade}")
        if all(each.dissimilarity for each in metals.values()):
            features |= {SAMPLED + band: Feature(SAMPLED + band) for band in self._bands}
        self.features = features
        self.samples = Samples.of(Cropped(scene, extent), grader, metals)
        self._dependence = Dependence.of(self.samples.column("rank"))

    @property
    def unskilled(self) -> list[str]:
        return [metal for metal, each in self._metals.items() if not each.evidence.skilful]

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        inputs = self._grader.inputs
        pixels = self.upstream[0].read(inputs, window)
        layers = dict(zip(inputs, pixels, strict=True))
        limits, above, remote = self._grader.limits(layers), {}, {}
        for metal, (evidence, dissimilarity, _) in self._metals.items():
            name, factor = self._grader.measured[metal]
            values, own = layers[name].ravel(), limits[metal].reshape(len(limits[metal]), -1)
            index = dissimilarity.read([metal], window).ravel() if dissimilarity else None
            above[metal] = evidence.chance_above(
                own / factor, values, index, self._places(evidence, window)
            ).astype(np.float32)
            np.copyto(above[metal], np.nan, where=np.isnan(own + values))
            remote[metal] = _remoteness(evidence, index, window.size)
        planes = [plane for band in self._bands for plane in self._probabilities(band, above)]
        for metals in self._bands.values():
            planes.append(np.max([remote[metal] for metal in metals], axis=0))
        made = dict(zip(self.features, planes, strict=False))
        result = np.array([made[name].reshape(window.shape) for name in names], np.float32)
        np.copyto(result, np.nan, where=np.isnan(pixels).all(axis=0))
        return result

    def _places(self, evidence: Evidence, window: Window) -> Numbers | None:
        """The cells' centres in a model's CRS, if its errors depend on the place."""
        if not (evidence.distribution and evidence.distribution.remoteness):
            return None
        rows, cols = np.indices(window.shape).reshape(2, -1)
        x, y = self.grid.to_world(rows + window.row + 0.5, cols + window.col + 0.5)
        crs = parse_crs(evidence.crs) if evidence.crs else None
        return np.array(reproject_points(x, y, self.grid.crs, crs))

    def _probabilities(self, band: str, above: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """For each grade, from each metal's chances of passing its limits."""
        own = [above[metal] for metal in self._bands[band]]
        passing = self._dependence.any_above(own) if own[1:] else own[0]
        # Past a limit that a metal lacks, the next one counts for both.
        rising: list[Any] = [0, *itertools.accumulate(passing[::-1], np.maximum), 1]
        return [higher - lower for lower, higher in itertools.pairwise(rising)][::-1]

    def provenance(self, own_scene: bool) -> Provenance:
        evidence = {band: found for band in self._bands if (found := self._evidence(band))}
        if "grade" not in evidence:
            note(
                f"Under {LEAST_SHARED} samples have all of {listing(self._metals)} and their "
                "limits, so the overall grade's areas are only those drawn. Its probabilities take "
                "metals that share no samples to err independently."
            )
        return Provenance(
            verb="grade",
            evidence=evidence,
            layers={
                file: [self.features[key].name for key in keys]
                for file, keys in self.outputs.items()
            },
            origin=Origin(pixel_size=self.grid.pixel_size, own_scene=own_scene),
            facts={"own_scene": own_scene},
        )

    def _evidence(self, band: str) -> Evidence | None:
        """A band's grades as the classes of a model, tested on the samples that have its metals."""
        samples, metals = self.samples, self._bands[band]
        observed, predicted, fitted = (
            samples.graded(kind)[band] - 1 for kind in ("observed", "predicted", "fitted")
        )
        if (kept := ~np.isnan(observed)).sum() < LEAST_SHARED:
            return None
        above = {}
        for metal in metals:
            rows = samples.frame[metal, "position"].to_numpy()[kept].astype(int)
            evidence, own = self._metals[metal].evidence, samples.limits[metal]
            limits = np.ones((len(own), len(evidence.held_out.rows)))
            limits[:, rows] = own[:, kept] / self._grader.measured[metal].factor
            above[metal] = evidence.held_out_chance_above(limits)[:, rows]
        models = [self._metals[metal].evidence for metal in metals]
        held = evidence.held_out
        shared: dict[str, Any] = {
            name: getattr(held, name)[..., rows]
            for name in ("rows", "fold", "xy", "seconds", "weights")
            if getattr(held, name) is not None
        }
        return Evidence(
            name=band,
            task="classification",
            classes=list(self._grader.scheme.standard.grades),
            held_out=HeldOut(
                labels=[held.labels[row] for row in rows],
                observed=observed[kept].astype(float),
                predicted=predicted[kept].astype(float),
                fitted=fitted[kept].astype(float),
                probabilities=np.array(self._probabilities(band, above)),
                dissimilarity=samples.column("remote")[metals].max(axis=1).to_numpy()[kept],
                **shared,
            ),
            crs=evidence.crs,
            plot_area=evidence.plot_area,
            # Metals far below their limits decide nothing, so one with skill is enough.
            skilful=any(each.skilful for each in models),
            spatial=any(each.spatial for each in models),
            threshold=1,
        )


def _remoteness(evidence: Evidence, index: np.ndarray | None, count: int) -> np.ndarray:
    """A dissimilarity index in multiples of its threshold, which metals have in common."""
    return np.zeros(count) if index is None else index / (evidence.threshold or 1)


@dataclass(frozen=True)
class Samples:
    """The samples that the maps remember, joined by their places."""

    frame: pd.DataFrame
    """With a column for each metal and kind of value."""
    xy: Numbers
    """In the map's CRS."""
    conditions: dict[str, Values]
    """The layers of pH and land use there."""
    grader: Grader

    @classmethod
    def of(cls, scene: Layers, grader: Grader, metals: Mapping[str, Modelled]) -> "Samples":
        own = {metal: _rows(each.evidence, scene.grid) for metal, each in metals.items()}
        frame = pd.concat(own, axis=1)
        xy = np.array([frame.xs(axis, axis=1, level=1).mean(axis=1) for axis in "xy"])
        names = [each for each in (grader.ph, grader.land_use) if isinstance(each, str)]
        conditions = {name: values_at(scene, name, *xy).astype(np.float32) for name in names}
        return cls(frame, xy, conditions, grader)

    def column(self, kind: str) -> pd.DataFrame:
        return pd.DataFrame(self.frame.xs(kind, axis=1, level=1))

    def graded(self, kind: str) -> dict[str, Values]:
        """The grades and indices of the ``observed``, ``predicted`` or ``fitted`` values."""
        values = self.column(kind).reindex(columns=list(self.grader.measured))
        layers = {
            each.name: values[metal].to_numpy(np.float32)
            for metal, each in self.grader.measured.items()
        }
        return self.grader.assess(layers | self.conditions)

    @cached_property
    def limits(self) -> dict[str, Values]:
        """By metal: (limits, samples)."""
        return {
            metal: np.broadcast_to(own.reshape(len(own), -1), (len(own), len(self.frame)))
            for metal, own in self.grader.limits(self.conditions).items()
        }


def _rows(evidence: Evidence, grid: Grid) -> pd.DataFrame:
    """A metal's held-out rows, indexed alike for all metals that were measured on them."""
    held, crs = evidence.held_out, parse_crs(evidence.crs) if evidence.crs else None
    count = len(held.rows)
    x, y = np.full((2, count), np.nan) if held.xy is None else held.xy
    x, y = reproject_points(x, y, crs, grid.crs)
    frame = pd.DataFrame(
        {
            "position": np.arange(count),
            "x": x,
            "y": y,
            "observed": held.observed,
            "predicted": held.predicted,
            "fitted": held.predicted if held.fitted is None else held.fitted,
            "rank": evidence.held_out_chance_above(held.observed),
            "remote": _remoteness(evidence, held.dissimilarity, count),
        }
    )
    place = np.round(np.nan_to_num(grid.to_pixels(x, y)), 3)
    keys = [*place, np.zeros(count) if held.seconds is None else np.nan_to_num(held.seconds)]
    return frame.set_index([*keys, frame.groupby(keys).cumcount()])
