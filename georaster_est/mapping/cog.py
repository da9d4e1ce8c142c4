"""A finished draft as a Cloud Optimized GeoTIFF, with DEFLATE and overviews.

GDAL's own copy takes four times as long, which is more than a default map's model does. So ISA-L
packs the tiles, and only the tags, with the CRS and the bands' descriptions, are GDAL's.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from georaster_est.mapping.draft import BLOCK, block_offsets
from georaster_est.mapping.tiff_tags import Tag, header, read_tags
from georaster_est.sources.readers.gdal.library import open_dataset

TILE = 2 * BLOCK
_SUBFILE, _WIDTH, _HEIGHT, _COMPRESSION, _PREDICTOR = 254, 256, 257, 259, 317
_TILE_WIDTH, _TILE_HEIGHT, _OFFSETS, _BYTE_COUNTS = 322, 323, 324, 325
# The tags that place the image or describe it, which overviews do not repeat.
_MAIN_ONLY = range(33_550, 42_113)
_DEFLATE, _FLOATING_POINT = 8, 3
# GDAL knows a COG by these lines, and may then fetch a tile without looking up its size.
_LAYOUT = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)
_REMARK = b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n%b" % (len(_LAYOUT), _LAYOUT)
# Pixels that take more than this may not fit a plain TIFF, with their overviews.
_BIG_BYTES = 2**31

Place = tuple[int, ...]
"""A tile's band, row and column."""


@dataclass(frozen=True)
class _Level:
    """An image or an overview, in uncompressed blocks."""

    path: Path
    shape: tuple[int, ...]
    offsets: np.ndarray
    dtype: np.dtype

    def tiles(self) -> Iterator[Place]:
        return np.ndindex(len(self.offsets), *(-(-side // TILE) for side in self.shape))

    def read(self, place: Place) -> np.ndarray:
        """Past the image's edge, its last row and column are repeated."""
        band, row, col = place
        tile = np.empty((2, BLOCK, 2, BLOCK), self.dtype)
        offsets = self.offsets[band, 2 * row : 2 * row + 2, 2 * col : 2 * col + 2]
        with self.path.open("rb") as file:
            for (down, across), offset in np.ndenumerate(offsets):
                file.seek(offset)
                block = np.frombuffer(file.read(tile.nbytes // 4), self.dtype)
                tile[down, :, across] = block.reshape(BLOCK, BLOCK)
        tile = tile.reshape(TILE, TILE)
        height, width = min(self.shape[0] - row * TILE, TILE), min(self.shape[1] - col * TILE, TILE)
        tile[:, width:] = tile[:, width - 1, None]
        tile[height:] = tile[height - 1]
        return tile


def write_cog(draft: Path, path: Path, blended: bool, workers: int) -> None:
    """A cell of an overview is the mean of four if they are ``blended``, and else the first."""
    with open_dataset(draft) as dataset:
        levels = [_Level(draft, dataset.shape, block_offsets(dataset), np.dtype(dataset.dtypes[0]))]
    full, scratch = levels[0], draft.with_suffix(".overviews")
    with ThreadPoolExecutor(workers) as pool:

        def in_order(job: Callable[[Place], Any], places: Iterable[Place]) -> Iterator[Any]:
            ahead: deque[Future[Any]] = deque()
            for place in places:
                ahead.append(pool.submit(job, place))
                if len(ahead) > 4 * workers:
                    yield ahead.popleft().result()
            yield from (each.result() for each in ahead)

        with scratch.open("wb") as file:
            while max(levels[-1].shape) > TILE:
                # Rounded, so that no cell is drawn more than half of itself from its place.
                shape = tuple(max(int(side / 2 ** len(levels) + 0.5), 1) for side in full.shape)
                blocks = len(full.offsets), *(-(-side // BLOCK) for side in shape)
                offsets = np.zeros(blocks, np.int64)
                halve = partial(_halved, levels[-1], blended and full.dtype.kind == "f")
                for index, block in enumerate(in_order(halve, np.ndindex(blocks))):
                    offsets.flat[index] = file.tell()
                    file.write(block)
                file.flush()
                levels.append(_Level(scratch, shape, offsets, full.dtype))

        tags = read_tags(draft)
        spans = [np.zeros((2, sum(1 for _ in level.tiles())), np.int64) for level in levels]
        with path.open("wb") as file:
            file.write(_header(tags, levels, spans))
            for level, span in reversed(list(zip(levels, spans, strict=True))):
                for index, packed in enumerate(in_order(partial(_packed, level), level.tiles())):
                    span[:, index] = file.tell() + 4, len(packed)
                    file.writelines([len(packed).to_bytes(4, "little"), packed, packed[-4:]])
            file.seek(0)
            file.write(_header(tags, levels, spans))
    scratch.unlink()


def _halved(level: _Level, blended: bool, place: Place) -> np.ndarray:
    tile = level.read(place)
    if not blended:
        return tile[::2, ::2].copy()
    with np.errstate(invalid="ignore"):
        tile *= 0.25
        pairs = tile[::2] + tile[1::2]
        means: np.ndarray = pairs[:, ::2] + pairs[:, 1::2]
        if np.isnan(means).any():
            corners = np.array([tile[::2, ::2], tile[::2, 1::2], tile[1::2, ::2], tile[1::2, 1::2]])
            known = ~np.isnan(corners)
            means = np.where(known, corners, 0).sum(axis=0) / known.mean(axis=0, dtype=tile.dtype)
    return means


def _packed(level: _Level, place: Place) -> bytes:
    tile = level.read(place)
    if tile.dtype == np.float32:
        # The floating-point predictor: a row's bytes from the most significant on, differenced.
        planes = np.empty((TILE, 4, TILE), np.uint8)
        for plane in range(4):
            planes[:, plane] = tile.view(np.uint8)[:, 3 - plane :: 4]
        rows, tile = planes.reshape(TILE, -1), tile.view(np.uint8)
        tile[:, 0] = rows[:, 0]
        np.subtract(rows[:, 1:], rows[:, :-1], out=tile[:, 1:])
    return isal_zlib.compress(tile.data, 1)


def _header(tags: dict[int, Tag], levels: list[_Level], spans: list[np.ndarray]) -> bytes:
    full = levels[0]
    is_big = full.offsets.size * BLOCK**2 * full.dtype.itemsize > _BIG_BYTES
    tags = tags | {_COMPRESSION: Tag.of(_DEFLATE), _TILE_WIDTH: Tag.of(TILE)}
    tags[_TILE_HEIGHT] = Tag.of(TILE)
    if full.dtype == np.float32:
        tags[_PREDICTOR] = Tag.of(_FLOATING_POINT)
    shared = {code: tag for code, tag in tags.items() if code not in _MAIN_ONLY}
    images = [
        (tags if level is full else shared | {_SUBFILE: Tag.of(1, 4)})
        | {_HEIGHT: Tag.of(level.shape[0], 4), _WIDTH: Tag.of(level.shape[1], 4)}
        | {_OFFSETS: Tag.of(offsets, 8 if is_big else 4), _BYTE_COUNTS: Tag.of(sizes, 4)}
        for level, (offsets, sizes) in zip(levels, spans, strict=True)
    ]
    return header(images, _REMARK, is_big)
