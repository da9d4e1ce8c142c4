"""The model file: a zip of a JSON manifest and arrays. Reading one executes nothing."""

import io
import json
import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, TypeVar

import numpy as np
import pydantic_core
from pydantic import ValidationError

from georaster_est.core.errors import InputError
from georaster_est.core.output import PathLike
from georaster_est.core.recipe import Record
from georaster_est.model.arrays import ArrayStore

FORMAT = 3
MAX_BYTES = 1024 * 2**20
"""Of all members together, unpacked."""
MAX_MANIFEST_BYTES = 64 * 2**20
"""Enough for the ids of two million lidar shots."""
MAX_ARRAYS = 50_000

_MANIFEST = "manifest.json"
_LIMITS = (
    f"{MAX_BYTES // 2**20} MB unpacked, {MAX_ARRAYS} arrays and "
    f"a manifest of {MAX_MANIFEST_BYTES // 2**20} MB"
)
# What zipfile, zlib and numpy's header parser raise for bad bytes.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    TokenError,
    EOFError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)

Stored = TypeVar("Stored", bound=Record)


def write(record: Record, path: PathLike) -> None:
    """Save ``record``; the same record gives the same bytes."""
    members: dict[str, bytes] = {}

    def put(array: np.ndarray) -> str:
        name, content = f"arrays/{len(members)}.npy", io.BytesIO()
        np.lib.format.write_array(content, array, version=(1, 0), allow_pickle=False)
        members[name] = content.getvalue()
        return name

    manifest = {"format": FORMAT, "record": record.model_dump(mode="json", context=ArrayStore(put))}
    members = {_MANIFEST: json.dumps(manifest, indent=1).encode(), **members}
    if _too_large([len(content) for content in members.values()], len(members[_MANIFEST])):
        raise InputError(
            f"The model is too large to save as {Path(path).name}: the limits are {_LIMITS}. "
            "Train a smaller one, such as with fewer trees or a larger min_samples_leaf."
        )
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read(record_type: type[Stored], path: PathLike) -> Stored:
    """Load a record that :func:`write` saved, and check all of it."""
    try:
        file = _BoundedReader(io.FileIO(path))
    except OSError as error:
        raise InputError(
            f"Cannot open the model {path}: {error.strerror}. Check the path."
        ) from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            file.largest_read = MAX_BYTES
            record = _manifest(archive, path)["record"]
            return record_type.model_validate(record, context=_arrays(archive))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged or is not a model file ({_cause(error)}). "
            "Copy it again from its source, or train the model again."
        ) from error


class _BoundedReader(io.BufferedReader):
    """zipfile reads and parses the list of members in one go, however long it is."""

    largest_read = 200 * MAX_ARRAYS

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > self.largest_read:
            raise ValueError("it lists too many members")
        return super().read(size)


def _too_large(sizes: list[int], manifest_size: int) -> bool:
    return (
        sum(sizes) > MAX_BYTES or len(sizes) > MAX_ARRAYS + 1 or manifest_size > MAX_MANIFEST_BYTES
    )


def _manifest(archive: zipfile.ZipFile, path: PathLike) -> dict[str, Any]:
    sizes = [member.file_size for member in archive.infolist()]
    if _too_large(sizes, archive.getinfo(_MANIFEST).file_size):
        raise InputError(
            f"{path} is too large for a model file: the limits are {_LIMITS}. "
            "Train the model again."
        )
    with _open(archive, _MANIFEST) as content:
        # This parser refuses deep nesting, where the standard library's would overflow the stack.
        manifest = pydantic_core.from_json(content.read(MAX_MANIFEST_BYTES + 1))
    version = manifest.get("format") if isinstance(manifest, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("its manifest names no format")
    if version > FORMAT:
        raise InputError(
            f"{path} is in model format {version}, newer than format {FORMAT} that this release "
            "reads. Upgrade georaster-est."
        )
    return manifest


def _open(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    # zipfile bounds the memory it takes only for these methods, and only when told a size to read.
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed by an unknown method")
    return archive.open(name)


def _arrays(archive: zipfile.ZipFile) -> ArrayStore:
    unread = set(archive.namelist())

    def take(name: Any) -> np.ndarray:
        # An array named many times would take memory without limit.
        if not isinstance(name, str) or name not in unread:
            raise ValueError("an array is missing or is used twice")
        unread.remove(name)
        with _open(archive, name) as content:
            np.lib.format.read_magic(content)
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(content)
            size = archive.getinfo(name).file_size - content.tell()
            if (
                dtype.kind not in "if"
                or dtype.itemsize < 4
                or math.prod(shape) * dtype.itemsize != size
                or max(shape, default=0) > MAX_BYTES
            ):
                raise ValueError(f"{name} does not hold the numbers that its header declares")
            array = np.frombuffer(content.read(size + 1), dtype)
        return array.reshape(shape, order="F" if is_fortran else "C")

    return ArrayStore(take)


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"][-4:]))
        text = f"{place}: {first['msg'].removeprefix('Value error, ')}"
    else:
        text = f"missing: {error}" if isinstance(error, KeyError) else str(error)
    return "".join(filter(str.isprintable, text[:200]))
