"""All that changed between two maps: as layers, and as figures for the whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from georaster_est.areas.change_cells import Difference, measured
from georaster_est.areas.change_classes import Transitions
from georaster_est.areas.change_errors import MUCH_OUTSIDE
from georaster_est.areas.change_maps import Dated, common_grid, paired
from georaster_est.areas.change_zones import Split
from georaster_est.areas.surveying import survey
from georaster_est.core.errors import InputError
from georaster_est.core.geodesy import HECTARE, pixel_areas
from georaster_est.core.progress import note
from georaster_est.mapping.layout import MapLayout, lay_out
from georaster_est.mapping.provenance import Mapped, Provenance
from georaster_est.model.model import Model
from georaster_est.rastermath.feature import FRACTION, Reducer
from georaster_est.sampling import zonal
from georaster_est.sampling.coverage import Outlines
from georaster_est.sources.layers import Cropped, Joined, Layers
from georaster_est.sources.stack import Stack

# The share of unchanged cells that pass for a gain; as many pass for a loss.
_BY_CHANCE = 0.025


@dataclass(frozen=True)
class Change:
    pairs: Mapping[str, tuple[Dated, Dated]]
    """By the band of the change."""
    bands: Mapping[str, Difference | Transitions]
    layers: Layers
    layout: MapLayout

    @classmethod
    def between(cls, stack: Stack, model: Model | None, mask: Any, stable: Any) -> "Change":
        """From a stack of the sources ``before`` and ``after``."""
        sources = before, after = stack.sources["before"], stack.sources["after"]
        grid = common_grid(before, after)
        names = [each.full_name(each.bands[0]) for each in sources]
        extent = stack.extent(names, grid)
        layout = lay_out(grid, extent, mask=mask, sources=sources)
        pairs = {
            f"{name}.change".lstrip("."): pair
            for name, pair in paired(before, after, grid, model).items()
        }
        bands: dict[str, Difference | Transitions] = {}
        for name, pair in pairs.items():
            if pair[0].feature.reducer is not Reducer.MODE:
                ground = (
                    layout
                    if stable is None
                    else lay_out(grid, extent, mask=stable, sources=sources)
                )
                errors = measured(pair, ground, on_stable=stable is not None)
                bands[name] = Difference(name, pair, errors)
            elif stable is not None:
                raise InputError("--stable is for maps of quantities, and these hold classes.")
            else:
                bands[name] = Transitions(name, pair, layout.extent)
        layers = layout.masked(
            layout.with_fractions(Joined(list(bands.values())), stack, names, None)
        )
        return cls(pairs, bands, layers, layout)

    def files(self) -> dict[str, list[str]]:
        """The bands of each layer."""
        files: dict[str, list[str]] = {}
        for band in self.bands.values():
            for layer, names in band.layers.items():
                files.setdefault(layer, []).extend(names)
        return files

    def provenance(self) -> Provenance:
        dates = [str(each.date) if each.date else None for each in next(iter(self.pairs.values()))]
        return Provenance(
            verb="change",
            targets={
                name: Mapped(
                    unit=self.layers.features[name].unit, skilful=old.skilful and new.skilful
                )
                for name, (old, new) in self.pairs.items()
            },
            layers=self.files(),
            facts={"before": dates[0], "after": dates[1]},
            private={
                name: band.errors.model_dump(mode="json")
                for name, band in self.bands.items()
                if isinstance(band, Difference)
            },
        )

    def figures(self, workers: int | None) -> dict[str, dict[str, Any]]:
        """For each band, the change of the whole map, or the hectares from each class to each."""
        layers = Cropped(self.layers, self.layout.extent)
        fractions = layers if FRACTION in layers.features else None
        whole, found = Outlines.whole(layers.grid), {}
        for name, band in self.bands.items():
            names, surveyors = [name], {}
            if isinstance(band, Difference):
                names += band.layers["error"]
                surveyors[name] = Split(name, layers, name, band.errors, whole, whole.boxes())
            totals = zonal.total(
                [zonal.Reading(layers, names, layers.grid.window, np.arange(1), len(names))],
                whole,
                description="Summarising change",
                workers=workers,
                pixel_weights=partial(pixel_areas, layers.grid),
                fractions=fractions,
                survey=partial(survey, surveyors, names),
            )
            if isinstance(band, Difference):
                columns = surveyors[name].columns([each[name] for each in totals.surveyed], None)
                found[name] = {key: np.asarray(each).tolist()[0] for key, each in columns.items()}
                found[name] |= {
                    "chance_ha": _BY_CHANCE * found[name]["mapped_ha"],
                    "offset": band.errors.noise.offset,
                    "anchor": band.errors.anchor,
                }
                continue
            areas = totals.class_weights(0)
            table = [
                [float(areas.get(code, [0])[0]) / HECTARE for code in row]
                for row in band.codes.tolist()
            ]
            found[name] = {"classes": band.classes, "area_ha": table}
        return found

    def note_doubts(self) -> None:
        for name, pair in self.pairs.items():
            for each in pair:
                if not each.skilful:
                    note(f"The model of '{each.band}' in {each.label} shows no clear skill.")
                if each.memory and (each.memory.outside or 0) > MUCH_OUTSIDE:
                    note(
                        f"About {each.memory.outside:.0%} of {each.label} is outside its model's "
                        "area of applicability, where only a large change can be significant."
                    )
            band = self.bands[name]
            if isinstance(band, Difference) and band.errors.offset_matters:
                note(
                    f"Most ground differs by about {band.errors.noise.offset:+.3g} in '{name}'. "
                    "Without plots of each date or stable ground, that cannot be told from a "
                    "difference between the scenes, so it counts as uncertainty. Give --stable, or "
                    "predict one map again with --normalize-to."
                )
