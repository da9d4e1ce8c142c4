"""Where variables are kept: a NetCDF file, a Zarr store or the caller's own object."""

import contextlib
import functools
import hashlib
import io
import itertools
import math
import os
import pickle
import posixpath
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from dask.base import tokenize
from numpy.typing import NDArray

from georaster_est.core import progress
from georaster_est.core.errors import InputError, redact
from georaster_est.sources.readers.cf.computed import ComputedChunks, fits
from georaster_est.sources.readers.netcdf3 import check_whole
from georaster_est.sources.readers.netcdf_names import netcdf_store

Box = Mapping[Hashable, slice]
"""A start and a stop along each dimension of a variable."""

_CACHE_BYTES = 128 * 2**20
# The NetCDF library is not safe in threads, and a file must not close under another's read.
NETCDF_LOCK = threading.RLock()


class Chunks:
    """The chunks read last, since the library's own cache is lost whenever a file closes."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, NDArray[Any]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Chunks, ()

    def get(self, key: Hashable, read: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        values = read()
        with self._lock:
            if self._kept.setdefault(key, values) is values:
                self._bytes += values.nbytes
            while self._bytes > _CACHE_BYTES:
                self._bytes -= self._kept.popitem(last=False)[1].nbytes
        return values


class Store:
    """Groups of variables, by their paths from ``/``."""

    label: str
    groups: dict[str, xr.Dataset]

    def read(self, group: str, name: Hashable, box: Box) -> NDArray[Any]:
        """Part of a variable, which the caller must not change."""
        raise NotImplementedError

    def read_together(self, parts: Sequence[tuple[str, Hashable, Box]]) -> Iterable[NDArray[Any]]:
        return (self.read(*part) for part in parts)

    def files(self) -> list[str]:
        raise NotImplementedError

    def version(self, group: str, name: Hashable, box: Box) -> object:
        """Something that changes whenever this part of a variable does."""
        raise NotImplementedError

    def check_chunks(self, group: str, name: Hashable, nodata: Sequence[float]) -> None:
        """Refuse a variable with absent chunks whose values nothing declares."""

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Surrounds every use of the variables' values."""
        yield


class _File(Store):
    """Opened without decoding, so that variables hold their stored numbers."""

    def __init__(self, path: str, chunks: Chunks) -> None:
        self.label, self._chunks, self.groups = redact(path), chunks, {}
        self._path = str(Path(path).absolute()) if Path(path).exists() else path

    def files(self) -> list[str]:
        return [self._path]

    def read(self, group: str, name: Hashable, box: Box) -> NDArray[Any]:
        variable = self.groups[group].variables[name]
        chunk = variable.encoding.get("preferred_chunks", {})
        wider, inner = {}, []
        for dim, length in variable.sizes.items():
            # Neighbouring plots share a read, even in a file without chunks.
            side = chunk.get(dim, 128 if dim in variable.dims[-2:] else 1)
            start, stop = box[dim].start, box[dim].stop
            wider[dim] = slice(start - start % side, min(stop + -stop % side, length))
            inner.append(slice(start % side, start % side + stop - start))

        def load(part: Box) -> NDArray[Any]:
            with self.reading():
                return variable.isel(part).to_numpy()

        ends = tuple((each.start, each.stop) for each in wider.values())
        size = math.prod(stop - start for start, stop in ends) * variable.dtype.itemsize
        if size > _CACHE_BYTES // 2:
            return load(box)
        return self._chunks.get((self._path, group, name, ends), lambda: load(wider))[*inner]

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (OSError, ValueError, RuntimeError, KeyError) as error:
            raise InputError(
                f"Cannot read {self.label} ({redact(str(error))}). Check that it was copied whole."
            ) from None


class NetcdfFile(_File):
    """Closed between reads, so that the caller can always rewrite or delete it."""

    def __init__(self, path: str, chunks: Chunks) -> None:
        super().__init__(path, chunks)
        self._handles: list[Any] = []
        with self.reading():
            if Path(path).is_file():
                check_whole(Path(path))
            self._open("/")

    def _open(self, group: str) -> None:
        handle = netcdf_store(self._path, group)
        self._handles.append(handle)
        self.groups[group] = xr.open_dataset(handle, decode_cf=False, cache=False)
        # xarray would give the library's name for the file, which may not be its path.
        for variable in self.groups[group].variables.values():
            variable.encoding["source"] = self._path
        for inner in [each.path for each in handle.ds.groups.values()]:
            self._open(inner)

    def version(self, group: str, name: Hashable, box: Box) -> object:
        return self.label, _stamp([Path(self._path)])

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with NETCDF_LOCK, super().reading():
            try:
                yield
            finally:
                for handle in self._handles:
                    handle.close()


