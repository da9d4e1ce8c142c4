"""What an opened map remembers."""

import contextlib
import glob
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

import numpy as np
from pydantic import ValidationError

from georaster_est.core.errors import InputError
from georaster_est.core.grid import Grid, Window
from georaster_est.core.output import PROVENANCE
from georaster_est.mapping import arrays
from georaster_est.mapping.provenance import LABEL_TAG, Date, Label, Provenance, Scene, checksum
from georaster_est.model import file
from georaster_est.model.evidence import Evidence
from georaster_est.rastermath.feature import Feature, Pixels
from georaster_est.sources.layers import Layers, Relabelled, Stored
from georaster_est.sources.readers.gdal.raster import RasterFile
from georaster_est.sources.source import Source
from georaster_est.sources.stack import Stack
from georaster_est.sources.views.alignment import Aligned
from georaster_est.sources.views.mosaic import as_mosaic, is_remote

if TYPE_CHECKING:
    from georaster_est.sources.readers.cf.layers import ArrayLayers


class Part(NamedTuple):
    """One map as it was made. Several make up a mosaic of maps that were predicted apart."""

    label: Label
    path: Path | None
    sidecar: Path | None
    provenance: Provenance | None
    """None if the sidecar is lost."""
    scene: Scene | None


@dataclass(frozen=True)
class Memory:
    """Of one date of a map. Bands go by the names in ``Source.bands``."""

    parts: list[Part]
    names: dict[str, str]
    """What each band was called when it was written."""
    grid: Grid
    source: Source
    opened_date: Date

    @property
    def label(self) -> Label:
        return self.parts[0].label

    @property
    def provenance(self) -> Provenance | None:
        """None if the map is without its sidecar, so that only its label is known."""
        return next(filter(None, (part.provenance for part in self.parts)), None)

    @property
    def date(self) -> Date:
        return self.label.dates[_index(self.label.dates, self.opened_date)]

    @property
    def outside(self) -> float | None:
        """The share of the whole map, as it was made, outside the area of applicability."""
        shares = [p.label.outside[_index(p.label.dates, self.opened_date)] for p in self.parts]
        known = [share for share in shares if share is not None]
        return float(np.mean(known)) if known else None

    @property
    def unskilled(self) -> list[str]:
        """The bands whose model is not clearly better than the mean of its plots, or guessing."""
        targets = self.label.targets
        return [b for b, own in self.names.items() if own in targets and not targets[own].skilful]

    @property
    def evidence(self) -> dict[str, Evidence]:
        stored = self.provenance.evidence if self.provenance else {}
        return {band: stored[own] for band, own in self.names.items() if own in stored}

    @cached_property
    def dissimilarity(self) -> Layers | None:
        """The index of each band that has evidence, under that band's name."""
        wanted = {band: self.names[band] for band in self.evidence}
        exact = self.layer("applicability")
        if exact and all(f"{own}.dissimilarity" in exact.features for own in wanted.values()):
            pairs = [(f"{own}.dissimilarity", Feature(band)) for band, own in wanted.items()]
            return Relabelled(exact, pairs) if pairs else None
        found = [_sampled(part, wanted) or self._live(part, "applicability") for part in self.parts]
        if not wanted or not all(found):
            return None
        pairs = [(f"{own}.dissimilarity", Feature(band)) for band, own in wanted.items()]
        return Relabelled(self._joined(found), pairs)

    def layer(self, name: str) -> Layers | None:
        """A further layer, such as ``probability``, if it was made with this very map.

        It is on the map's grid, and its bands have the names that they were written with.
        """
        found = []
        for part in self.parts:
            if not (bands := part.provenance and part.provenance.layers.get(name)):
                return None
            own = _bands_of(self.source, self.opened_date, bands)
            found.append(own or self._live(part, name) or _beside(part, name, bands))
        return self._joined(found) if all(found) else None

    def _live(self, part: Part, layer: str) -> Layers | None:
        """A layer of a lazy array, from the model and sources that it still holds."""
        kept = arrays.kept.get(part.label.id)
        if not (layers := kept and part.scene and kept.maps.get(part.scene.date)):
            return None
        made = kept.provenance.layers.get(layer, []) if kept else []
        pairs = [
            (name, feature)
            for name, feature in layers.features.items()
            if name in made or name.startswith(f"{layer}/")
        ]
        return Relabelled(layers, pairs) if pairs else None

    def _joined(self, found: Sequence[Layers | None]) -> Layers:
        """Each part's layers, as far as that part reaches."""
        tiles = []
        for part, layers in zip(self.parts, found, strict=True):
            assert layers and part.provenance and part.provenance.grid
            reach = part.provenance.grid.grid().extent_in(self.grid)
            tiles.append(Aligned(layers, self.grid.crop(reach), nearest=True))
        return Aligned(as_mosaic(tiles), self.grid)


