"""What a map remembers, and whether it is a model's."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.windows

import georaster_est as gre
from georaster_est.mapping import lattice
from georaster_est.mapping.matching import match
from georaster_est.mapping.provenance import absolute, relative
from georaster_est.mapping.recall import recall
from georaster_est.model.evidence import Evidence

SIDE = 60


def opened(raster, date=None):
    (source,) = gre.open_stack(map=raster, set={"kind": "raster"}).sources.values()
    layers = source.dates[date]
    return layers, recall(source, layers.grid, date)


def everything(layers):
    return layers.read(list(layers.features), layers.grid.window)


def kind(raster, model):
    layers, memory = opened(raster)
    evidence = Evidence.of(model, model.targets[0])
    return match(layers, next(iter(layers.features)), evidence, memory).kind


@pytest.fixture
def forest(write_raster):
    """A scene, and a function that trains on point plots in it."""
    random = np.random.default_rng(0)
    bands = random.normal(size=(2, SIDE, SIDE)).astype("f4")
    scene = write_raster("s.tif", bands, names=["p", "q"])

    def train(target="agb", seed=0):
        rows, cols = np.random.default_rng(seed).integers(0, SIDE, (2, 50))
        agb = 150 + 40 * bands[0, rows, cols] + random.normal(0, 10, 50)
        plots = pd.DataFrame({"x": 500_005 + 10 * cols, "y": 3_999_995 - 10 * rows, "agb": agb})
        plots["cover"] = np.where(agb > 150, "tall", "low")
        table = gre.sample({"s": scene}, plots, crs="EPSG:32650", features="s.p,s.q")
        method = "ridge" if target == "agb" else "rf"
        options = {"param": {"n_estimators": 10}} if method == "rf" else {}
        return gre.train(table, target=target, model=method, cv="kfold:3", workers=1, **options)

    return scene, bands, train


@pytest.mark.parametrize("ending", [".tif", ".nc", ".zarr"])
def test_a_moved_and_renamed_map_remembers(forest, tmp_path, ending):
    scene, _, train = forest
    model = train()
    made = gre.predict(model, scene, output=tmp_path / f"a/map{ending}", layers="applicability")
    (tmp_path / "a").rename(tmp_path / "b")
    renamed = (tmp_path / f"b/map{ending}").rename(tmp_path / f"b/林分{ending}")
    _, memory = opened(renamed)
    np.testing.assert_array_equal(memory.evidence["agb"].held_out.xy, model.targets[0].held_out.xy)
    layers, _ = opened(tmp_path / f"b/map_applicability{ending}")
    exact = layers.read(["agb.dissimilarity", "agb.applicable"], layers.grid.window)
    np.testing.assert_array_equal(everything(memory.dissimilarity)[0], exact[0])
    assert memory.outside == pytest.approx(1 - exact[1].mean(), abs=1e-4)
    assert made.outside[None] == pytest.approx(1 - exact[1].mean())
    assert (memory.unskilled, kind(renamed, model)) == ([], "own")


def test_the_lattice_stands_in_for_a_stale_applicability_file(
    forest, write_raster, tmp_path, monkeypatch
):
    scene, bands, train = forest
    monkeypatch.setattr(lattice, "SAMPLED_CELLS", SIDE**2 // 9)
    model, path = train(), tmp_path / "map.tif"
    other = write_raster("other.tif", bands[:, ::-1], names=["p", "q"])
    gre.predict(model, other, output=path, layers="applicability")
    gre.predict(model, scene, output=path, overwrite=True, tile_size=25)
    exact = gre.predict(model, scene, layers="applicability").sel(band="agb.dissimilarity").values
    nearest = np.minimum((np.arange(SIDE) + 1) // 3 * 3, SIDE - 3)
    found = everything(opened(path)[1].dissimilarity)[0]
    np.testing.assert_allclose(found, exact[np.ix_(nearest, nearest)], rtol=5e-3, atol=1e-6)


def test_only_this_maps_probabilities_are_taken(forest, write_raster, tmp_path):
    scene, bands, train = forest
    model, path = train("cover"), tmp_path / "map.tif"
    gre.predict(model, scene, output=path, layers="probability")
    layers, memory = opened(path)
    tall = memory.layer("probability").read(["cover.tall"], layers.grid.window)
    np.testing.assert_array_equal(tall > 0.5, everything(layers) == 2)
    assert kind(path, model) == "own"
    other = write_raster("other.tif", bands[:, ::-1], names=["p", "q"])
    gre.predict(model, other, output=tmp_path / "x/map.tif", layers="probability")
    shutil.copy(tmp_path / "x/map_probability.tif", tmp_path)
    assert opened(path)[1].layer("probability") is None
    assert kind(tmp_path / "x/map.tif", model) == "other_scene"


def test_the_plots_are_only_in_the_sidecar(forest, tmp_path):
    scene, _, train = forest
    model = train()
    saved = model.save(tmp_path / "m.gre")
    gre.predict(saved, scene, output=(path := tmp_path / "out/map.tif"))
    with rasterio.open(path) as dataset:
        tags = str([dataset.tags(), dataset.tags(1)])
    assert len(tags) < 500 and "s.tif" not in tags
    with zipfile.ZipFile(f"{path}.provenance") as sidecar:
        manifest = sidecar.read("manifest.json").decode()
    assert '"../s.tif"' in manifest and '"../m.gre"' in manifest and str(tmp_path) not in manifest
    Path(f"{path}.provenance").unlink()
    _, memory = opened(path)
    assert (memory.evidence, memory.dissimilarity, memory.unskilled) == ({}, None, [])
    assert kind(path, model) == "own"


def test_paths_are_kept_without_credentials(tmp_path):
    assert (
        relative("https://me:pw@example.org/a.tif?sig=1", tmp_path) == "https://example.org/a.tif"
    )
    stored = relative(tmp_path / "in/*.tif", tmp_path / "out")
    assert absolute(stored, tmp_path / "x/out") == str(tmp_path / "x/in/*.tif")


def rewritten(path, target, change=lambda pixels: pixels, window=None):
    """A copy that keeps the tags, as a raster calculator's does."""
    with rasterio.open(path) as given:
        window = window or rasterio.windows.Window(0, 0, given.width, given.height)
        place = {"transform": given.window_transform(window), "driver": "GTiff"}
        size = {"width": window.width, "height": window.height}
        with rasterio.open(target, "w", **given.meta | place | size) as copy:
            copy.write(change(given.read(window=window)))
            copy.update_tags(**given.tags())
    return target


