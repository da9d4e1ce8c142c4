"""Change between two maps, by cell and by zone."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import georaster_est as gre
from benchmarks import change as simulation
from georaster_est.areas.change_errors import ChangeErrors
from georaster_est.areas.change_noise import Noise
from georaster_est.core.progress import listening

SIDE = 80


def read(path):
    with rasterio.open(path) as file:
        return file.read(masked=True).astype(float).filled(np.nan)


def squares(side=10):
    """Stands of this many cells, row by row."""
    rows, cols = np.indices((SIDE // side,) * 2).reshape(2, -1) * 10 * side
    x, y = 500_000 + cols, 4_000_000 - rows
    return geopandas.GeoDataFrame(
        geometry=shapely.box(x, y - 10 * side, x + 10 * side, y), crs=32650
    )


@pytest.fixture
def years(write_raster):
    """Two maps with large shared errors and noise of 3. The first stand loses 100."""
    random = np.random.default_rng(0)
    shared = random.normal(150, 40, (SIDE, SIDE))
    before, after = (shared + random.normal(0, 3, (2, SIDE, SIDE))).astype("f4")
    after[:10, :10] -= 100
    return write_raster("before.tif", before), write_raster("after.tif", after), after - before


@pytest.mark.parametrize("smooth", [0, 3])
def test_noise_is_measured_at_each_area_despite_change(smooth):
    random = np.random.default_rng(1)
    noise = gaussian_filter(random.normal(size=(400, 400)), smooth, mode="wrap")
    noise *= 5 / noise.std()
    ground = random.uniform(50, 250, noise.shape)
    cut = np.kron(random.random((20, 20)) < 0.25, np.ones((20, 20))) * 80
    found = Noise.measure([np.array([ground, ground + 7 + noise - cut], "f4")])
    assert found.offset == pytest.approx(7, abs=0.5)
    for side in (1, 10):
        means = noise.reshape(-1, side, 400 // side, side).mean(axis=(1, 3))
        assert found.spread(150) * found.factor(side**2) == pytest.approx(means.std(), rel=0.12)


@settings(max_examples=50, deadline=None)
@given(st.floats(-500, 500), st.floats(0.01, 50), st.floats(0, 50), st.floats(0, 0.7))
def test_an_interval_holds_zero_just_when_the_test_finds_no_change(change, noise, drift, missed):
    plain = Noise(
        level=0, offset=0, slope=0, levels=[0], spreads=[1], areas=[1], factors=[1], unchanged=1
    )
    errors = ChangeErrors(noise=plain, cell_area=1, anchor="none", missed=missed)
    found = errors.interval(*np.array([[change], [noise], [drift], [0]]), 1.0)
    assert found.lower < change < found.upper
    assert found.sign == errors.sign(*np.array([[change], [noise], [drift], [0]]))
    assert found.sign == np.sign(change) * (abs(change) > 1.959964 * np.hypot(noise, drift))


def test_shared_errors_cancel(years, tmp_path):
    before, after, difference = years
    made = gre.change(before, after, output=tmp_path / "change.tif")
    np.testing.assert_array_equal(read(made.files[0])[0], difference)
    codes = read(tmp_path / "change_significance.tif")[0]
    assert (codes[:10, :10] == 1).all()
    assert np.mean(codes[10:] != 2) == pytest.approx(0.05, abs=0.012)
    assert json.loads(json.dumps(made.summary()))["change"]["change"]["significant"]

    frame = gre.summarize(made.files[0], zones=squares(), per="ha").frame
    np.testing.assert_allclose(frame["mean_se"], 3 * np.sqrt(2) / 10, rtol=0.25)
    cut, rest = frame.iloc[0], frame.iloc[1:]
    assert cut["significant"] and rest["significant"].mean() <= 0.07
    assert cut["total_lower"] < -100 < cut["total_upper"]
    assert cut["total_loss_lower"] < 100 < cut["total_loss_upper"]
    assert (cut["loss_ha"], cut["gain_ha"]) == (pytest.approx(1, abs=0.002), 0)
    assert (rest["mean_gain_lower"] == 0).mean() > 0.9


def test_an_array_gives_the_same_zones_as_a_file(years, tmp_path):
    before, after, _ = years
    file = gre.change(before, after, output=tmp_path / "change.nc").files[0]
    tables = (
        gre.summarize(each, zones=squares()).frame for each in (file, gre.change(before, after))
    )
    np.testing.assert_allclose(*(each["mean_upper"] for each in tables), rtol=1e-5)


def test_zones_of_change_take_one_pass(years, tmp_path):
    gre.change(*years[:2], output=tmp_path / "change.tif")
    tasks = set()
    with listening(lambda description, *_: tasks.add(description)):
        found = gre.summarize(tmp_path / "change.tif", zones=squares())
    assert tasks == {"Summarising"}
    assert found.frame.loss_ha[0] == pytest.approx(1, rel=0.01)
    assert found.findings["overall"][0]["loss_ha"] == pytest.approx(found.frame.loss_ha.sum())


def test_a_map_without_its_errors_gets_no_interval(years, tmp_path, caplog):
    made = gre.change(*years[:2], output=tmp_path / "change.tif")
    (tmp_path / "change_error.tif").unlink()
    assert "mean_se" not in gre.summarize(made.files[0]).frame
    assert "without the _error" in caplog.text


def test_an_offset_is_uncertainty_unless_stable_ground_measures_it(years, write_raster, tmp_path):
    before, after, _ = years
    grown = read(after)[0] + 12
    grown[:60] += 20
    after = write_raster("grown.tif", grown.astype("f4"))
    unsure = gre.change(before, after, output=tmp_path / "a.tif").figures["change"]
    assert not unsure["significant"]
    rock = squares(20).iloc[-4:]
    gre.change(before, after, stable=rock, output=tmp_path / "b.tif")
    frame = gre.summarize(tmp_path / "b.tif", zones=squares(20)).frame
    np.testing.assert_allclose(frame["mean"][1:], [20] * 11 + [0] * 4, atol=0.7)
    assert frame["significant"][1:].tolist() == [True] * 11 + [False] * 4


def test_identical_maps_have_no_change(years, tmp_path):
    made = gre.change(years[0], years[0], output=tmp_path / "change.tif").figures["change"]
    assert (made["significant"], made["gain_ha"], made["loss_ha"]) == (False, 0, 0)
    assert made["mean_lower"] < 0 < made["mean_upper"]


def test_the_finer_map_is_averaged_and_a_mask_holds(years, write_raster, tmp_path):
    before, after, _ = years
    coarse = read(after)[0].reshape(40, 2, 40, 2).mean(axis=(1, 3)).astype("f4")
    mask = geopandas.GeoDataFrame(
        geometry=[shapely.box(500_000, 3_999_590, 500_400, 4e6)], crs=32650
    )
    made = gre.change(
        before, write_raster("c.tif", coarse, pixel=20), mask=mask, output=tmp_path / "d.tif"
    )
    expected = coarse - read(before)[0].reshape(40, 2, 40, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(read(made.files[0])[0], expected[:21, :20], atol=1e-3)
    assert made.figures["change"]["mapped_ha"] == pytest.approx(16.4, rel=2e-3)


def test_transitions_are_the_cross_table(write_raster, tmp_path):
    before, after = np.random.default_rng(0).choice([1, 2, 5], (2, 30, 30)).astype("u1")
    after[0] = 255
    maps = write_raster("a.tif", before), write_raster("b.tif", after, nodata=255)
    with pytest.raises(gre.InputError, match="categorical"):
        gre.change(*maps)
    made = gre.change(
        *maps, set={"categorical": True}, output=tmp_path / "c.tif", report=tmp_path / "c.html"
    )
    counts = pd.crosstab(before[1:].ravel(), after[1:].ravel())
    np.testing.assert_allclose(made.figures["change"]["area_ha"], counts / 100, rtol=2e-3)
    np.testing.assert_array_equal(read(made.files[0])[0, 1:], (10 * before + after)[1:])
    area = gre.summarize(made.files[0]).frame["area_ha.5 → 2"][0]
    assert area == pytest.approx(counts.loc[5, 2] / 100, rel=2e-3)
    assert "From class to class" in (tmp_path / "c.html").read_text("utf-8")


def test_probabilities_tell_likely_transitions_from_flicker(write_raster, tmp_path):
    random = np.random.default_rng(0)
    green = random.normal(size=(40, 40))
    later = green + random.normal(0, 0.1, green.shape)
    later[:10] = -2
    scenes = [
        write_raster(f"{at}.tif", each.astype("f4")) for at, each in enumerate([green, later])
    ]
    rows, cols = random.integers(0, 40, (2, 150))
    kinds = np.where(green[rows, cols] + random.normal(0, 0.5, 150) > 0, "forest", "open")
    plots = pd.DataFrame({"x": 500_005 + 10 * cols, "y": 3_999_995 - 10 * rows, "kind": kinds})
    table = gre.sample({"s": scenes[0]}, plots, crs=32650)
    param = {"n_estimators": 20, "min_samples_leaf": 15}
    model = gre.train(table, target="kind", model="rf", param=param, cv="kfold:3", workers=1)
    maps = [gre.predict(model, each, layers="all", output=f"{each}.map.tif") for each in scenes]
    made = gre.change(*maps, output=tmp_path / "change.tif")
    assert made.figures["kind.change"]["classes"] == ["forest", "open"]
    codes = read(made.files[1])[0]
    assert (codes[:10][green[:10] > 1] == 3).all()
    assert np.mean(codes[10:] == 3) < np.mean(codes[10:] == 2) / 3


def test_maps_that_cannot_be_compared_are_refused(years, write_raster):
    before, _, difference = years
    far = write_raster("far.tif", difference, left=600_000)
    with pytest.raises(gre.InputError, match="do not overlap"):
        gre.change(before, far)
    with pytest.raises(gre.InputError, match="share 0 cells"):
        gre.change(before, write_raster("empty.tif", difference * np.nan))
    for path, unit in zip(years[:2], ("t/ha", "kg/m2"), strict=True):
        with rasterio.open(path, "r+") as file:
            file.set_band_unit(1, unit)
    with pytest.raises(gre.InputError, match=r"is in t/ha and .* in kg/m2"):
        gre.change(*years[:2])


@pytest.mark.parametrize("case", simulation.CASES, ids=lambda case: case.title[:40])
def test_simulated_stands(case, tmp_path):
    frame = simulation.simulate(case, 0, tmp_path)
    flagged = frame.groupby("fate")["significant"].mean()
    assert flagged.get("same", 0) <= 0.07
    assert flagged.get("cut", 1) >= 0.7
    # Growth is no larger than an offset that nothing explains.
    if case.normalize or case.two_models or not case.offset:
        assert flagged["grown"] >= 0.8


def test_the_report_states_the_change(years, tmp_path):
    made = gre.change(*years[:2], output=tmp_path / "change.tif", report=tmp_path / "change.html")
    page = (tmp_path / "change.html").read_text("utf-8")
    assert "The area as a whole has lost." in page and str(tmp_path) not in page
    assert f"{abs(made.figures['change']['mean']):.3g}" in page