class ZarrStore(_File):
    def __init__(self, path: str, chunks: Chunks) -> None:
        try:
            import zarr
        except ImportError:
            raise InputError(f"Reading {path} needs zarr: install the 'zarr' extra.") from None
        super().__init__(path, chunks)
        with self.reading():
            root = zarr.open_group(self._path, mode="r", use_consolidated=False)
            members = {f"/{name}": each for name, each in root.members(max_depth=None)}
            inner = sorted(name for name, each in members.items() if isinstance(each, zarr.Group))
            for group in ("/", *inner):
                self.groups[group] = xr.open_zarr(
                    self._path, group, chunks=None, decode_cf=False, consolidated=False
                )
        self._arrays = {posixpath.split(name): each for name, each in members.items()}

    def version(self, group: str, name: Hashable, box: Box) -> object:
        array: Any = self._arrays[group, str(name)]
        dims = self.groups[group].variables[name].dims
        spans = [
            range(box[dim].start // side, math.ceil(box[dim].stop / side))
            for dim, side in zip(dims, array.shards or array.chunks, strict=True)
        ]
        keys = map(array.metadata.encode_chunk_key, itertools.product(*spans))
        return self.label, _stamp(Path(self._path, array.path, key) for key in keys)

    def check_chunks(self, group: str, name: Hashable, nodata: Sequence[float]) -> None:
        array: Any = self._arrays[group, str(name)]
        fill = array.fill_value
        harmless = np.isnan(fill or 0) or (fill or 0) in nodata
        if harmless or array.nchunks_initialized >= array.nchunks:
            return
        # Format 3 requires a fill value, and writers put 0 where they were given none.
        if fill is None or (fill == 0 and array.metadata.zarr_format == 3):
            keeping = nodata[0] if nodata else "none"
            raise InputError(
                f"Chunks of '{name}' are absent from {self.label}, and nothing says why: "
                "they may have been lost, or left out as all zero. Copy the store again, or add "
                f"--set NAME.nodata={keeping} to read them as a stored 0, or "
                "--set NAME.nodata=0 to make 0 missing."
            )
        progress.note(f"The absent chunks of '{name}' in {self.label} hold its fill value, {fill}.")


class InMemory(Store):
    """A DataArray, Dataset or DataTree that the caller handed over."""

    def __init__(self, label: str, data: Any) -> None:
        self.label, self._computed = label, ComputedChunks()
        if isinstance(data, xr.DataArray):
            name = None if data.name in data.coords else data.name
            self.groups = {"/": xr.Dataset({name: data})}
        elif isinstance(data, xr.Dataset):
            self.groups = {"/": data}
        else:
            self.groups = {node.path: node.to_dataset() for node in data.subtree}
        self._paths = _paths_behind(self.groups.values())
        for path in filter(Path.is_file, self._paths):
            check_whole(path)

    def read(self, group: str, name: Hashable, box: Box) -> NDArray[Any]:
        part = self.groups[group].variables[name].isel(box)
        # This already runs inside a dask task.
        return part.compute(scheduler="synchronous").to_numpy()

    def read_together(self, parts: Sequence[tuple[str, Hashable, Box]]) -> Iterable[NDArray[Any]]:
        variables = [(self.groups[group].variables[name], box) for group, name, box in parts]
        lazy = [
            (each.data, [box[dim] for dim in each.dims])
            if each.chunks and fits(each.data)
            else None
            for each, box in variables
        ]
        computed = iter(self._computed.read(list(filter(None, lazy))))
        pairs = zip(lazy, parts, strict=True)
        return (next(computed) if is_lazy else self.read(*part) for is_lazy, part in pairs)

    def files(self) -> list[str]:
        return list(map(str, self._paths))

    def version(self, group: str, name: Hashable, box: Box) -> object:
        variable = self.groups[group].variables[name]
        if variable.chunks:
            return variable.data.name, repr(box), self._stamp
        # Tokenizing the variable itself would load a lazy one, so take what pickling would store.
        return tokenize(variable.isel(box).__getstate__()), self._stamp

    @functools.cached_property
    def _stamp(self) -> str:
        """Taken once, as every date asks for it. Each verb opens its sources anew."""
        return _stamp(
            file
            for path in self._paths
            for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        )


def open_store(path: str, chunks: Chunks) -> Store:
    zarr = Path(path).suffix.lower() == ".zarr" or Path(path).is_dir()
    return ZarrStore(path, chunks) if zarr else NetcdfFile(path, chunks)


def _stamp(files: Iterable[Path]) -> str:
    """A digest of the sizes and times of those of these files that exist."""
    digest = hashlib.sha256()
    for file in files:
        with contextlib.suppress(OSError):
            stat = file.stat()
            digest.update(repr((file.name, stat.st_size, stat.st_mtime_ns)).encode())
    return digest.hexdigest()


class _PathFinder(pickle.Pickler):
    """Walks an object as pickling does, and keeps the paths that it meets."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.found: set[str] = set()

    def persistent_id(self, item: object) -> int | None:
        if isinstance(item, Path) or (isinstance(item, str) and os.path.isabs(item)):  # noqa: PTH117
            self.found.add(str(item))
        # Neither pixels nor code can lead to a file of data.
        return 0 if isinstance(item, np.ndarray | type(_stamp)) else None


def _paths_behind(datasets: Iterable[xr.Dataset]) -> list[Path]:
    """The files and Zarr stores that these were read from, or will be when they are computed.

    An encoding names only the first of several files, and is lost in any arithmetic.
    """
    finder = _PathFinder()
    for dataset in datasets:
        holders: list[Any] = [dataset, *dataset.variables.values()]
        finder.found |= {str(each.encoding.get("source", "")) for each in holders}
        for variable in dataset.drop_vars(dataset.xindexes).variables.values():
            # Whatever cannot be pickled, such as a lock or an open file, ends the walk.
            with contextlib.suppress(Exception):
                finder.dump(variable)
    return [
        Path(path).absolute()
        for path in sorted(finder.found - {""})
        if any(map(os.path.isfile, (path, f"{path}/zarr.json", f"{path}/.zgroup")))
    ]
