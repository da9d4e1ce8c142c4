"""A simulated forest as Sentinel-2 sees it, with a DEM in degrees and biomass plots."""

from pathlib import Path

import numpy as np
import pyproj
import rasterio
import shapely
from scipy.ndimage import map_coordinates

from benchmarks.scenes import scene_grid
from georaster_est.demo.landscape import grid_at, smooth_field, write_plots, write_raster

BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")
_SOIL = np.array([900, 1200, 1500, 1750, 1950, 2100, 2250, 2350, 3000, 2500])
_YOUNG = np.array([350, 650, 380, 1150, 3000, 3700, 3950, 4050, 1900, 900])
_OLD = np.array([220, 380, 230, 680, 1800, 2250, 2400, 2500, 1100, 480])
# The hidden fields have a value for this many pixels along a side.
_COARSE = 3


def write_forest(work: Path, side: int, counts: tuple[int, ...]) -> None:
    """Write ``scene.tif``, ``dem.tif`` and ``plots-COUNT.gpkg``, whose biomass is ``y``."""
    plots = {count: work / f"plots-{count}.gpkg" for count in counts}
    if all(path.exists() for path in plots.values()):
        return
    work.mkdir(parents=True, exist_ok=True)
    random, grid, shape = np.random.default_rng(0), scene_grid(side), (side // _COARSE + 1,) * 2
    cover, age, wet, hills, unseen = (
        smooth_field(random, shape, reach).astype(np.float32) for reach in (15, 25, 60, 120, 8)
    )
    cover, age = 1 / (1 + np.exp(-1.5 * cover - 1.5)), 1 / (1 + np.exp(-1.3 * age))

    to_map = pyproj.Transformer.from_crs(4326, grid.crs, always_xy=True)
    corners = grid.to_world(np.array([0, side, 0, side]), np.array([0, 0, side, side]))
    lon, lat = to_map.transform(*corners, direction="INVERSE")
    size = (int(3600 * (np.ptp(each) + 0.02)) for each in (lat, lon))
    degrees = grid_at(4326, lon.min() - 0.01, lat.max() + 0.01, 1 / 3600, *size)
    x, y = to_map.transform(*degrees.to_world(*np.indices(degrees.window.shape) + 0.5))
    at = np.array((~grid.transform * (x, y))[::-1]) / _COARSE
    heights = 900 + 250 * map_coordinates(hills, at, order=1, mode="nearest")
    write_raster(work / "dem.tif", heights.astype("float32"), degrees, compress="deflate")

    bands = np.empty((len(BANDS), side, side), np.uint16)
    for window in grid.window.tiles(256, side):
        rows, cols = np.ix_(np.arange(window.height) + window.row, np.arange(side))
        green, old, moist = (each[rows // _COARSE, cols // _COARSE] for each in (cover, age, wet))
        light = 1 + 0.05 * random.standard_normal(window.shape, np.float32)
        for number, band in enumerate(bands):
            leaves = _YOUNG[number] + old * (_OLD[number] - _YOUNG[number])
            values = _SOIL[number] + green * (leaves - _SOIL[number])
            values *= light * (1 - (0.1 if number > 7 else 0.02) * np.tanh(moist))
            values += 30 * random.standard_normal(window.shape, np.float32)
            band[window.row : window.row + window.height] = values.clip(1, None)
    write_raster(work / "scene.tif", bands, grid, BANDS, compress="deflate", tiled=True)
    with rasterio.open(work / "scene.tif", "r+") as file:
        file.scales = [1e-4] * len(BANDS)

    biomass = 330 * cover * age**1.3 * (1 + 0.15 * np.tanh(wet)) * np.exp(-0.12 * hills**2)
    biomass *= np.exp(0.15 * unseen)
    np.save(work / "truth.npy", biomass)
    for count, path in plots.items():
        random = np.random.default_rng(count)
        rows, cols = random.uniform(0, side, (2, count))
        true = biomass[(rows // _COARSE).astype(int), (cols // _COARSE).astype(int)]
        places = shapely.points(*grid.to_world(rows, cols))
        write_plots(path, places, grid, {"y": true * random.gamma(50, 1 / 50, count)})


def true_biomass(work: Path) -> np.ndarray:
    """In each pixel of the scene that was written there."""
    with rasterio.open(work / "scene.tif") as file:
        coarse = np.arange(file.width) // _COARSE
    return np.load(work / "truth.npy")[np.ix_(coarse, coarse)]
