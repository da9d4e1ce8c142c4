import numpy as np
import pytest
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.crs import CRS

import georaster_est as gre
from georaster_est.core.grid import Grid
from georaster_est.rastermath import reduction
from georaster_est.rastermath.feature import Feature
from georaster_est.sources.layers import Stored
from georaster_est.sources.views.mosaic import as_mosaic

WHOLE = np.random.default_rng(0).normal(size=(2, 30, 40)).astype(np.float32)


@pytest.fixture
def write_tile(write_raster):
    def write(name, rows, cols, values=WHOLE, left=500_000, **profile):
        corner = {"left": left + 10 * cols[0], "top": 4_000_000 - 10 * rows[0]}
        return write_raster(
            f"tiles/{name}", values[:, slice(*rows), slice(*cols)], **corner, **profile
        )

    return write


@pytest.mark.parametrize("spelling", ["tiles", "tiles/*.tif", "tiles/*"])
def test_overlapping_tiles_with_their_own_nodata_are_one_raster(write_tile, tmp_path, spelling):
    collared = WHOLE.copy()
    collared[:, :, 18:] = -5
    write_tile("a.tif", (10, 30), (0, 22), collared, nodata=-5)
    write_tile("b.tif", (0, 11), (0, 40))
    write_tile("c.tif", (10, 30), (18, 40))
    write_tile("0 empty.tif", (5, 25), (5, 25), np.full_like(WHOLE, np.nan))
    (tmp_path / "tiles" / "a.tif.aux.xml").write_text("<PAMDataset/>")
    found = gre.features(str(tmp_path / spelling), tile_size=7)
    assert list(found.band) == ["tiles.b1", "tiles.b2"]
    assert_array_equal(found, WHOLE)
    assert found.rio.bounds() == (500_000, 3_999_700, 500_400, 4_000_000)


def test_a_gap_between_tiles_is_missing(write_tile, tmp_path):
    write_tile("a.tif", (0, 30), (0, 10))
    write_tile("b.tif", (0, 30), (30, 40))
    expected = WHOLE.copy()
    expected[:, :, 10:30] = np.nan
    assert_array_equal(gre.features(tmp_path / "tiles"), expected)


def test_a_tile_in_another_crs_is_reprojected(write_tile, tmp_path):
    shifted = CRS.from_proj4("+proj=tmerc +lon_0=117 +k=0.9996 +x_0=100000 +datum=WGS84")
    write_tile("a.tif", (0, 15), (0, 20))
    write_tile("b.tif", (15, 30), (0, 20))
    write_tile("c.tif", (0, 30), (20, 40), left=100_000, crs=shifted)
    assert_allclose(gre.features(tmp_path / "tiles"), WHOLE, atol=1e-6)


def test_tiles_bind_their_bands_by_name(write_tile, tmp_path):
    write_tile("a.tif", (0, 30), (0, 20), names=["p", "q"])
    write_tile("b.tif", (0, 30), (20, 40), WHOLE[::-1], names=["q", "p"])
    assert_array_equal(gre.features(tmp_path / "tiles"), WHOLE)


def test_tiles_with_other_band_counts_are_refused(write_tile, tmp_path):
    write_tile("a.tif", (0, 30), (0, 20))
    write_tile("b.tif", (0, 30), (20, 40), WHOLE[:1])
    with pytest.raises(gre.InputError, match=r"differ in their bands: .*b\.tif has b1, but"):
        gre.open_stack(tmp_path / "tiles")


def test_files_over_the_same_ground_are_bands_named_by_what_differs(write_tile, tmp_path):
    for half, cols in enumerate([(0, 20), (20, 40)]):
        write_tile(f"field_{half}_clay_v2.tif", (0, 30), cols, WHOLE[:1])
        write_tile(f"field_{half}_fine sand_v2.tif", (0, 30), cols, WHOLE[1:])
    found = gre.features(tmp_path / "tiles")
    assert list(found.band) == ["tiles.clay", "tiles.fine_sand"]
    assert_array_equal(found, WHOLE)


def test_more_tiles_than_stay_open(write_tile, tmp_path):
    for row in range(0, 30, 5):
        for col in range(0, 40, 5):
            write_tile(f"{row}-{col}.tif", (row, row + 5), (col, col + 5))
    assert_array_equal(gre.features(tmp_path / "tiles", tile_size=16), WHOLE)


def test_brackets_in_a_folders_name_are_no_pattern(write_raster, tmp_path):
    write_raster("flight [2024]/a.tif", WHOLE)
    assert_array_equal(gre.features(tmp_path / "flight [2024]" / "*.tif"), WHOLE)


def test_a_wholly_empty_tile_hides_nothing(write_tile, tmp_path):
    write_tile("a.tif", (0, 30), (0, 25), values=np.full_like(WHOLE, -1), nodata=-1)
    write_tile("b.tif", (0, 30), (20, 40))
    found = gre.features(tmp_path / "tiles").to_numpy()
    assert np.isnan(found[..., :20]).all()
    assert_array_equal(found[..., 20:], WHOLE[..., 20:])


def scattered_tiles(side):
    """Tiles of 150 pixels. Each shares its pixel edges with only one, across the mosaic."""
    count, random = side * side, np.random.default_rng(0)
    shifts = random.uniform(-0.4, 0.4, (count // 2, 2))
    corners = 148 * np.column_stack(np.divmod(np.arange(count), side))
    corners, crs = corners + np.vstack([shifts, shifts[::-1]]), CRS.from_epsg(32650)
    return [
        Numbered(Grid(crs, Affine(10, 0, 5e5 + 10 * col, 0, -10, 4e6 - 10 * row), 150, 150), number)
        for number, (row, col) in enumerate(corners)
    ]


class Numbered(Stored):
    def __init__(self, grid, number):
        self.grid, self.features, self.number = grid, {"v": Feature("v")}, number

    def read_inside(self, names, window):
        return np.full((1, *window.shape), self.number, np.float32)


@pytest.mark.parametrize("side", [4, 12])
def test_tiles_with_their_own_pixel_edges_take_linear_work(monkeypatch, side):
    compared, resampled = [], []
    offset_in, interpolate = Grid.offset_in, reduction.interpolate
    monkeypatch.setattr(Grid, "offset_in", lambda *two: compared.append(1) or offset_in(*two))
    monkeypatch.setattr(
        reduction,
        "interpolate",
        lambda *given: resampled.append(given[-1].size) or interpolate(*given),
    )
    mosaic = as_mosaic(tiles := scattered_tiles(side))
    (found,) = mosaic.read(["v"], mosaic.grid.window)
    assert len(compared) < 10 * len(tiles)
    assert sum(resampled) < 1.5 * found.size
    assert_array_equal(found[75::148, 75::148].ravel(), range(len(tiles)))
    assert not np.isnan(found[2:-2, 2:-2]).any()
