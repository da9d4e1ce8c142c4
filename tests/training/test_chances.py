"""The predictive distribution: its chances, deviations and intervals."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.stats import lognorm, norm
from sklearn.linear_model import LinearRegression

import georaster_est as gre
from benchmarks import chances, worlds
from georaster_est.core.errors import InputError
from georaster_est.model.distribution import CHANCES
from georaster_est.model.evidence import Evidence
from georaster_est.model.spread import quantiles

CRS = "EPSG:32650"


def evidence(model):
    return Evidence.of(model, model.targets[0])


def test_normal_errors_give_normal_chances(plots, fit):
    found = evidence(fit(plots(3000, noise=2), model=LinearRegression()))
    values = np.array([44.0, 48, 50, 53, np.nan])
    np.testing.assert_allclose(found.chance_above(50, values), norm.sf(50, values, 2), atol=0.03)
    np.testing.assert_allclose(found.deviation(values[:-1]), 2, rtol=0.07)
    each = found.chance_above(values[:-1] + 2, values[:-1])
    np.testing.assert_allclose(each, norm.sf(1), atol=0.02)
    above = found.held_out.observed > 65
    assert found.held_out_chance_above(65).mean() == pytest.approx(above.mean(), rel=0.1)


@pytest.mark.parametrize("transform", ["none", "log"])
def test_skewed_errors_give_lopsided_intervals_that_grow_with_the_value(plots, fit, transform):
    frame = plots(3000)
    mean = np.exp(4 + 0.4 * frame.a)
    noise = lognorm(0.4, scale=np.exp(-0.08))
    frame = pd.DataFrame({"a": mean, "agb": mean * noise.rvs(3000, random_state=1)})
    scale = np.log if transform == "log" else np.asarray
    model = fit(frame.assign(a=scale(mean)), model=LinearRegression(), transform=transform)
    means = np.array([35.0, 55, 90])
    found = model.with_thresholds({"agb": 100}).predict_frame(pd.DataFrame({"a": scale(means)}))
    expected = np.outer(means, noise.interval(0.9))
    np.testing.assert_allclose(found[["lower", "upper"]], expected, rtol=0.12)
    np.testing.assert_allclose(found.exceedance, noise.sf(100 / means), atol=0.04)
    np.testing.assert_allclose(evidence(model).deviation(means), means * noise.std(), rtol=0.12)


def test_a_percentage_is_least_sure_in_the_middle_and_never_passes_its_bounds(fit):
    random = np.random.default_rng(0)
    share = random.uniform(size=1500)
    frame = pd.DataFrame({"a": share, "cover (%)": 5 * random.binomial(20, share)})
    found = evidence(fit(frame, target="cover", model=LinearRegression()))
    low, middle, high = found.deviation([4, 50, 96])
    assert middle == pytest.approx(100 * np.sqrt(0.25 / 20), rel=0.12)
    assert max(low, high) < 0.7 * middle
    assert found.chance_above([100, -1], [99, 1]).tolist() == [0, 1]
    assert found.unit == "%"


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=40))
def test_quantiles_rise_and_pass_through_the_values(values):
    values = np.array(values)
    found = quantiles(values, np.ones(len(values)), CHANCES)
    assert (np.diff(found) >= 0).all()
    assert found[0] <= values.min() <= values.max() <= found[-1]
    assert found[len(found) // 2] == pytest.approx(np.median(values), abs=1e-6)


@pytest.mark.parametrize("options", [{"model": "kriging"}, {"krige_residuals": True}])
@pytest.mark.parametrize("cv", ["kfold", "blocks"])
def test_kriging_is_less_sure_far_from_its_samples(plots, fit, options, cv):
    x, y = np.random.default_rng(3).uniform(0, 1000, (2, 120))
    frame = plots(120, noise=0.5).assign(x=x + 500_000, y=y + 4_000_000)
    frame["agb"] = 50 + frame.a + 8 * np.sin(x / 150) * np.cos(y / 200) + frame.c / 2
    model = fit(frame, features="a", crs=CRS, cv=cv, threshold=55, **options)
    near = frame.iloc[:30]
    rows = pd.concat([near, near.assign(x=near.x + 1800)], ignore_index=True)
    found, xy = model.predict_frame(rows), rows[["x", "y"]].to_numpy().T
    widths = (found.upper - found.lower).to_numpy().reshape(2, -1).mean(axis=1)
    assert widths[1] > 1.8 * widths[0]
    again = evidence(model).chance_above(55, found.estimate, found.dissimilarity, xy)
    np.testing.assert_allclose(again, found.exceedance, atol=1e-4)


def test_intervals_hold_the_plots_of_a_dense_survey_too(fit):
    random = np.random.default_rng(0)
    row, col = np.divmod(random.permutation(1600)[:500], 40)
    field, a = gaussian_filter(random.normal(size=(40, 40)), 1.5)[row, col], random.normal(size=500)
    agb = 50 + 3 * np.tanh(2 * a) + 30 * field + random.normal(0, 0.5, 500)
    frame = pd.DataFrame({"a": a, "x": 500_000 + 30.0 * col, "y": 4e6 + 30.0 * row, "agb": agb})
    small = {"n_estimators": 10, "kernel_rows": 50}
    model = fit(frame, features="a", crs=CRS, model="auto", param=small, cv="blocks:3")
    found = model.predict_frame(frame)
    assert model.targets[0].distribution.remoteness.explained > 0.9
    assert frame.agb.between(found.lower, found.upper).mean() >= 0.89


@pytest.mark.parametrize("design", chances.DESIGNS)
def test_simulated_intervals_hold_in_every_fifth_and_r2_is_in_its_own(design):
    found = chances.averaged(worlds.rolling, design, 100, 12, "ridge")
    assert found.filter(like="fifth").between(0.85, 0.97).all()
    assert found["R2 held"] >= 0.9
    assert found["skilful"] >= 0.8


@pytest.mark.parametrize("transform", ["none", "log"])
def test_the_simulated_polluted_area_is_unbiased(transform):
    found = chances.averaged(worlds.soil, "random", 300, 10, "kriging", transform=transform)
    assert found["chance"] == pytest.approx(1, abs=0.1)


def test_interpolate_and_predict_write_the_chance_of_passing_a_threshold(tmp_path):
    x, y = np.random.default_rng(0).uniform(0, 1000, (2, 60))
    frame = pd.DataFrame({"x": x + 500_000, "y": y + 4_000_000, "Zn (mg/kg)": 100 + x / 5 + y % 9})
    frame["Pb"] = frame["Zn (mg/kg)"] / 4
    options = {"crs": CRS, "resolution": 50, "workers": 1, "target": "Zn,Pb"}
    made = gre.interpolate(frame, threshold="zn=200", output=tmp_path / "m.tif", **options)
    assert [target.unit for target in made.model.targets] == ["mg/kg", ""]
    with rasterio.open(tmp_path / "m_exceedance.tif") as file:
        assert file.descriptions == ("Zn (mg/kg).exceedance",)
        west, east = (
            chance for (chance,) in file.sample([(5e5 + 250, 4000500), (500750, 4000500)])
        )
    assert west < 0.05 < 0.95 < east
    rows = gre.predict(made.model, frame, crs=CRS, threshold={"Pb": 50}).frame
    assert ((rows["Pb.exceedance"] > 0.5) == (frame.Pb > 50)).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": "high"}, "give a number"),
        ({"threshold": "nan"}, "give a number"),
        ({"threshold": "1,5"}, "two values"),
        ({"threshold": "zinc=5"}, "no such target"),
        ({"threshold": 5, "target": "agb,c"}, "could be for any of"),
        ({"threshold": 5, "target": "kind", "model": "ridge"}, "holds classes"),
    ],
)
def test_a_doubtful_threshold_is_refused(plots, fit, options, message):
    with pytest.raises(InputError, match=message):
        fit(plots().assign(kind=["p", "q"] * 30), features="a,b", **options)


def test_a_model_without_a_distribution_gets_one_from_its_held_out_rows(plots, fit):
    model = fit(plots(400))
    old = model.targets[0].model_copy(update={"distribution": None})
    found = Evidence.of(model, old)
    assert found.chance_above(52, 50) == pytest.approx(norm.sf(1), abs=0.04)


@pytest.mark.parametrize("limit", [0, 1, 10])
def test_a_target_with_many_zeros_passes_a_limit_as_often_as_it_is_said_to(plots, fit, limit):
    frame, fresh = (
        each.assign(agb=(each.agb - 54).clip(0)) for each in (plots(3000), plots(9000, 1))
    )
    found = fit(frame, features="a", threshold=limit).predict_frame(fresh).exceedance
    assert found.mean() == pytest.approx((fresh.agb > limit).mean(), rel=0.15)
