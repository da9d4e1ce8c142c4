import numpy as np

from georaster_est.sampling.points import pixels_at
from georaster_est.sources.readers.gdal.raster import RasterFile


def test_many_points_take_a_read_for_each_block(write_raster, monkeypatch):
    random = np.random.default_rng(0)
    values = random.random((2, 700, 600), np.float32)
    layers = RasterFile(write_raster("a.tif", values, tiled=True))
    rows, cols = random.uniform(0, 1, (2, 3000)) * [[700], [600]]
    expected = values[:, rows.astype(int), cols.astype(int)]
    rows[:3], cols[3], expected[:, :4] = (np.nan, -0.5, 700), np.inf, np.nan
    windows, read = [], layers.read
    monkeypatch.setattr(layers, "read", lambda names, at: windows.append(at) or read(names, at))
    np.testing.assert_array_equal(pixels_at(layers, [*layers.features], rows, cols), expected)
    assert len(windows) == 4 + 1  # One point lies in a block above the grid.
    assert pixels_at(layers, [*layers.features], rows[:0], cols[:0]).shape == (2, 0)
