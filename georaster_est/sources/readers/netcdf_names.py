"""Open NetCDF files whose names the library cannot spell."""

import mmap
import os
from pathlib import Path
from typing import Any

# On Windows, the library takes a name in the system's code page, and Python gives it UTF-8.
ASCII_ONLY = os.name == "nt"
_SMALL_FILE = 2**18


def open_netcdf(path: str | os.PathLike[str], mode: str = "r") -> Any:
    """A ``netCDF4.Dataset`` to read, under any name."""
    import netCDF4

    if not ASCII_ONLY or os.fspath(path).isascii() or not Path(path).is_file():
        return netCDF4.Dataset(path, mode)  # type: ignore[arg-type]
    with Path(path).open("rb") as file:
        start = file.read(_SMALL_FILE)
        # The library reads past a header, which may be most of a small file. Of a large one, only
        # the pages that it reads are loaded.
        small = len(start) < _SMALL_FILE
        memory = (
            start + bytes(_SMALL_FILE)
            if small
            else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        )
    return netCDF4.Dataset("memory", memory=memory)


def netcdf_store(path: str | os.PathLike[str], group: str | None = None) -> Any:
    """The same for ``xarray.open_dataset``. Once closed, it opens again when it is read."""
    from xarray.backends import CachingFileManager, NetCDF4DataStore

    file = CachingFileManager(open_netcdf, os.path.expanduser(path), mode="r")  # noqa: PTH111
    return NetCDF4DataStore(file, group=group, mode="r")
