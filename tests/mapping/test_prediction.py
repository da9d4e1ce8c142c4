import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from rio_cogeo import cog_validate
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor

import georaster_est as gre
from georaster_est.core.progress import collected_notes


def read(path):
    with rasterio.open(path) as file:
        return file.read(masked=True).astype("f4").filled(np.nan)


def cells_as_plots(array):
    half = array.rio.resolution()[0] / 2
    x, y = (axis.ravel() for axis in np.meshgrid(array.x, array.y))
    return geopandas.GeoDataFrame(
        geometry=shapely.box(x - half, y - half, x + half, y + half), crs=array.rio.crs
    )


@pytest.mark.parametrize(
    ("features", "resolution", "metres"),
    [("a.p,a.q_sd,b,c", None, 50), ("a.p,b,c", "native", 10), ("a.q,b,c", 35, 35)],
)
def test_a_cell_equals_the_prediction_for_a_plot_on_it(scene, features, resolution, metres):
    model = scene.train(features)
    mapped = gre.predict(model, scene.stack, resolution=resolution)
    assert mapped.rio.resolution() == (metres, -metres)
    rows = gre.predict(model, gre.sample(scene.stack, cells_as_plots(mapped), features=features))
    assert np.isnan(mapped).any()
    assert_array_equal(mapped.to_numpy().ravel(), rows.frame["estimate"])


@pytest.mark.parametrize("resolution", [None, "native"])
def test_tiles_and_workers_change_nothing(scene, tmp_path, resolution):
    model = scene.train()
    expected = gre.predict(model, scene.stack, resolution=resolution, layers="all").to_numpy()
    maps = []
    for tile_size, workers in [(None, 1), (13, 3), (64, 2)]:
        options = {"tile_size": tile_size, "workers": workers, "resolution": resolution}
        written = gre.predict(
            model, scene.stack, layers="all", output=tmp_path / "m.tif", overwrite=True, **options
        )
        assert [file.name for file in written.files] == [
            "m.tif",
            "m_interval.tif",
            "m_applicability.tif",
        ]
        stored = np.concatenate([read(file) for file in written.files])
        maps.append(stored)
        assert_array_equal(stored, maps[0])
    assert_array_equal(stored[[0, -1]], expected[[0, -1]])
    np.testing.assert_allclose(stored, expected, rtol=1 / 256)


def test_the_map_is_what_scikit_learn_predicts(scene):
    table = gre.sample(scene.stack, scene.plots, features="a.*").frame.dropna()
    forest = RandomForestRegressor(15, random_state=0).fit(
        table[["a.p", "a.q"]].to_numpy(), table["v"]
    )
    expected = forest.predict(scene.bands.reshape(2, -1).T).reshape(90, 120)
    expected[np.isnan(scene.bands[0])] = np.nan
    assert_allclose(
        gre.predict(scene.train("a.*"), scene.stack, resolution="native"), expected, rtol=1e-5
    )


def test_any_estimator_maps_even_if_it_cannot_be_saved(scene, tmp_path):
    model = scene.train("a.*", model=KNeighborsRegressor(1), param=None)
    gre.predict(model, scene.stack, output=tmp_path / "m.tif")
    values = read(tmp_path / "m.tif")
    assert set(values[~np.isnan(values)]) <= set(scene.plots["v"].astype("f4"))


def test_a_large_map_is_a_valid_cog_with_declared_nodata(scene, write_raster, tmp_path):
    large = write_raster("large.tif", np.tile(scene.bands, (8, 9)), names=["p", "q"])
    gre.predict(scene.train("a.*"), large, resolution="native", output=tmp_path / "m.tif")
    assert cog_validate(tmp_path / "m.tif", strict=True, quiet=True)[0]
    with rasterio.open(tmp_path / "m.tif") as file:
        assert np.isnan(file.nodata)
        assert (file.shape, file.descriptions, bool(file.overviews(1))) == (
            (720, 1080),
            ("v",),
            True,
        )


