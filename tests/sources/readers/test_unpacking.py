import pickle
import shutil
from collections import Counter

import geopandas
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal

import georaster_est as gre
from georaster_est.core import progress
from georaster_est.core.grid import Window
from georaster_est.sources.readers.gdal import raster, unpacking
from georaster_est.sources.readers.gdal.raster import RasterFile
from georaster_est.sources.readers.scenes import band_file

HEIGHT, WIDTH = 2100, 300
VALUES = np.random.default_rng(0).integers(1, 200, (3, HEIGHT, WIDTH))
STRIP = {"compress": "deflate", "zlevel": 1, "blockysize": HEIGHT}
LAYOUTS = {
    "one strip": ("float32", STRIP),
    "a strip a band": ("uint16", STRIP | {"interleave": "band"}),
    "tall strips": ("float32", STRIP | {"blockysize": 1000}),
    "bytes, which GDAL shows as rows": ("uint8", STRIP),
    "a product's bands": ("uint16", STRIP | {"names": ["B03", "B04", "B08"]}),
    "png": ("uint16", {"driver": "PNG"}),
}


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(unpacking, "LARGE_BYTES", 100_000)


@pytest.fixture
def asked(monkeypatch):
    """By file name, the values that GDAL was asked for, and the number of such calls."""
    values, calls = Counter(), Counter()

    class Counting(rasterio.DatasetReader):
        def read(self, *bands, **how):
            found = super().read(*bands, **how)
            name = self.name.replace("\\", "/").rpartition("/")[2].partition(".")[0]
            values[name] += found.size
            calls[name] += 1
            return found

    for module in (raster, band_file):
        monkeypatch.setattr(module, "open_dataset", lambda path, **_: Counting(str(path)))
    return values, calls


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_large_piece_is_decoded_once(write_raster, tmp_path, asked, layout, workers):
    dtype, profile = LAYOUTS[layout]
    slow = write_raster(
        "slow.png" if layout == "png" else "slow.tif", VALUES.astype(dtype), **profile
    )
    tiled = write_raster("tiled.tif", VALUES.astype("float32"), tiled=True)
    stack = gre.open_stack(a=slow, b=tiled, set={"a.scale": 1, "a.offset": 0})
    names = [f"a.{band}" for band in stack.sources["a"].bands] + ["b.b1"]
    output = tmp_path / "out.tif"
    gre.features(stack, features=names, tile_size=128, workers=workers, output=output)
    rows, cols = np.random.default_rng(1).integers(0, [[HEIGHT], [WIDTH]], (2, 20))
    points = geopandas.points_from_xy(500_005 + 10 * cols, 3_999_995 - 10 * rows, crs=32650)
    table = gre.sample(stack, geopandas.GeoDataFrame(geometry=points), features=names)

    with rasterio.open(output) as file:
        assert_array_equal(file.read()[:3], VALUES)
    assert_array_equal(table.frame[names[:3]].T, VALUES[:, rows, cols])
    assert asked[0]["slow"] == VALUES.size
    assert asked[1]["slow"] < 40 < asked[1]["tiled"]


def test_a_mask_holds_and_a_copy_reads_alone(write_raster):
    path = write_raster("a.tif", VALUES.astype("float32"), **LAYOUTS["tall strips"][1])
    with rasterio.open(path, "r+") as file:
        file.write_mask(VALUES[0] > 50)
    file, window = RasterFile(path), Window(990, 7, 300, 40)
    expected = np.where(VALUES[0] > 50, VALUES, np.nan)[1::-1, 990:1290, 7:47]
    assert_array_equal(file.read(["b2", "b1"], window), expected)
    assert_array_equal(pickle.loads(pickle.dumps(file)).read(["b2", "b1"], window), expected)


def test_a_rewritten_file_is_unpacked_again(write_raster):
    file = RasterFile(write_raster("a.tif", VALUES.astype("float32"), **STRIP), keep_open=False)
    assert file.read(["b1"], Window(0, 0, 1, 1)) == VALUES[0, 0, 0]
    write_raster("a.tif", np.full(VALUES.shape, 500, "float32"), **STRIP)
    assert file.read(["b1"], Window(0, 0, 1, 1)) == 500


def test_without_disk_space_the_file_is_read_as_it_is(write_raster, monkeypatch):
    file = RasterFile(write_raster("a.tif", VALUES.astype("float32"), **STRIP))
    full = shutil.disk_usage(".")._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with progress.collected_notes() as notes:
        assert_array_equal(file.read(["b1"], Window(5, 5, 9, 9))[0], VALUES[0, 5:14, 5:14])
    assert "TILED=YES" in notes[0]


@pytest.mark.parametrize(("width", "by_rows"), [(2000, False), (40_000, True)])
def test_strips_too_wide_for_the_cache_are_read_by_rows(write_raster, width, by_rows):
    values = np.ones((32, width), "float32")
    stack = gre.open_stack(
        a=write_raster("a.tif", values, compress="deflate"),
        b=write_raster("b.tif", values, tiled=True),
    )
    rows, cols = stack.scene(["a", "b"], stack.working_grid(["a"])).tile_shape(2)
    assert (cols > rows) == by_rows


def test_tiles_too_deep_for_the_cache_are_decoded_once(write_raster, monkeypatch, asked):
    monkeypatch.setattr(unpacking, "CACHE_BYTES", 256 * 256 * 4)
    file = RasterFile(write_raster("a.tif", VALUES.astype("uint16"), tiled=True))
    for window in file.grid.window.tiles(100, 100):
        assert_array_equal(file.read(["b2"], window)[0], VALUES[1][window.within(file.grid.window)])
    assert (asked[0]["a"], asked[1]["a"]) == (VALUES.size, 3 * 9 * 2)