def recall(
    source: Source, grid: Grid, date: Date = None, titles: Sequence[str] = ()
) -> Memory | None:
    """What a map remembers of ``date``, with its layers on ``grid``.

    None for a raster that is not one of our maps, that joins tiles of different models, or
    that was cut from a series and has lost its date.
    ``titles`` are what the caller calls the bands, if not what the source does.
    """
    labelled: dict[str, tuple[Label, Path | None]] = {}
    for label, path in _labels(source.dates.get(date, source.product.layers)):
        if label is None:
            return None
        labelled.setdefault(label.id, (label, path))
    kinds = [(label.verb, label.targets, label.bands) for label, _ in labelled.values()]
    if not kinds or kinds.count(kinds[0]) < len(kinds):
        return None
    dates = next(iter(labelled.values()))[0].dates
    if dates[1:] and (date := date or _day(source.product.layers)) not in dates:
        return None
    parts = [_part(label, path, date) for label, path in labelled.values()]
    titles = titles or source.bands
    written = {_plain(band): band for band in parts[0].label.bands}
    stored = source.stored_bands if len(source.stored_bands) == len(source.bands) else source.bands
    names = {
        band: written[_plain(own)]
        for band, own in zip(titles, stored, strict=True)
        if _plain(own) in written
    }
    if len(written) == len(source.bands) == 1:
        names = {titles[0]: parts[0].label.bands[0]}
    return Memory(parts, names, grid, source, date)


def _is_array(layers: Layers) -> "TypeGuard[ArrayLayers]":
    """Importing the class would bring xarray into every job."""
    return hasattr(layers, "slices")


def _day(layers: Layers) -> Date:
    """The date of an array that was picked from a series, and so has no time axis."""
    if _is_array(layers):
        first = next(iter(layers.slices.values()))
        return dates[first.step] if (dates := first.band.field.dates) else None
    return next(filter(None, map(_day, layers.upstream)), None)


def _plain(band: str) -> str:
    """A band's name without what formats change in it."""
    return band.strip().replace(",", ";").replace("/", "_")


def _labels(layers: Layers) -> Iterator[tuple[Label | None, Path | None]]:
    """The label and local path of each file or variable behind these layers."""
    if isinstance(layers, RasterFile):
        behind = [each for each in layers.files()[1:] if each.lower().endswith((".tif", ".tiff"))]
        if LABEL_TAG not in layers.tags and layers.path.lower().endswith(".vrt") and behind:
            for tile in behind:
                yield from _labels(RasterFile(tile, keep_open=False))
        else:
            yield _parsed(layers.tags.get(LABEL_TAG)), _local(layers.path)
    elif _is_array(layers):
        for each in layers.slices.values():
            field = each.band.field
            path = field.variable.encoding.get("source") or next(iter(field.store.files()), None)
            yield _parsed(field.variable.attrs.get(LABEL_TAG)), _local(path)
    for part in layers.upstream:
        yield from _labels(part)


