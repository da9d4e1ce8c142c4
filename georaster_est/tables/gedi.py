"""GEDI's footprint products (L2A, L2B, L4A) as a table of the shots that pass quality filters."""

import glob
import os
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from georaster_est.core.errors import InputError, listing
from georaster_est.core.process_state import ignored_warnings
from georaster_est.core.progress import note
from georaster_est.tables.roles import Roles

ROLES = Roles(id="shot_number", x="longitude", y="latitude", time="date", crs="EPSG:4326")
RADIUS = 12.5
"""Of a footprint, in metres."""
LEAST_SENSITIVITY = 0.9
PERCENTILES = (*range(0, 100, 5), 98, 99, 100)

_SUFFIXES = (".h5", ".hdf5")
_NAME = re.compile(r"(?i)GEDI0\d_[A-Z]")
_FILL = -9999
_EPOCH = np.datetime64("2018-01-01", "ms")
_POWER_BEAMS = ("BEAM0101", "BEAM0110", "BEAM1000", "BEAM1011")
# Shots whose 101 heights are held at once.
_SLAB = 50_000
_OPTIONAL = {
    "sensitivity": "sensitivity",
    "elev_lowestmode": "elev_lowestmode",
    "leaf_off": "leaf_off_flag",
}


class _Product(NamedTuple):
    measures: tuple[str, ...]
    """Its datasets. A shot needs a value in the first that the granule has."""
    flags: tuple[str, ...]
    """The quality flag's name in version 3, and before."""


_PRODUCTS = {
    "L4A": _Product(("agbd", "agbd_se"), ("l4a_quality_flag_rel3", "l4_quality_flag")),
    "L2B": _Product(
        ("cover", "pai", "fhd_normal", "rh100"), ("l2b_quality_flag_rel3", "l2b_quality_flag")
    ),
    "L2A": _Product(("rh",), ("l2a_quality_flag_rel3", "quality_flag")),
}


def granules_in(path: Path) -> list[Path]:
    """The granules that a file, folder or glob names; none if it is another kind of table."""
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return sorted(file for file in path.rglob("*") if _is_granule(file, named=True))
    if os.path.isfile(path):  # noqa: PTH113
        return [path] if _is_granule(path) else []
    files = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    return [file for file in files if _is_granule(file)]


def _is_granule(file: Path, named: bool = False) -> bool:
    suffix, is_named = file.suffix.lower(), bool(_NAME.search(file.name))
    if suffix == ".zip":
        return is_named and zipfile.is_zipfile(file) and bool(_members(file))
    return suffix in _SUFFIXES and (is_named or not named) and not file.name.startswith("._")


def _members(archive: Path) -> list[str]:
    with zipfile.ZipFile(archive) as opened:
        names = opened.namelist()
    return [name for name in names if name.endswith(_SUFFIXES) and "__MACOSX" not in name]


def read_shots(files: list[Path], label: str) -> pd.DataFrame:
    """A row for each good shot. Several products' values of one shot share its row."""
    parts: dict[str, list[pd.DataFrame]] = {}
    counts: dict[str, Counter[str]] = {}
    unused = []
    for file in files:
        found = list(_read_granule(file))
        unused += [] if found else [file.name]
        for product, shots, dropped in found:
            parts.setdefault(product, []).append(shots)
            counts.setdefault(product, Counter()).update(dropped)
    if not parts:
        raise InputError(
            f"{label} has no shots of GEDI L2A, L2B or L4A. Give granules of those, with the "
            "datasets rh, cover or agbd."
        )
    if unused:
        note(f"Not used, having no shots of GEDI L2A, L2B or L4A: {listing(unused)}.")
    frames, accounts = [], []
    for product in sorted(parts):
        shots = pd.concat(parts.pop(product), ignore_index=True)
        repeated = shots["shot_number"].duplicated()
        dropped = +(counts[product] + Counter({"in another granule too": repeated.sum()}))
        frames.append(shots[~repeated].set_index("shot_number"))
        kept, reasons = len(frames[-1]), ", ".join(f"{n:,} {why}" for why, n in dropped.items())
        accounts.append(
            f"{kept:,} of {kept + dropped.total():,} GEDI {product} shots are kept"
            + (f" (left out: {reasons})." if reasons else ".")
        )
    table = reduce(_combined, frames).reset_index()
    if not len(table):
        raise InputError(f"{label}: {' '.join(accounts)} Give granules of other orbits.")
    note(f"{label}: {' '.join(accounts)}")
    # As text, since spreadsheets and floats would round their 17 digits.
    table["shot_number"] = table["shot_number"].astype("uint64[pyarrow]").astype("str")
    return table


