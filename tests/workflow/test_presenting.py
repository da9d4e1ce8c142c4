"""The layers and verdicts that the QGIS plugin is told of. tests/qgis has them drawn."""

import subprocess
import sys
from xml.etree import ElementTree

import geopandas
import numpy as np
import pytest
import shapely

import georaster_est as gre
from georaster_est.cli.describe import describe
from georaster_est.cli.presenting import presented
from georaster_est.plotting.palette import DIVERGING, QUANTITY


def shown(verb, **given):
    return presented(verb, given)[1]["shown"]


def ramp(layer):
    items = ElementTree.fromstring(layer["style"]).iter("item")
    return {each.get("color"): float(each.get("value")) for each in items}


@pytest.fixture
def years(write_raster, tmp_path):
    random = np.random.default_rng(0)
    for year in range(2018, 2023):
        values = random.normal(0.8, 0.02, (30, 30)) - 0.5 * (year == 2022) * np.tri(30)
        write_raster(f"series/index_{year}-07-15.tif", values.astype("f4"))
    return str(tmp_path / "series/*.tif")


def test_departures_show_their_classes_with_losses_red_and_the_reports_verdict(years, tmp_path):
    seen = shown(gre.anomalies, map=years, output=tmp_path / "a.tif", report=tmp_path / "a.html")
    layers = {each["name"]: each for each in seen["layers"]}
    assert [name for name in layers if layers[name]["visible"]] == ["class"] == [*layers][-1:]
    score = ramp(layers["z_score"])
    assert score[DIVERGING[-1]] == -score[DIVERGING[0]] < 0
    (verdict,) = seen["verdicts"]
    assert verdict["headline"] in (tmp_path / "a.html").read_text("utf-8")


def test_dated_features_are_one_layer_with_one_stretch(years, tmp_path):
    (layer,) = shown(gre.features, sources=years, output=tmp_path / "f.tif")["layers"]
    assert layer["dates"] == [f"{year}-07-15" for year in range(2018, 2023)]
    assert [file[-14:-4] for file in layer["files"]] == layer["dates"]
    assert ramp(layer)[QUANTITY[0]] < 0.35 < 0.8 < ramp(layer)[QUANTITY[-1]]


def test_a_cover_map_is_styled_and_plain_features_are_left_to_qgis(write_raster, tmp_path):
    photo = np.full((3, 40, 40), np.array([130, 100, 80])[:, None, None], "u1")
    photo[:, :10] = np.array([50, 140, 40])[:, None, None]
    mosaic = write_raster("uav.tif", photo, pixel=0.01, names=["red", "green", "blue"])
    (layer,) = shown(gre.cover, images=mosaic, output=tmp_path / "cover.tif")["layers"]
    assert (layer["visible"], ramp(layer)[QUANTITY[0]], ramp(layer)[QUANTITY[-1]]) == (True, 0, 1)
    assert shown(gre.features, sources=mosaic, output=tmp_path / "f.tif")["layers"] == []


@pytest.fixture(scope="module")
def kriged(tmp_path_factory):
    """Simulated zinc with a trend and lead that is mere noise: their folder, and what is shown."""
    folder, random = tmp_path_factory.mktemp("kriged"), np.random.default_rng(0)
    x, y = random.uniform(0, 1000, (2, 50))
    metals = {"zinc": 100 + x / 2 + random.normal(0, 20, 50), "lead": random.uniform(20, 90, 50)}
    points = shapely.points(500_000 + x, 4_000_000 + y)
    samples = geopandas.GeoDataFrame(metals, geometry=points, crs=32650)
    given = {"target": [*metals], "unit": "mg/kg", "resolution": 50, "workers": 1}
    given |= {"output": folder / "m.tif", "held_out": folder / "h.gpkg"}
    return folder, samples, shown(gre.interpolate, table=samples, **given)


def test_an_interpolated_map_lies_under_its_samples_held_out_errors(kriged):
    folder, samples, seen = kriged
    names = [each["name"] for each in seen["layers"] if each["visible"]]
    assert names == ["zinc: Error at the plots", "lead: Error at the plots", "zinc", "lead"]
    zinc = geopandas.read_file(folder / "h.gpkg", where=seen["layers"][0]["rows"])
    np.testing.assert_allclose(zinc["observed"], samples["zinc"], rtol=1e-6)
    np.testing.assert_allclose(zinc.geometry.x, samples.geometry.x)
    assert 10 < zinc["error"].std() < 60


def test_zones_show_the_corrected_mean_and_a_warning_gives_its_reason(kriged, tmp_path):
    halves = [shapely.box(west, 4e6, west + 500, 4_001_000) for west in (500_000, 500_500)]
    given = {"zones": geopandas.GeoDataFrame(geometry=halves, crs=32650), "workers": 1}
    given |= {"output": tmp_path / "s.gpkg", "report": tmp_path / "s.html"}
    seen = shown(gre.summarize, map=kriged[0] / "m.tif", **given)
    zinc = seen["layers"][0]
    assert zinc["label"].startswith("""'zinc: ' || format_number("zinc.expected_mean", 0)""")
    assert all(rule[1].startswith('"zinc.expected_mean"') for rule in zinc["rules"])
    zinc, lead = seen["verdicts"]
    assert (lead["tone"], "no skill" in zinc["headline"]) == ("warning", False)
    assert lead["headline"].startswith("The model shows no skill")
    assert "The mean is" in lead["headline"]


def test_the_further_files_of_a_grade_are_grouped_by_what_they_hold(kriged, tmp_path):
    given = {"standard": "dutch", "workers": 1, "output": tmp_path / "g.tif"}
    layers = shown(gre.grade, sources=kriged[0] / "m.tif", **given)["layers"]
    subjects = {each["subject"] for each in layers}
    assert subjects == {"grade", "Each metal", "Pollution indices", "Each metal: Probability"}


def test_zones_are_among_the_main_fields_of_plots_to_map():
    (run,) = (each for each in describe()["dialogs"] if each["name"] == "run")
    assert {"ZONES", "ZONE_ID"} <= {each["key"] for each in run["fields"] if not each["expert"]}


def test_a_verdict_is_worded_without_matplotlib():
    code = "import sys, georaster_est.report.verdict; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