def _local(path: object) -> Path | None:
    return Path(str(path)) if path and not is_remote(str(path)) else None


def _parsed(tag: object) -> Label | None:
    try:
        label = Label.model_validate_json(str(tag))
    except ValidationError:
        return None
    return label if 0 < len(label.dates) == len(label.outside) else None


def _index(dates: Sequence[Date], date: Date) -> int:
    return dates.index(date) if date in dates else 0


def _part(label: Label, path: Path | None, date: Date) -> Part:
    sidecar, kept = None, arrays.kept.get(label.id)
    provenance = kept.provenance if kept else None
    if path and not kept:
        # The map may have been renamed, or cut by a program that keeps its tags.
        near = itertools.chain([Path(f"{path}{PROVENANCE}")], path.parent.glob(f"*{PROVENANCE}"))
        same = (each for each in near if each.is_file() and checksum(each.read_bytes()) == label.id)
        if sidecar := next(same, None):
            provenance = file.read(Provenance, sidecar)
    scene = provenance.scenes[_index(label.dates, date)] if provenance else None
    return Part(label, path, sidecar, provenance, scene)


def _bands_of(source: Source, date: Date, bands: Sequence[str]) -> Layers | None:
    """These bands of a source under these names, if it has them all."""
    layers = source.dates.get(date, source.product.layers)
    own = {_plain(band): band for band in source.bands}
    if not all(_plain(band) in own for band in bands):
        return None
    olds = [own[_plain(band)] for band in bands]
    pairs = zip(olds, bands, strict=True)
    return Relabelled(layers, [(old, replace(layers.features[old], name=b)) for old, b in pairs])


def _beside(part: Part, layer: str, bands: Sequence[str]) -> Layers | None:
    """The file of a further layer, known by its label, since an earlier map's has the same name."""
    if not (part.sidecar and part.scene):
        return None
    main, date = part.sidecar.with_suffix(""), part.scene.date
    stem = main.stem.removesuffix(f"_{date}")
    usual = main.with_stem(f"{stem}_{layer}{main.stem.removeprefix(stem)}")
    renamed = main.parent.glob(f"*{glob.escape(layer)}*{glob.escape(main.suffix)}")
    for path in filter(Path.exists, itertools.chain([usual], renamed)):
        with contextlib.suppress(InputError):
            (source,) = Stack.open({layer: path}, {"kind": "raster"}).sources.values()
            labels = [label for label, _ in _labels(source.product.layers)]
            if all(label and label.id == part.label.id for label in labels) and (
                found := _bands_of(source, date, bands)
            ):
                return found
    return None


def _sampled(part: Part, wanted: Mapping[str, str]) -> Layers | None:
    lattice = part.provenance and part.provenance.lattice
    stored = part.scene.dissimilarity if part.scene else {}
    if not (lattice and stored and all(own in stored for own in wanted.values())):
        return None
    indexes = {f"{own}.dissimilarity": stored[own] for own in wanted.values()}
    if any(np.isnan(index).all() for index in indexes.values()):
        return None
    return _Filled(lattice.grid(), indexes)


class _Filled(Stored):
    """Values on a lattice, whose gaps and rim take the nearest one."""

    def __init__(self, grid: Grid, values: Mapping[str, np.ndarray]) -> None:
        from scipy.ndimage import distance_transform_edt

        self.grid = grid.crop(grid.window.pad(1))
        self.features = {name: Feature(name) for name in values}
        self._values = {}
        for name, given in values.items():
            padded = np.pad(given.astype(np.float32), 1, constant_values=np.nan)
            nearest = distance_transform_edt(np.isnan(padded), None, False, True)
            self._values[name] = padded[tuple(nearest)]

    def read_inside(self, names: Sequence[str], window: Window) -> Pixels:
        return np.stack([self._values[name][window.within(self.grid.window)] for name in names])
