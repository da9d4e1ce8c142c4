import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.crs import CRS
from rio_cogeo import cog_validate

import georaster_est as gre
from georaster_est.demo.landscape import grid_at
from georaster_est.mapping import cog
from georaster_est.mapping.draft import Draft
from georaster_est.rastermath.feature import Category, Feature

SIDES = st.sampled_from([1, 3, 256, 257, 512, 513, 1025, 1100])


def packed(folder, values, bands, blended=True):
    grid = grid_at(32650, 500_000, 4_000_000, 10, *values.shape[1:])
    Draft(folder / "draft.tif", grid, bands).write(grid.window, values)
    cog.write_cog(folder / "draft.tif", folder / "cog.tif", blended, 2)
    return folder / "cog.tif"


@settings(max_examples=12, deadline=None)
@given(SIDES, SIDES, st.integers(1, 3))
def test_gdal_reads_every_bit_and_tag(tmp_path_factory, height, width, count):
    random, folder = np.random.default_rng(height * width), tmp_path_factory.mktemp("cog")
    values = random.integers(2**32, size=(count, height, width), dtype="u4").view("f4")
    bands = [Feature(f"生物量 {number}", unit="t/ha") for number in range(count)]
    with np.errstate(all="ignore"):
        path = packed(folder, values, bands)
    assert cog_validate(path, strict=True, quiet=True)[0]
    with rasterio.open(path) as ours, rasterio.open(folder / "draft.tif") as draft:
        np.testing.assert_array_equal(ours.read().view("u4"), values.view("u4"))
        for name in ("crs", "transform", "descriptions", "units", "colorinterp"):
            assert getattr(ours, name) == getattr(draft, name)
        assert np.isnan(ours.nodata)
        assert ours.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"


@pytest.mark.parametrize("is_big", [False, True])
def test_overviews_are_gdals_means_of_the_valid_cells(tmp_path, monkeypatch, is_big):
    monkeypatch.setattr(cog, "_BIG_BYTES", 0 if is_big else 2**31)
    values = np.random.default_rng(0).normal(size=(2, 1040, 1200)).astype("f4")
    values[0, 5:301, 7:650] = values[1, ::3, ::5] = np.nan
    path = packed(tmp_path, values, [Feature("a"), Feature("b")])
    assert (path.read_bytes()[2] == 43) == is_big
    with rasterio.open(tmp_path / "draft.tif", "r+") as draft:
        draft.build_overviews([2, 4], rasterio.enums.Resampling.average)
    for level in (0, 1):
        ours, gdals = (
            rasterio.open(each, overview_level=level) for each in (path, tmp_path / "draft.tif")
        )
        with ours, gdals:
            np.testing.assert_allclose(ours.read(), gdals.read(), atol=1e-6)


def test_classes_keep_their_colours_and_are_not_blended(tmp_path):
    values = np.random.default_rng(0).choice([1, 9, 255], (1, 600, 701)).astype("u1")
    legend = (Category(1, "low", "#102030"), Category(9, "high", "#405060"))
    path = packed(tmp_path, values, [Feature("grade", categories=legend)], blended=False)
    with rasterio.open(path) as full, rasterio.open(path, overview_level=0) as half:
        np.testing.assert_array_equal(full.read(), values)
        np.testing.assert_array_equal(half.read(), values[:, ::2, ::2])
        assert full.colormap(1)[9] == half.colormap(1)[9] == (64, 80, 96, 255)
        assert full.nodata == half.nodata == 255


@pytest.mark.parametrize("crs", ["+proj=eqearth +lon_0=100 +datum=WGS84", "EPSG:4549"])
def test_a_crs_is_kept_even_if_geotiff_has_no_keys_for_it(tmp_path, crs):
    place = {"crs": CRS.from_user_input(crs), "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 8, 8, 1, dtype="float32", **place) as file:
        file.write(np.arange(64, dtype="f4").reshape(1, 8, 8))
    gre.features(tmp_path / "a.tif", output=tmp_path / "b.tif")
    with rasterio.open(tmp_path / "a.tif") as given, rasterio.open(tmp_path / "b.tif") as made:
        assert made.crs == given.crs