@pytest.mark.parametrize(("labels", "codes"), [((0, 4), (0, 4)), (("健康", "受损"), (1, 2))])
def test_a_class_map_keeps_codes_and_names(scene, tmp_path, labels, codes):
    scene.plots["k"] = np.where(scene.plots["v"] < 80, *labels)
    model = scene.train("a.*", target="k", classes=labels)
    gre.predict(model, scene.stack, layers="probability", output=tmp_path / "m.tif")
    classes, chances = read(tmp_path / "m.tif")[0], read(tmp_path / "m_probability.tif")
    assert_array_equal(
        classes, np.where(np.isnan(chances[0]), np.nan, np.take(codes, chances.argmax(0)))
    )
    assert {classes[0, 0], classes[0, -1]} == set(codes)
    (band,) = gre.open_stack(tmp_path / "m.tif").select([])
    legend = gre.open_stack(tmp_path / "m.tif").features[band].categories
    assert [(each.code, each.name) for each in legend] == list(
        zip(codes, map(str, labels), strict=True)
    )


def test_the_grid_stays_the_sampled_one_whichever_features_are_used(scene):
    table = gre.sample(scene.stack, scene.plots)
    model = gre.train(table, target="v", features="b", model="ridge")
    mapped = gre.predict(model, {"b": scene.sources["b"]})
    assert (mapped.rio.crs, mapped.rio.resolution()) == ("EPSG:32650", (50, -50))
    assert mapped.x[0] % 50 == 25
    assert mapped.x[0] < 500_000


def test_a_mask_crops_and_blanks_alike_as_polygons_or_raster(scene, write_raster):
    model = scene.train()
    whole = gre.predict(model, scene.stack, resolution="native").to_numpy()
    inside = np.tri(20, dtype="u1")
    triangle = shapely.Polygon([(500_101, 3_999_898), (500_101, 3_999_701), (500_298, 3_999_701)])
    masks = (
        geopandas.GeoDataFrame(geometry=[triangle], crs=32650).to_crs(4326),
        write_raster("mask.tif", inside, left=500_100, top=3_999_900),
    )
    for mask in masks:
        found = gre.predict(model, scene.stack, resolution="native", mask=mask, tile_size=7)
        assert_array_equal(found, np.where(inside, whole[10:30, 10:30], np.nan))


def test_like_gives_another_rasters_grid(scene):
    mapped = gre.predict(scene.train(), scene.stack, like=scene.sources["b"])
    with rasterio.open(scene.sources["b"]) as like:
        assert (mapped.rio.crs, mapped.rio.transform(), mapped.shape) == (
            like.crs,
            like.transform,
            like.shape,
        )
    assert 0.3 < np.isfinite(mapped).mean() < 0.7


def test_bands_and_files_bind_by_name(scene, write_raster):
    model = scene.train()
    turned = write_raster("other.tif", scene.bands[[1, 1, 0]], names=["Q", "extra", "p"])
    reordered = {"c": scene.sources["c"], "b": scene.sources["b"], "a": turned}
    assert_array_equal(gre.predict(model, reordered), gre.predict(model, scene.stack))
    lone = scene.train("a.*")
    assert_array_equal(gre.predict(lone, turned), gre.predict(lone, scene.stack))


def test_a_stack_of_ready_made_features_gives_the_same_map(scene, tmp_path):
    model = scene.train()
    gre.features(scene.stack, output=tmp_path / "stack.tif")
    assert_array_equal(gre.predict(model, tmp_path / "stack.tif"), gre.predict(model, scene.stack))


def test_position_counts_only_where_neither_side_has_names(scene, write_raster):
    bare = write_raster("bare.tif", scene.bands)
    with pytest.raises(gre.InputError, match=r"no band or feature 'a\.p' in .*bare\.tif"):
        gre.predict(scene.train("a.*"), bare)
    table = gre.sample({"a": bare}, scene.plots, set={"bands": "p,q"})
    model = gre.train(table, target="v", model="ridge")
    expected = gre.predict(model, bare)
    assert_array_equal(
        gre.predict(model, write_raster("n.tif", scene.bands[::-1], names=["q", "p"])), expected
    )
    with pytest.raises(gre.InputError, match="3 unnamed bands"):
        gre.predict(model, write_raster("three.tif", scene.bands[[0, 0, 1]]))