def _combined(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    return ours.combine_first(theirs)[list(dict.fromkeys([*ours, *theirs]))]


def _read_granule(file: Path) -> Iterator[tuple[str, pd.DataFrame, Counter[str]]]:
    """Each beam's product, its good shots, and the number of the others by their fault."""
    import netCDF4

    from georaster_est.sources.readers.cf.stores import NETCDF_LOCK
    from georaster_est.sources.readers.netcdf_names import open_netcdf

    unfiltered = set()
    try:
        for member in _members(file) if file.suffix.lower() == ".zip" else [None]:
            memory = zipfile.Path(file, member).read_bytes() if member else None
            # L4A keeps its models in compound types, which the library skips with a warning.
            with (
                NETCDF_LOCK,
                ignored_warnings("WARNING: .*(unsupported|skipping)"),
                netCDF4.Dataset("granule", memory=memory)
                if member
                else open_netcdf(file) as granule,
            ):
                for name, group in granule.groups.items():
                    if name.startswith("BEAM") and (beam := _Beam(group, file)).product:
                        unfiltered |= {"degrade_flag", "sensitivity"} - beam.datasets.keys()
                        yield beam.product, *beam.shots()
    except (OSError, RuntimeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file} cannot be read as a GEDI granule ({getattr(error, 'strerror', None) or error})"
            ". Download it again."
        ) from None
    if unfiltered:
        note(f"{file.name} has no {listing(sorted(unfiltered))}, so that filter is not applied.")


class _Beam:
    def __init__(self, group: Any, file: Path) -> None:
        self.name, self.file = group.name, file
        # L2B keeps under geolocation what the others keep in the beam itself.
        inner = [group.groups.get(name) for name in ("land_cover_data", "geolocation")]
        self.datasets = {
            name: dataset
            for each in (*filter(None, inner), group)
            for name, dataset in each.variables.items()
        }
        held = (name for name, each in _PRODUCTS.items() if self.datasets.keys() & each.measures)
        self.product = next(held, "")

    def read(self, *names: str, rows: slice = slice(None)) -> np.ndarray:
        """The first of these datasets that the beam has, as stored."""
        for name in names:
            if name in self.datasets:
                self.datasets[name].set_auto_maskandscale(False)
                return np.asarray(self.datasets[name][rows])
        raise InputError(
            f"{self.file} has no {names[-1]} in {self.name}, without which its shots cannot be "
            "placed and filtered. Make the subset again with that dataset."
        )

    def measured(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        """With NaN for fills, and heights in metres."""
        stored = self.read(name, rows=rows)
        values = np.where(stored == _FILL, np.nan, stored).astype(np.float32)
        unit = getattr(self.datasets[name], "units", "cm" if name == "rh100" else "")
        return values / 100 if unit == "cm" else values

    def shots(self) -> tuple[pd.DataFrame, Counter[str]]:
        product = _PRODUCTS[self.product]
        x, y, seconds = map(self.read, ("lon_lowestmode", "lat_lowestmode", "delta_time"))
        tests = {"with a bad quality flag": self.read(*product.flags) == 1}
        if "degrade_flag" in self.datasets:
            tests["with degraded pointing or position"] = self.read("degrade_flag") == 0
        if "sensitivity" in self.datasets:
            # Noise gives values outside 0 to 1.
            sensitivity = self.read("sensitivity")
            usable = (sensitivity >= np.float32(LEAST_SENSITIVITY)) & (sensitivity <= 1)
            tests[f"with a sensitivity outside {LEAST_SENSITIVITY} to 1"] = usable
        tests["without a place or time"] = (np.abs(x) <= 180) & (np.abs(y) <= 90) & (seconds > 0)
        kept, dropped = np.full(len(x), True), Counter[str]()
        for fault, passed in tests.items():
            dropped[fault] = int((kept & ~passed).sum())
            kept &= passed

        names = [name for name in product.measures if name in self.datasets]
        measures = (
            self._relative_heights(kept)
            if names == ["rh"]
            else {name: self.measured(name)[kept] for name in names}
        )
        columns = {
            "shot_number": self.read("shot_number")[kept].astype(np.uint64),
            "date": (_EPOCH + (seconds[kept] * 1000).astype("m8[ms]")).astype("M8[D]"),
            "longitude": x[kept],
            "latitude": y[kept],
            **measures,
            "beam": self.name,
            "power_beam": np.int8(self.name in _POWER_BEAMS),
        }
        if "solar_elevation" in self.datasets:
            columns["night"] = (self.measured("solar_elevation")[kept] < 0).astype(np.int8)
        for column, name in _OPTIONAL.items():
            columns |= {column: self.measured(name)[kept]} if name in self.datasets else {}
        empty = np.isnan(next(iter(measures.values())))
        dropped["without a value"] = int(empty.sum())
        return pd.DataFrame(columns)[~empty], dropped

    def _relative_heights(self, kept: np.ndarray) -> dict[str, np.ndarray]:
        slabs = (slice(start, start + _SLAB) for start in range(0, len(kept), _SLAB))
        found = [
            self.measured("rh", rows)[:, PERCENTILES][kept[rows]]
            for rows in slabs
            if kept[rows].any()
        ]
        heights = np.vstack([np.empty((0, len(PERCENTILES)), np.float32), *found])
        return {f"rh{level}": each for level, each in zip(PERCENTILES, heights.T, strict=True)}
