"""The columns that a model's plots add to one band's summary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from georaster_est.areas.design import LEAST_PLOTS, Design, Sample
from georaster_est.areas.inference import Inference
from georaster_est.areas.map_errors import shared_error
from georaster_est.areas.quantities import UPPER, Amounts, Chances, Estimate, Quantity
from georaster_est.core.grid import Window
from georaster_est.core.progress import note
from georaster_est.mapping.matching import Match
from georaster_est.mapping.recall import Memory
from georaster_est.model.evidence import Evidence
from georaster_est.rastermath.feature import Pixels
from georaster_est.sampling.coverage import Indexes
from georaster_est.sampling.zonal import Cover, Numbers
from georaster_est.sources.layers import Layers, Relabelled
from georaster_est.validation.scores import brief

Columns = dict[str, Any]
Sizes = dict[str, Numbers | float]
"""By title, such as ``total``: what turns each zone's mean or share into that figure."""

_PARTS = ("", "_se", "_lower", "_upper")


@dataclass(frozen=True)
class BandErrors:
    name: str
    evidence: Evidence
    match: Match
    inferences: list[Inference]
    """Of the band's amounts or classes, then of any threshold."""
    sample: Sample | None
    """Where the plots were drawn by chance."""

    @classmethod
    def of(
        cls,
        layers: Layers,
        name: str,
        evidence: Evidence,
        match: Match,
        memory: Memory | None,
        boxes: Indexes,
        design: Design | None,
    ) -> Self:
        index, own_scene = memory.dissimilarity if memory else None, match.kind == "own"
        if index:
            index = (
                Relabelled(index, [(name, index.features[name])])
                if name in index.features
                else None
            )
        inferences = [
            Inference(quantity, boxes, match, None if number else index, bool(design))
            for number, quantity in enumerate(_quantities(layers, name, evidence, memory))
        ]
        if design is None and evidence.held_out.weights is not None and own_scene:
            design = Design()
        sample = Sample.of(evidence, design, match.values) if design else None
        return cls(name, evidence, match, inferences, sample)

    def survey(self, window: Window, read: dict[str, Pixels]) -> Callable[[Cover], list[Numbers]]:
        measures = [each.survey(window, read) for each in self.inferences]
        return lambda cover: [measure(cover) for measure in measures]

    def model_based(
        self,
        surveyed: Sequence[list[Numbers]],
        plain: Columns,
        sizes: Sizes,
        own: Callable[[Quantity], Numbers | None],
    ) -> Columns:
        """``own`` gives the values of zones that were predicted from their own pixels."""
        columns: Columns = {}
        for number, inference in enumerate(self.inferences):
            quantity = inference.quantity
            found, outside = inference.estimate([each[number] for each in surveyed], own(quantity))
            if isinstance(quantity, Amounts):
                columns |= _amounts(Estimate(*(each[:, 0] for each in found)), plain["mean"], sizes)
            for at, label in enumerate(quantity.labels if isinstance(quantity, Chances) else ()):
                for part, values in zip(_PARTS, found, strict=True):
                    columns[f"expected_area_ha{part}.{label}"] = values[:, at] * plain["mapped_ha"]
            if outside is not None:
                columns["outside_share"] = outside
        return columns

    def design_based(
        self, members: Sequence[Indexes], populations: Numbers, plain: Columns, sizes: Sizes
    ) -> Columns:
        """From each zone's ``members``, which are a sample of so many possible plots."""
        assert self.sample
        endings = [f".{name}" for name in self.evidence.classes] or [""]
        found = np.full((len(members), 2, len(endings), len(_PARTS)), np.nan)
        beyond = np.zeros(len(members), bool)
        for zone, own in enumerate(members if self.match.kind == "own" else ()):
            if estimates := self.sample.estimates(own, populations[zone]):
                beyond[zone] = not self.sample.stands_for(own, plain["mapped_ha"][zone])
                found[zone] = np.nan if beyond[zone] else estimates
        self._note_lacking((np.isnan(found[:, 0, 0, 0]) & ~beyond)[:-1])
        if beyond.any():
            note(
                f"The plots of '{self.name}' stand for only {brief(self.sample.hectares or 0)} ha, "
                "so ground that reaches beyond that has no design-based figure. Give --zones that "
                "lie within the area that was sampled."
            )
        bounds = (0, 1) if self.evidence.classes else self.evidence.bounds
        columns: Columns = {}
        for at, ending in enumerate(endings):
            drawn = plain[f"share{ending}" if ending else "mean"]
            assisted, alone = found[:, 0, at].T + np.outer([1, 0, 1, 1], drawn), found[:, 1, at].T
            for prefix, (value, error, *ends) in (("assisted", assisted), ("plots", alone)):
                shared = shared_error(self.evidence, value)
                below, above = np.hypot(ends - value, ndtri(UPPER) * shared)
                value, lower, upper = np.clip([value, value - below, value + above], *bounds)
                error = np.hypot(error, shared)
                for title, size in sizes.items():
                    for part, each in zip(_PARTS, (value, error, lower, upper), strict=True):
                        columns[f"{prefix}_{title}{part}{ending}"] = each * size
        return columns

    def facts(self) -> dict[str, Any]:
        return {
            "kind": "design" if self.sample and self.match.kind == "own" else "model",
            "scene": self.match.kind,
            "plots": len(self.evidence.held_out.rows),
            "skilful": self.evidence.skilful,
            "shared_error": self.evidence.shared_error,
        }

    def _note_lacking(self, lacking: np.ndarray) -> None:
        if self.match.kind != "own":
            note(
                f"The plots of '{self.name}' were sampled on another scene or place than this "
                "map's, so their design says nothing of it. Test it on its own plots with assess."
            )
        elif lacking.any():
            where = (
                f"{lacking.sum()} of {len(lacking)} zones have"
                if lacking[1:].size
                else "The map has"
            )
            note(
                f"{where} fewer than {LEAST_PLOTS} plots of '{self.name}', too few for a "
                "design-based figure."
            )


def _quantities(
    layers: Layers, name: str, evidence: Evidence, memory: Memory | None
) -> list[Quantity]:
    written = memory.names.get(name, name) if memory else name
    if evidence.classes:
        names = [f"{written}.{each}" for each in evidence.classes]
        files = memory.provenance.layers if memory and memory.provenance else {}
        ending = next((key for key, bands in files.items() if names[0] in bands), "probability")
        chances = memory and memory.layer(ending)
        if (
            chances
            and chances.features.keys() >= {*names}
            and evidence.held_out.probabilities is not None
        ):
            return [Chances.of_probabilities(evidence, chances, names)]
        return [Chances.of_drawn(evidence, layers, layers.features[name])]
    found: list[Quantity] = [Amounts(evidence, layers, [name], [""])]
    limits: Any = memory.label.facts.get("thresholds", {}) if memory else {}
    if memory and written in limits and (chances := memory.layer("exceedance")):
        found.append(Chances.above(evidence, limits[written], chances, f"{written}.exceedance"))
    return found


def _amounts(found: Estimate, drawn: Numbers, sizes: Sizes) -> Columns:
    """The map's own figure is off by the plots' correction, and by what they leave unknown."""
    parts = {
        "{}_se": np.hypot(found.error, found.value - drawn),
        "{}_lower": np.minimum(found.lower, drawn),
        "{}_upper": np.maximum(found.upper, drawn),
        "expected_{}": found.value,
        "expected_{}_se": found.error,
    }
    return {
        name.format(title): values * size
        for title, size in sizes.items()
        for name, values in parts.items()
    }
