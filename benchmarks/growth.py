"""Time and memory at ten times the usual size: mosaics, strips, shots, categories and 224 bands."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import rasterio
from affine import Affine

from benchmarks.harness import OURS, Comparison, Cost, process_cost
from benchmarks.learning import plots_table
from benchmarks.memory import LIMIT
from benchmarks.scenes import scene_grid, write_scene, write_scene_plots
from georaster_est.demo.landscape import smooth_field

SHOTS_LIMIT, TRAINING_LIMIT = 1536, 2048
LINEAR = 1 / 12
"""Ten times the size may take twelve times as long."""
CUBES = {
    f"{interleave}-interleaved {'tiles' if tiled else 'strips'}": (interleave, tiled)
    for interleave in ("pixel", "band")
    for tiled in (True, False)
}


def run(work: Path, quick: bool) -> Iterator[Comparison]:
    def cost(*words: object, to: str) -> Cost:
        return process_cost([*OURS, *words, "--workers", "2", "--overwrite", "-o", work / to])

    few = 50 if quick else 1000
    small, large = (
        cost("features", f"v={write_tiles(work, count)}", to="mosaic.tif").cpu_seconds
        for count in (few, 10 * few)
    )
    label = f"Mosaic of {10 * few:,} tiles with their own pixel edges: processor time"
    yield Comparison(label, "a tenth of the tiles", small, large, LINEAR)

    sides = (700, 2200) if quick else (2200, 7000)
    small, large = (
        cost("features", *write_one_strip(work, side), to="strip.tif").cpu_seconds for side in sides
    )
    label = f"One strip of {sides[1]} x {sides[1]} beside tiles: processor time"
    yield Comparison(label, "a tenth of the pixels", small, large, LINEAR)

    few, scene = (2000 if quick else 100_000), write_scene(work, 2048, "uint16", bands=28)
    for suffix, radius in ((".csv", 12.5), (".gpkg", 0)):
        fewer, more = (
            cost("sample", scene, "--plots", shots, "--radius", radius, to="shots.parquet")
            for shots in (write_shots(work / f"shots-{n}{suffix}", n) for n in (few, 10 * few))
        )
        label = f"Sample 28 bands at {10 * few:,} {'circles' if radius else 'points'} ({suffix})"
        times = fewer.cpu_seconds, more.cpu_seconds
        yield Comparison(f"{label}: processor time", "a tenth of the shots", *times, LINEAR)
        yield Comparison("Its peak memory", "the limit", SHOTS_LIMIT, more.peak_megabytes, 1, "MB")

    def trained(rows: int, levels: int) -> Cost:
        table = write_table(work / f"table-{rows}-{levels}.parquet", rows, levels)
        return cost(
            "train", table, "--target", "agb", "--features", "f*", "--crs", 32650, to="m.gre"
        )

    fewer, more = trained(few, 0), trained(10 * few, 0)
    label, times = f"Train on {10 * few:,} plots x 28", (fewer.cpu_seconds, more.cpu_seconds)
    yield Comparison(f"{label}: processor time", "a tenth of the plots", *times, LINEAR)
    yield Comparison("Its peak memory", "the limit", TRAINING_LIMIT, more.peak_megabytes, 1, "MB")
    times = trained(3000, 20).cpu_seconds, trained(3000, 200).cpu_seconds
    yield Comparison("Train with 200 categories: processor time", "20 categories", *times, LINEAR)

    for layout, (interleave, tiled) in CUBES.items():
        cube = write_cube(work, 256 if quick else 1500, interleave, tiled=tiled)
        plots = write_scene_plots(cube, 300)
        peak = cost("run", cube, "--plots", plots, "--target", "y", to="cube").peak_megabytes
        yield Comparison(
            f"Run on 224 bands, {layout}: peak memory", "the limit", LIMIT, peak, 1, "MB"
        )


def write_table(path: Path, rows: int, levels: int) -> Path:
    """Plots with 28 collinear features and a place, and perhaps a category of so many levels."""
    if not path.exists():
        random = np.random.default_rng(0)
        table = plots_table(rows, 28, seed=0).astype("float32").rename(columns={"y": "agb"})
        table["x"], table["y"] = random.uniform((5e5, 4e6), (6e5, 4.1e6), (rows, 2)).T
        if levels:
            level = random.integers(levels, size=rows)
            table["forest_type"] = [f"type {each}" for each in level]
            table["agb"] += random.normal(0, 10, levels)[level]
        table.to_parquet(path)
    return path


def _write(path: Path, values: np.ndarray, transform: Affine | None = None, **how: Any) -> Path:
    grid = scene_grid(values.shape[-1])
    shape = dict(zip(("count", "height", "width"), values.shape, strict=True))
    place = {"crs": grid.crs, "transform": transform or grid.transform}
    with rasterio.open(path, "w", "GTiff", dtype=values.dtype, **shape, **place, **how) as file:
        file.write(values)
    return path


def write_tiles(work: Path, count: int) -> Path:
    """Overlapping tiles of 32 pixels, each up to 0.4 pixels off the others' edges."""
    if not (folder := work / f"tiles-{count}").exists():
        folder.mkdir()
        corners = 30 * np.column_stack(np.divmod(np.arange(count), int(count**0.5)))
        corners = corners + np.random.default_rng(0).uniform(-0.4, 0.4, corners.shape)
        for number, (row, col) in enumerate(corners):
            transform = scene_grid(32).transform * Affine.translation(col, row)
            _write(folder / f"{number:05}.tif", np.ones((1, 32, 32), np.float32), transform)
    return folder