def test_each_kind_of_map_is_told_apart(forest, write_raster, tmp_path):
    scene, bands, train = forest
    model, path = train(), tmp_path / "map.tif"
    gre.predict(model, scene, output=path)
    assert kind(path, train(seed=1)) == "other_model"
    assert kind(rewritten(path, tmp_path / "low.tif", lambda v: 0.8 * v), model) == "altered"
    assert kind(rewritten(path, tmp_path / "whole.tif", np.rint), model) != "altered"
    values = everything(opened(path)[0])
    assert kind(write_raster("plain.tif", values), model) == "own"
    assert kind(write_raster("plain_low.tif", 0.8 * values), model) == "unknown"
    scenes = {
        "other_scene": write_raster("later.tif", bands + 0.05, names=["p", "q"]),
        "other_place": write_raster("far.tif", bands, names=["p", "q"], left=600_000),
    }
    for expected, other in scenes.items():
        assert (
            kind(gre.predict(model, other, output=path, overwrite=True).files[0], model) == expected
        )
    gre.predict(model, scene, output=path, overwrite=True, resolution=40)
    assert kind(path, model) == "own"


def test_tiles_of_a_map_and_maps_of_tiles(forest, tmp_path):
    scene, _, train = forest
    model, path = train(), tmp_path / "map.tif"
    gre.predict(model, scene, output=path)
    whole = everything(opened(path)[1].dissimilarity)
    for half in range(2):
        window = rasterio.windows.Window(half * SIDE // 2, 0, SIDE // 2, SIDE)
        rewritten(path, tmp_path / f"cut{half}.tif", window=window)
        part = rewritten(scene, tmp_path / f"scene{half}.tif", window=window)
        gre.predict(model, part, set={"bands": "p,q"}, output=tmp_path / f"made{half}.tif")
    for tiles in ("cut?.tif", "made?.tif"):
        np.testing.assert_array_equal(
            everything(opened(str(tmp_path / tiles))[1].dissimilarity), whole
        )
        assert kind(str(tmp_path / tiles), model) == "own"


def test_an_array_remembers_without_holding_the_plots(forest):
    scene, _, train = forest
    model = train()
    array = gre.predict(model, scene)
    exact = gre.predict(model, scene, layers="applicability").sel(band="agb.dissimilarity")
    np.testing.assert_array_equal(everything(opened(array)[1].dissimilarity)[0], exact)
    assert len(str(array.attrs)) < 600
    assert kind(array.compute(), model) == "own"
    assert kind((0.8 * array).assign_attrs(array.attrs), model) == "altered"


def test_each_date_remembers_its_own(forest, write_raster, tmp_path):
    scene, bands, train = forest
    model = train()
    later = write_raster("later.tif", bands * 2, names=["p", "q"])
    dated = {"s": {"2020-06-01": scene, "2021-06-01": later}}
    files = gre.predict(model, dated, output=tmp_path / "map.tif", force=True)
    gre.predict(model, dated, output=tmp_path / "map.nc", force=True)
    for (date, share), file in zip(files.outside.items(), files.files, strict=True):
        for memory in (opened(file)[1], opened(tmp_path / "map.nc", date)[1]):
            assert (memory.date, memory.outside) == (date, pytest.approx(share, abs=1e-4))
    assert len({*files.outside.values()}) == 2
    later_date, series = list(files.outside)[1], gre.predict(model, dated, force=True)
    assert opened(series.isel(time=1))[1].date == later_date
    assert kind(series.isel(time=1).compute(), model) == "other_scene"
