"""Compute layers tile by tile into files that appear whole or not at all."""

import datetime
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from georaster_est.core import markup, output, parallel, progress
from georaster_est.core.errors import InputError, OutputError, choices, listing
from georaster_est.core.grid import Grid
from georaster_est.mapping import formats
from georaster_est.mapping.cog import write_cog
from georaster_est.mapping.draft import Draft, storage
from georaster_est.mapping.journal import Journal
from georaster_est.mapping.layout import MapLayout
from georaster_est.mapping.tiles import Counts, Result, Tile, TileJob, numbered_tiles
from georaster_est.rastermath.feature import FRACTION, Feature, Reducer
from georaster_est.sources.layers import Layers
from georaster_est.sources.preview import default_picture
from georaster_est.sources.stack import Stack

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from georaster_est.mapping.provenance import Provenance

MAX_TILE_SIZE = 8192

Date = datetime.date | None
Decorate = Callable[[Path, Sequence[Feature]], None]


@dataclass(frozen=True)
class Written:
    files: list[Path]
    grid: Grid
    bands: list[str]
    """Of the first file, as are the cells counted."""
    mapped_cells: int
    cells: int
    resumed_tiles: int
    outside: dict[Date, float]
    """For a model's map: each date's share outside the area of applicability, from a sample."""

    def summary(self) -> dict[str, object]:
        return {
            "output": str(self.files[0]),
            "files": [str(file) for file in self.files],
            "bands": self.bands,
            "height": self.grid.height,
            "width": self.grid.width,
            "resolution": self.grid.pixel_size,
            "mapped_fraction": self.mapped_cells / self.cells,
            "resumed_tiles": self.resumed_tiles,
        } | ({"outside_fraction": fmean(self.outside.values())} if self.outside else {})

    def __str__(self) -> str:
        size = f" of {self.grid.pixel_size:.4g} m" if self.grid.geocoded else ""
        return (
            f"Wrote {listing(self.files, 6)}: {self.grid.height} x {self.grid.width} cells{size}, "
            f"{self.mapped_cells / self.cells:.0%} with a value."
        )

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return markup.card(
            "Map", markup.tag("p", self), markup.tag("p", f"Bands: {listing(self.bands)}")
        )

    def plot(self, band: str | None = None, **options: Any) -> "Axes":
        """Draw a ``band`` or ``target`` of the first file, as :meth:`Stack.plot` does."""
        return plot_map(str(self.files[0]), self.bands, band, **options)


def plot_map(
    raster: Any, bands: Sequence[str], band: str | None, target: str | None = None, **options: Any
) -> "Axes":
    """Draw a result under the name of its band, and not of its file."""
    stack = Stack.open(raster)
    (source,) = stack.sources.values()
    if target and target not in bands:
        raise InputError(f"The map has no target '{target}'. {choices(target, bands)}")
    names = {source.full_name(own): name for own, name in zip(source.bands, bands, strict=False)}
    wanted = target or band or ",".join(default_picture([source]))
    wanted = next((full for full, name in names.items() if name == wanted), wanted)
    options.setdefault("title", names.get(wanted))
    return stack.plot(wanted, **options)


def file_for(path: Path, date: Date) -> Path:
    """Where one date's map goes."""
    return (
        path
        if date is None or path.suffix.lower() in formats.CUBES
        else path.with_stem(f"{path.stem}_{date}")
    )


