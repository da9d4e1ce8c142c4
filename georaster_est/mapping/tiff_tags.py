"""The directories of a little-endian TIFF or BigTIFF, as tags whose values stay bytes."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# The bytes of one value, by the number of its type.
_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 7: 1, 12: 8, 16: 8}
_WHOLE_NUMBERS = {2: 3, 4: 4, 8: 16}


class Tag(NamedTuple):
    kind: int
    content: bytes

    @classmethod
    def of(cls, values: ArrayLike, size: int = 2) -> "Tag":
        """Whole numbers of ``size`` bytes."""
        return cls(_WHOLE_NUMBERS[size], np.asarray(values, f"<u{size}").tobytes())


def _layout(is_big: bool) -> tuple[struct.Struct, struct.Struct, struct.Struct]:
    """Of a directory's length, of its entries, and of a position in the file."""
    length, entry, position = ("<Q", "<HHQ8s", "<Q") if is_big else ("<H", "<HHI4s", "<I")
    return struct.Struct(length), struct.Struct(entry), struct.Struct(position)


def read_tags(path: Path) -> dict[int, Tag]:
    """Those of the first image."""
    with path.open("rb") as file:
        length, entry, position = _layout(file.read(4) == b"II+\0")
        file.seek(position.size)
        file.seek(*position.unpack(file.read(position.size)))
        (number,) = length.unpack(file.read(length.size))
        tags = {}
        for code, kind, count, content in entry.iter_unpack(file.read(number * entry.size)):
            if (size := count * _SIZES[kind]) > position.size:
                file.seek(*position.unpack(content))
                content = file.read(size)
            tags[code] = Tag(kind, content[:size])
    return tags


def header(images: Sequence[Mapping[int, Tag]], remark: bytes, is_big: bool) -> bytes:
    """The start of a file: the signature, a ``remark``, every directory, then their long values."""
    length, entry, position = _layout(is_big)
    signature = b"II+\0\x08\0\0\0" if is_big else b"II*\0"
    remark += bytes(len(remark) % 2)
    sizes = [length.size + len(tags) * entry.size + position.size for tags in images]
    *starts, end = np.cumsum([2 * position.size + len(remark), *sizes]).tolist()
    directories, values = bytearray(signature + position.pack(starts[0]) + remark), bytearray()
    for tags, following in zip(images, [*starts[1:], 0], strict=True):
        directories += length.pack(len(tags))
        for code, (kind, content) in sorted(tags.items()):
            is_long = len(content) > position.size
            field = position.pack(end + len(values)) if is_long else content
            directories += entry.pack(code, kind, len(content) // _SIZES[kind], field)
            values += content + bytes(len(content) % 2) if is_long else b""
        directories += position.pack(following)
    return bytes(directories + values)