def test_a_missing_source_is_named(scene):
    with pytest.raises(gre.InputError, match=r'Add \{"b": PATH\}'):
        gre.predict(scene.train(), [scene.sources["a"], scene.sources["c"]])


@pytest.mark.parametrize(
    "convert", [lambda v: v * 10_000, lambda v: v / 10_000, lambda v: 10 * np.log10(v / 30)]
)
def test_a_scene_in_other_units_is_refused_unless_forced(scene, write_raster, convert):
    model = scene.train("a.*")
    other = write_raster("other.tif", convert(scene.bands), names=["p", "q"])
    with pytest.raises(gre.InputError, match=r"other\.tif seems to be in other units.*scale"):
        gre.predict(model, other)
    assert np.isfinite(gre.predict(model, other, force=True)).any()


def test_the_models_scale_holds_unless_the_file_declares_its_own(scene, write_raster):
    counts = write_raster("counts.tif", scene.bands * 1024, names=["p", "q"])
    model = gre.train(
        gre.sample({"a": counts}, scene.plots, set={"scale": 2**-10}), target="v", model="ridge"
    )
    declared = write_raster("declared.tif", scene.bands * 8, names=["p", "q"])
    with rasterio.open(declared, "r+") as file:
        file.scales = 1 / 8, 1 / 8
    expected = gre.predict(model, scene.sources["a"], set={"scale": 1})
    assert_array_equal(gre.predict(model, counts), expected)
    assert_array_equal(gre.predict(model, declared), expected)


def test_other_pixels_are_resampled_unless_a_feature_depends_on_their_size(scene, write_raster):
    finer = write_raster(
        "finer.tif", scene.bands.repeat(2, 1).repeat(2, 2), pixel=5, names=["p", "q"]
    )
    model = scene.train("a.*")
    assert_array_equal(gre.predict(model, finer), gre.predict(model, scene.stack))
    with pytest.raises(gre.InputError, match=r"'a\.p_sd' depends on the pixel size.*10 m.*5 m"):
        gre.predict(scene.train("a.p_sd"), finer)


def test_a_category_never_seen_is_left_unmapped_and_reported(scene, write_raster):
    classes = np.zeros((30, 40), "u1")
    classes[:5] = 7
    with collected_notes() as notes:
        mapped = gre.predict(
            scene.train(), scene.sources | {"c": write_raster("new.tif", classes, pixel=30)}
        ).to_numpy()
    assert np.isnan(mapped[:3]).all()
    assert np.isfinite(mapped[3]).all()
    assert any("class 7 of 'c'" in note for note in notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resolution": 0.0001}, "Give it in metres"),
        ({"resolution": 1e6}, "would average over"),
        ({"resolution": "fine"}, "a number of metres"),
        ({"layers": "intervals"}, "Did you mean 'interval'"),
        ({"tile_size": 0}, "tile_size is 0"),
        ({"workers": 0}, "workers is 0"),
        ({"dates": "2020-01-01"}, "have no dates"),
    ],
)
def test_bad_map_options_are_refused(scene, tmp_path, options, message):
    with pytest.raises(gre.InputError, match=message):
        gre.predict(scene.train(), scene.stack, output=tmp_path / "m.tif", **options)
    assert not list(tmp_path.glob("*m.tif*"))


def test_a_scale_that_training_replaced_is_replaced_again(write_raster):
    stored = np.arange(400, dtype="i2").reshape(20, 20)
    path = write_raster("v.tif", stored)
    with rasterio.open(path, "r+") as file:
        file.scales = [0.5]
    rows, cols = np.divmod(np.arange(0, 400, 11), 20)
    places = geopandas.points_from_xy(500_005 + 10 * cols, 3_999_995 - 10 * rows, crs=32650)
    plots = geopandas.GeoDataFrame({"t": stored[rows, cols] * 1.0}, geometry=places)
    table = gre.sample(path, plots, set={"scale": 0.1})
    model = gre.train(table, target="t", model="ridge", param={"alpha": 1e-6})
    np.testing.assert_allclose(gre.predict(model, path), stored, atol=0.01)