def write_maps(
    maps: Mapping[Date, Layers],
    outputs: Mapping[Path, Sequence[str]],
    layout: MapLayout,
    *,
    overwrite: bool,
    inputs: Sequence[object] = (),
    cog: bool = True,
    tile_size: int | None = None,
    workers: int | None = None,
    identity: object = None,
    decorate: Decorate | None = None,
    accompany: Callable[[Path], None] | None = None,
    provenance: "Provenance | None" = None,
) -> Written:
    """Write each date's layers, which lie on the layout's grid, to files in one folder.

    ``outputs`` names the features in each file. Without ``cog`` a GeoTIFF is left uncompressed.
    ``identity`` is whatever shapes the values besides the stored pixels and the layout: with one,
    an interrupted run resumes. ``decorate`` may add files beside each finished GeoTIFF, and
    ``accompany`` beside the first output. All are published together. With a ``provenance``, every
    file gets a label and the first a sidecar, which samples any ``SAMPLED`` layers.
    """
    if tile_size is not None and not 1 <= tile_size <= MAX_TILE_SIZE:
        raise InputError(f"--tile-size is {tile_size}. Give 1 to {MAX_TILE_SIZE} pixels.")
    maps = {date: layout.masked(layers) for date, layers in maps.items()}
    first, main, grid = next(iter(maps.values())), next(iter(outputs)), layout.cropped
    bands = {path: [first.features[name] for name in names] for path, names in outputs.items()}
    files = list(dict.fromkeys(file_for(path, date) for date in maps for path in outputs))
    formats.check_format(main)
    recorder = None
    if provenance:
        from georaster_est.mapping.recorder import Recorder

        recorder = Recorder(provenance, layout, first, outputs[main])
    job = TileJob(maps, list(outputs.values()), recorder)
    shape = first.tile_shape(sum(map(len, outputs.values())), tile_size)
    tiles = numbered_tiles(list(maps), layout.extent, shape)

    with output.workspace(main, resumable=identity is not None) as folder:
        read = [*inputs, *(file for layers in maps.values() for file in layers.files())]
        for file in files:
            output.check_output(file, overwrite, read)
        if identity is not None:
            versions = [layers.version() for layers in maps.values()]
            identity = (
                identity,
                versions,
                list(maps),
                bands,
                grid.transform[:6],
                grid.window,
                shape,
                recorder and recorder.sampled,
            )
        journal = Journal(folder / "tiles", identity)
        resumed = len(journal.finished)
        if resumed:
            progress.note(f"Resuming {main}: {resumed} of {len(tiles)} tiles are already done.")
        else:
            copies = 2 if cog else 1
            _check_space(folder, main, copies * grid.window.size * len(maps), list(bands.values()))
        stored = [*bands.values(), *([[first.features[FRACTION]]] if job.has_fractions else [])]
        drafts = {
            date: [
                Draft(folder / "tiles" / f"{date}-{number}.tif", grid, own)
                for number, own in enumerate(stored)
            ]
            for date in maps
        }
        samples = {
            date: recorder.draft(folder / "tiles" / f"{date}-sample.tif")
            for date in maps
            if recorder
        }
        unflushed: set[Draft] = set()

        def flush() -> None:
            while unflushed:
                unflushed.pop().flush()

        def store(tile: Tile, result: Result) -> None:
            number, date, window = tile
            for draft, values in zip(drafts[date], result[0], strict=True):
                draft.write(window.shift(-layout.extent.row, -layout.extent.col), values)
                unflushed.add(draft)
            if recorder and result[2].size:
                samples[date].write(recorder.sampling.place(window), result[2])
                unflushed.add(samples[date])
            journal.add(number, list(result[1]), flush)

        waiting = [tile for tile in tiles if tile[0] not in journal.finished]
        try:
            parallel.for_each(job, waiting, store, description="Mapping", workers=workers)
            sums = {date: np.zeros(len(Counts._fields), np.int64) for date in maps}
            for number, date, _ in tiles:
                sums[date] += journal.finished[number]
            counts = {date: Counts(*each.tolist()) for date, each in sums.items()}
            if not any(each.filled for each in counts.values()):
                journal.discard()
                raise InputError(f"{main} would be empty: {_why_empty(layout)}")
            with output.drafts(folder, main, overwrite) as final:
                partial = {date: drafts[date][-1].path for date in maps if counts[date].partial}
                labels = recorder.write(samples, final, file_for) if recorder else {}
                for number, (path, own) in enumerate(bands.items()):
                    tags = {date: label(own) for date, label in labels.items()}
                    dated = {date: drafts[date][number].path for date in maps}
                    path = final.with_name(path.name)
                    if path.suffix.lower() in formats.CUBES:
                        fractions = {date: drafts[date][-1].path for date in maps if partial}
                        shared = next(iter(tags.values()), {})
                        formats.write_cube(dated, path, own, grid, fractions, shared)
                    else:
                        for date in tags:
                            formats.write_tags(dated[date], tags[date])
                        _write_geotiffs(dated, path, own, grid, partial, cog, workers, decorate)
                if accompany:
                    accompany(final)
        except (KeyboardInterrupt, InputError):
            journal.save(flush)
            raise
    names = [band.name for band in bands[main]]
    mapped = sum(each.mapped for each in counts.values())
    outside = recorder.outside if recorder else {}
    return Written(files, grid, names, mapped, grid.window.size * len(maps), resumed, outside)


def _why_empty(layout: MapLayout) -> str:
    if layout.keeps_nothing():
        return "the mask keeps no ground. Check its condition against the raster's values."
    return (
        f"no cell {'inside the mask ' if layout.mask else ''}has every value that it needs. Check "
        "that the sources have data in the same place, their nodata values, and that no derived "
        "feature is undefined everywhere."
    )


def _check_space(folder: Path, path: Path, cells: int, files: list[list[Feature]]) -> None:
    needed = cells * sum(len(bands) * np.dtype(storage(bands)[0]).itemsize for bands in files)
    if needed > (free := shutil.disk_usage(folder).free):
        raise OutputError(
            f"Making {path} needs {needed / 1e6:,.0f} MB of disk space, and {free / 1e6:,.0f} MB "
            "is free. Write it elsewhere, or choose a coarser --resolution."
        )


def _write_geotiffs(
    drafts: Mapping[Date, Path],
    path: Path,
    bands: list[Feature],
    grid: Grid,
    fractions: Mapping[Date, Path],
    cog: bool,
    workers: int | None,
    decorate: Decorate | None,
) -> None:
    workers = workers or parallel.default_workers()
    for date, draft in drafts.items():
        file = file_for(path, date)
        if date in fractions:
            formats.write_fractions(fractions[date], draft, file, workers)
        if cog:
            blended = all(band.reducer is Reducer.MEAN or band.needs_area for band in bands)
            write_cog(draft, file, blended, workers)
        else:
            draft.replace(file)
        formats.write_sidecar(file, bands, grid.crs)
        if decorate:
            decorate(file, bands)
