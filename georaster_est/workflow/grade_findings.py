"""Gather what the report of ``grade`` says, from graded samples or maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from georaster_est.areas.class_zones import ClassZones
from georaster_est.areas.zones import AnyZones, Zones, open_zones
from georaster_est.core.errors import InputError
from georaster_est.core.grid import parse_crs
from georaster_est.core.language import _
from georaster_est.domains.soil.chances import GradeChances
from georaster_est.domains.soil.findings import By, Findings, Groups, expected_areas
from georaster_est.domains.soil.grading import Grading
from georaster_est.domains.soil.indices import Values
from georaster_est.domains.soil.land_uses import LAND_USE, in_words
from georaster_est.domains.soil.surfaces import Grader
from georaster_est.domains.soil.tallies import Tally
from georaster_est.mapping.layout import MapLayout
from georaster_est.mapping.lazy import as_array
from georaster_est.mapping.matching import values_at
from georaster_est.plotting.frame import grid_around
from georaster_est.rastermath.feature import FRACTION
from georaster_est.sampling.coverage import Outlines
from georaster_est.sources.layers import Cropped, Layers, Relabelled
from georaster_est.sources.request import is_table
from georaster_est.tables import headers
from georaster_est.tables.cells import as_text
from georaster_est.tables.opening import open_table
from georaster_est.tables.table import Table
from georaster_est.workflow.summarize import summarize


def of_samples(
    table: Table,
    made: Mapping[str, Values],
    scheme: Grading,
    land_use: str | Table | None,
    zones: Any,
    zone_id: str | None,
) -> Findings:
    xy, grid, opened = table.coordinates(), None, None
    if xy is not None and (placed := np.isfinite(xy := xy.T).all(axis=0)).any():
        crs = table.roles.crs
        grid = grid_around(xy[:, placed], parse_crs(crs) if crs else None)
    divisions: list[tuple[By, list[str], Any]] = [("whole", [""], [np.arange(len(table))])]
    if zones is not None:
        if grid is None or xy is None:
            raise InputError(f"{table.name} has no coordinates for --zones. Give --x and --y.")
        if is_table(zones):
            zones = open_table(zones, id=zone_id)
        if grid.crs is None and isinstance(zones, Table) and zones.roles.crs:
            raise InputError(f"{table.name} has no CRS, but {zones.name} has. Add --crs.")
        opened = open_zones(zones, grid, table.name, id=zone_id)
        divisions.append(("zone", opened.table.labels(), opened.members(xy)))
    cases = np.array([in_words(case) for case in scheme.standard.cases])
    uses = pd.Series(cases[made["graded_as"].astype(int) - 1])
    named = headers.named(LAND_USE, table.frame) if land_use is None else []
    if isinstance(land_use, str) and land_use in table:
        named = [table.column(land_use)]
    if named:
        uses = as_text(table.frame[named[0]]).replace("", _("unknown"))
    if len(members := uses.groupby(uses.to_numpy()).indices) > 1:
        divisions.append(("land use", [*map(str, members)], [*members.values()]))
    grades = len(scheme.standard.grades)
    groups = [
        Groups(by, names, Tally.of_samples(made, own, grades)) for by, names, own in divisions
    ]
    return Findings(scheme, table.name, groups, made, grid, xy, _polygons(opened))


@dataclass(frozen=True)
class GradedMap:
    grader: Grader
    layers: Layers
    layout: MapLayout
    chances: GradeChances | None

    def findings(
        self,
        source: str,
        files: Sequence[Path],
        zones: Any,
        opened: AnyZones | None,
        workers: int | None,
    ) -> Findings:
        """``files`` are the maps of grades, and ``opened`` are the ``zones`` on them."""
        scheme, grades = self.grader.scheme, self.grader.scheme.standard.grades
        layers = Cropped(self.layout.masked(self.layers), self.layout.extent)
        made = [each.name for each in self.grader.derivation().outputs]
        graded = Relabelled(layers, [(name, layers.features[name]) for name in made])
        fractions = None
        if FRACTION in layers.features:
            fractions = Relabelled(layers, [(FRACTION, layers.features[FRACTION])])
        samples, xy = self._samples(layers)

        def groups(by: By, given: Any, own: AnyZones | None) -> Groups:
            outlines = own.outlines if own else Outlines.whole(layers.grid)
            cells = Tally.of_cells(graded, fractions, outlines, len(grades), workers)
            found = Groups(by, own.table.labels() if own else [""], cells=cells)
            for file in files if self.chances else ():
                summary = summarize(file, zones=given, workers=workers)
                found.expected.update(expected_areas(summary, grades))
            if xy is None:
                return found
            members = own.members(xy) if own else [np.arange(xy.shape[1])]
            return replace(found, samples=Tally.of_samples(samples, members, len(grades)))

        found = [groups("whole", None, None)]
        if opened:
            found.append(groups("zone", _polygons(opened) or zones, opened))
        if isinstance(self.grader.land_use, str):
            uses = as_array({None: self.layers}, ["graded_as"], self.layout, None)
            classes = ClassZones(uses, layers.grid, workers)
            names = [in_words(scheme.standard.cases[code - 1]) for code in classes.table.frame.code]
            found.append(replace(groups("land use", uses, classes), names=names))
        unskilled = self.chances.unskilled if self.chances else []
        polygons = _polygons(opened)
        ph = self.grader.ph if len(scheme.standard.ph_edges) else None
        use = self.grader.land_use if len(scheme.standard.land_uses) > 1 else None
        return Findings(
            scheme,
            source,
            found,
            samples,
            layers.grid,
            xy,
            polygons,
            layers,
            unskilled,
            ph=ph,
            land_use=use,
        )

    def _samples(self, layers: Layers) -> tuple[dict[str, Values], Any]:
        """The remembered samples that lie on the graded map."""
        if not self.chances:
            return {}, None
        samples, grade = self.chances.samples, f"{self.grader.graded[0]}_grade"
        on_map = ~np.isnan(values_at(layers, grade, *samples.xy))
        made = {name: values[on_map] for name, values in samples.graded("observed").items()}
        # As in a table, a sample that lacks a metal is graded on its others.
        made["grade"] = np.fmax.reduce([made[f"{metal}_grade"] for metal in self.grader.graded])
        return (made, samples.xy[:, on_map]) if on_map.any() else ({}, None)


def _polygons(zones: AnyZones | None) -> Table | None:
    return zones.table if isinstance(zones, Zones) else None
