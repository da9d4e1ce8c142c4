import tracemalloc

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from numpy.testing import assert_array_equal
from rasterio.crs import CRS

import georaster_est as gre
from georaster_est.core.grid import Grid
from georaster_est.sampling import centres
from georaster_est.sampling.coverage import Outlines

GRIDS = [
    Grid(CRS.from_epsg(32650), Affine(10, 0, 5e5, 0, -10, 4e6), 40, 50),
    Grid(CRS.from_epsg(4326), Affine(1e-4, 0, 20, 0, 1e-4, 60), 40, 50),
]


@pytest.mark.parametrize("radius", [None, 12.5])
@pytest.mark.parametrize("grid", GRIDS)
def test_centres_cover_what_their_outlines_do(monkeypatch, grid, radius):
    monkeypatch.setattr(centres, "BATCH", 7)
    shapes = shapely.points(*grid.to_world(*np.random.default_rng(0).uniform(5, 35, (2, 30))))
    shapes[3], shapes[29] = None, shapely.Point(1e30, 1e30)
    lazy, whole = centres.traced(shapes, grid, radius), Outlines.trace(shapes, grid, radius)
    assert_array_equal(lazy.boxes(), whole.boxes())
    assert_array_equal(lazy.areas(), whole.areas())
    plots = np.array([20, 2, 4])
    covers = (each.cover(plots, whole.boxes()[plots], grid.window) for each in (lazy, whole))
    for found, expected in zip(*covers, strict=True):
        assert_array_equal(found, expected)


def test_a_circle_of_28_features_takes_under_a_kilobyte(write_raster):
    stack = gre.open_stack(write_raster("a.tif", np.ones((28, 2048, 512), "uint8"), tiled=True))
    peaks = []
    for count in (10, 20_000, 60_000):
        x, y = np.random.default_rng(0).uniform(20, [[5100], [20_400]], (2, count))
        plots = geopandas.GeoDataFrame(geometry=shapely.points(5e5 + x, 4e6 - y), crs=32650)
        tracemalloc.start()
        gre.sample(stack, plots, radius=12.5, workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / 40_000 < 1000
