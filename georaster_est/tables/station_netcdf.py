"""Station series in NetCDF, in any of the layouts that the CF conventions give a timeSeries."""

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from georaster_est.core.errors import InputError, listing
from georaster_est.core.progress import note
from georaster_est.sources.readers.netcdf_names import netcdf_store
from georaster_est.tables import headers

if TYPE_CHECKING:
    import xarray as xr

SUFFIXES = (".nc", ".nc4", ".cdf")
STATISTICS = "daily_statistics"
"""In a frame's ``attrs`` and a table's findings: how columns declare that they add up over time."""
_METHODS = {"sum": "sum", "maximum": "max", "minimum": "min", "mean": "mean"}
_LENGTHS = {"m": "m|met(er|re)s?", "cm": "cm|centimet(er|re)s?", "mm": "mm|millimet(er|re)s?"}


def is_station_file(given: object) -> bool:
    """Whether a path is a NetCDF file of several stations, or says that it is of one."""
    if not isinstance(given, str | os.PathLike) or Path(given).suffix.lower() not in SUFFIXES:
        return False
    import xarray as xr

    # The reader of rasters says what is wrong with a file that does not open.
    with (
        contextlib.suppress(OSError, ValueError),
        xr.open_dataset(netcdf_store(given), decode_cf=False) as data,
    ):
        x, y = (_find(data, axis) for axis in ("longitude", "latitude"))
        listed = x and y and data[x].ndim == 1 and data[x].dims == data[y].dims
        return bool(listed) or str(data.attrs.get("featureType")).lower().startswith("timeseries")
    return False


def read_series(path: Path) -> pd.DataFrame:
    """A row for each station, time and depth."""
    import xarray as xr

    if not is_station_file(path):
        raise InputError(
            f"{path} holds no station series (featureType timeSeries), or is damaged. If it is a "
            "grid, give it as a source."
        )
    data = _unragged(xr.load_dataset(netcdf_store(path), decode_timedelta=False))
    times = [name for name, each in data.variables.items() if each.dtype.kind == "M"]
    bounds = {name: data[name].attrs.get("bounds") for name in times}
    time = min(
        (name for name in times if name not in bounds.values()),
        key=lambda name: -data[name].size,
        default=None,
    )
    if time is None:
        raise InputError(f"{path} has no times of the real calendar. Check their units.")
    columns = {"time": data[time].variable}
    if bounds[time] in data.variables:
        # The middle of an interval lies in its day, whichever end the file dates it by.
        start, end = (data[bounds[time]].variable[..., side] for side in (0, 1))
        columns["time"] = start + (end - start) / 2
    series = [each for each in data.data_vars.values() if {*data[time].dims} <= {*each.dims}]
    series = [each for each in series if each.name not in times]
    if not series:
        raise InputError(f"{path} has no variable along its times. Check the file.")
    dims = max((each.dims for each in series), key=len)
    names = _names(data)
    unused = []
    for name, each in data.variables.items():
        if not {*each.dims} <= {*dims}:
            unused += [name] * (name not in times)
        elif name not in times and (each.ndim or name in names):
            columns[names.get(name, str(name))] = _readable(each)
    if unused:
        note(f"These variables of {path} are not along its series: {listing(unused)}.")
    sizes = {dim: data.sizes[dim] for dim in dims}
    frame = pd.DataFrame({k: v.set_dims(sizes).to_numpy().ravel() for k, v in columns.items()})
    frame = frame[frame["time"].notna()].reset_index(drop=True)
    frame.attrs[STATISTICS] = {each.name: how for each in series if (how := _statistic(each.attrs))}
    return frame


def _find(data: "xr.Dataset", axis: str) -> Any:
    declared = [n for n, each in data.variables.items() if each.attrs.get("standard_name") == axis]
    pattern = {"longitude": headers.LONGITUDE, "latitude": headers.LATITUDE}.get(axis, axis)
    return next(iter(declared or headers.named(pattern, map(str, data.variables))), None)


def _unragged(data: "xr.Dataset") -> "xr.Dataset":
    """With each station's variables repeated along its readings, where those are one long list."""
    import xarray as xr

    for name, each in data.variables.items():
        if samples := each.attrs.get("sample_dimension"):
            owners = np.repeat(np.arange(each.size), each.to_numpy().astype(int))
            stations = each.dims[0]
            data = data.isel({samples: slice(len(owners))})
        elif stations := each.attrs.get("instance_dimension"):
            samples, known = each.dims[0], np.flatnonzero(each.notnull())
            owners, data = each.to_numpy()[known].astype(int), data.isel({samples: known})
        else:
            continue
        return _unragged(data.drop_vars([name]).isel({stations: xr.Variable(samples, owners)}))
    return data


def _names(data: "xr.Dataset") -> dict[Any, str]:
    """The usual names for the variables that say which station, where, how deep and how good."""
    names = {found: axis for axis in ("longitude", "latitude") if (found := _find(data, axis))}
    if depth := _find(data, "depth"):
        unit = str(data[depth].attrs.get("units"))
        known = (f"_{short}" for short, spelt in _LENGTHS.items() if re.fullmatch(spelt, unit))
        names[depth] = "depth" + next(known, "")
    for name, each in data.variables.items():
        if each.attrs.get("cf_role") == "timeseries_id":
            # The index along the stations may have taken the name.
            names |= {"station": "station_index", name: "station"}
        for other in str(each.attrs.get("ancillary_variables", "")).split():
            if other in data.variables and "flag_meanings" in data[other].attrs:
                names.setdefault(other, f"{name}_flag")
    return names


def _readable(variable: "xr.Variable") -> "xr.Variable":
    """With bytes as text, and flags as the words that the file gives for them."""
    values, attrs = variable.to_numpy(), variable.attrs
    if "flag_values" in attrs and "flag_meanings" in attrs:
        codes = np.ravel(attrs["flag_values"]).tolist()
        meanings = dict(zip(codes, attrs["flag_meanings"].split(), strict=False))
        words = pd.Series(values.ravel()).map(lambda code: meanings.get(code, code))
    elif values.dtype.kind in "SO":
        words = pd.Series(values.ravel(), dtype=object).map(
            lambda each: each.decode(errors="replace") if isinstance(each, bytes) else each
        )
    else:
        return variable
    return variable.copy(data=words.to_numpy(object).reshape(values.shape))


def _statistic(attrs: dict[str, Any]) -> str | None:
    method = re.search(r"time\w*: (\w+)", str(attrs.get("cell_methods")))
    standard, unit = str(attrs.get("standard_name")), str(attrs.get("units"))
    if standard.endswith("_direction"):
        return "direction"
    if method and method[1] in _METHODS:
        return _METHODS[method[1]]
    if re.search(r"(?<![a-z])(s|h|hr|d|day)(\^|\*\*)?-1|/ ?(s|h|hr|hour|d|day)$", unit):
        return "mean"
    return "sum" if re.search("(precipitation|rainfall|evapo.*)_amount$", standard) else None