def write_one_strip(work: Path, side: int) -> list[Path]:
    values = np.random.default_rng(0).integers(0, 200, (1, side, side)).astype(np.float32)
    return [
        _write(work / "one_strip.tif", values, compress="deflate", zlevel=1, blockysize=side),
        _write(work / "in_tiles.tif", values, tiled=True),
    ]


def write_shots(path: Path, count: int) -> Path:
    """A table like GEDI's, in degrees, all over a scene of 2048 pixels a side."""
    if path.exists():
        return path
    random, grid = np.random.default_rng(0), scene_grid(2048)
    x, y = grid.to_world(*random.uniform(5, 2043, (2, count)))
    columns = {
        "shot_number": 10**17 + np.arange(count),
        "agbd": random.gamma(3, 40, count).round(3),
        "rh98": random.gamma(3, 7, count).round(2),
        "beam": random.choice(["BEAM0101", "BEAM0110"], count),
    }
    points = geopandas.points_from_xy(x, y, crs=grid.crs).to_crs(4326)
    shots = geopandas.GeoDataFrame(columns, geometry=points)
    if path.suffix == ".csv":
        placed = shots.assign(lon=points.x.round(7), lat=points.y.round(7))
        placed.drop(columns="geometry").to_csv(path, index=False)
    else:
        shots.to_file(path)
    return path


def write_cube(work: Path, side: int, interleave: str, *, tiled: bool) -> Path:
    """224 bands of uint16 that mix three smooth fields and noise, with DEFLATE."""
    path = work / f"cube-{side}-{interleave}-{'tiled' if tiled else 'striped'}.tif"
    if path.exists():
        return path
    random = np.random.default_rng(0)
    fields = np.array([smooth_field(random, (side, side), reach) for reach in (20, 60, 200)], "f4")
    noise, cube = random.standard_normal((2 * side, side), "f4"), np.empty((224, side, side), "u2")
    for band in cube:
        signal = np.tensordot(random.standard_normal(3, "f4"), fields, 1)
        band[:] = 300 * (signal + 0.5 * noise[random.integers(side) :][:side] + 10).clip(0.1, 20)
    return _write(path, cube, compress="deflate", zlevel=1, interleave=interleave, tiled=tiled)
