"""Every verb from a running Python, the command line and QGIS, on a small and a large input."""

import datetime
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import rasterio
import shapely
from PIL import Image

import georaster_est as gre
from benchmarks.harness import OURS, Comparison, process_cost, seconds
from benchmarks.scenes import scene_grid, write_scene, write_scene_plots
from benchmarks.zones import stands
from georaster_est.core.grid import Grid
from georaster_est.demo.landscape import grid_at, smooth_field, write_plots, write_raster
from georaster_est.demo.scenes import write_landsat
from georaster_est.workflow import VERBS
from georaster_est.workflow.options import parameters
from qgis_plugin.build import build
from tests.qgis.harness import Profile, Qgis

_DIALOGS = {"demo": "example"}


class Job(NamedTuple):
    verb: str
    options: dict[str, Any]
    variant: str = ""
    in_qgis: dict[str, Any] | None = None
    """The dialog's fields that differ from the options."""


def run(work: Path, quick: bool) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        profile = Profile(folder).install(build(Path(folder)))
        with Qgis(profile) as qgis:
            for side, plots in [(300, 40)] if quick else [(300, 40), (3000, 400)]:
                size, first = f"{side} pixels, {plots} plots", side == 300
                for verb, options, variant, fields in _jobs(work, side, plots, demo=first):
                    # A verb's first call imports its libraries.
                    warm = seconds(partial(getattr(gre, verb), **options), 2 if first else 1)
                    command = process_cost(_command(verb, options)).seconds
                    given = {name.upper(): value for name, value in options.items()}
                    through = qgis.run(_DIALOGS.get(verb, verb), **given | (fields or {}))
                    label = f"`{verb}` {variant}".strip() + f", {size} (Python {warm:.2f} s), QGIS"
                    yield Comparison(label, "the command line", command, through["seconds"])
                reading = seconds(partial(_read, work / f"verbs-{side}" / "zinc.tif"))
                summary = seconds(partial(gre.summarize, work / f"verbs-{side}" / "zinc.tif"))
                yield Comparison(f"`summarize`, {size}", "only reading the map", reading, summary)


def _read(path: Path) -> None:
    with rasterio.open(path) as file:
        file.read()


def _command(verb: str, options: dict[str, Any]) -> list[object]:
    command: list[object] = [*OURS, verb]
    for each in parameters(getattr(gre, verb)):
        flag = [] if each.positional and each.name != "plots" else [each.flag]
        if (value := options.get(each.name)) is True:
            command += flag
        elif value is not None:
            command += [*flag, *(value if isinstance(value, list) else [value])]
    return command


def _jobs(work: Path, side: int, count: int, *, demo: bool) -> Iterator[Job]:
    """In order, each on what the earlier ones made. The DEM is in degrees, so it is reprojected."""
    out = work / f"verbs-{side}"
    _write_inputs(out, side, count)
    scene = write_scene(work, side, "uint16", tiled=False, bands=6)
    plots, others = (str(write_scene_plots(scene, each)) for each in (count, count + 1))
    zones, sources = str(stands(out, side, 5 * count)), [str(scene), str(out / "dem.tif")]
    table, model, mapped = (str(out / name) for name in ("table.csv", "model.gre", "zinc.tif"))
    done = set()

    def job(verb: str, output: str, variant: str = "", **options: Any) -> Job:
        done.add(verb)
        return Job(verb, options | {"output": str(out / output), "overwrite": True}, variant)

    yield Job("info", {"sources": sources})
    yield job("features", "stack.tif", sources=sources)
    landsat = f"ls={out / 'landsat'}"
    median = job("features", "median.tif", "of 6 scenes", sources=[landsat], set="composite=median")
    yield median._replace(in_qgis={"SOURCES": None, "SOURCE_TEXT": landsat})
    yield job("plan", "plan.gpkg", sources=sources, count=count)
    yield job("sample", table, sources=sources, plots=plots)
    yield job("explore", "explored", table=table, target="y")
    yield job("train", model, table=table, target="y")
    yield job("compare", "ranking.csv", table=table, target="y")
    yield job("predict", mapped, model=model, sources=sources)
    yield job("run", "run", sources=sources, plots=plots, target="y")
    yield job("run", "zoned", "with zones", sources=sources, plots=plots, target="y", zones=zones)
    yield job("summarize", "summary.csv", map=mapped)
    yield job("summarize", "stands.csv", "with zones", map=mapped, zones=zones)
    yield job("assess", "scores.csv", map=mapped, plots=others, target="y")
    yield job("change", "change.tif", before=mapped, after=_later(Path(mapped)))
    yield job("grade", "grades.tif", sources=[mapped], standard="dutch")
    yield job("anomalies", "anomalies.tif", map=mapped)
    yield job("interpolate", "kriged.tif", table=plots, target="y")
    trees, equations = str(out / "trees.csv"), str(out / "equations.csv")
    yield job("biomass", "biomass.csv", trees=trees, equations=equations, plots=plots, radius=15)
    yield job("cover", "cover.csv", images=str(out / "photos"))
    yield job("trial", "trial.gpkg", outline=str(out / "field.gpkg"), rows=count // 10, columns=20)
    yield job("stations", "days.csv", files=str(out / "stations.csv"), day_ends="00:00")
    yield job("storage", "storage.tif", sources=[str(out / "moisture.tif")])
    if demo:
        yield job("demo", "demo", "(which QGIS does not map)")
    assert done | {"info", "demo"} == {*VERBS}, "a verb is not timed"


def _later(mapped: Path) -> str:
    """The map with new noise, and a tenth of it cleared."""
    with rasterio.open(mapped) as file:
        values, random = file.read(1), np.random.default_rng(2)
        grid = Grid(file.crs, file.transform, *file.shape)
    values += 3 * random.standard_normal(values.shape, np.float32)
    values[: len(values) // 10] /= 4
    path = mapped.with_stem("later")
    return str(write_raster(path, values, grid, ["y"], tiled=True, compress="deflate"))


def _write_inputs(out: Path, side: int, count: int) -> None:
    (out / "photos").mkdir(parents=True, exist_ok=True)
    random, grid = np.random.default_rng(1), scene_grid(side)
    heights = 600 + 150 * smooth_field(random, (side // 2, side // 2), 60)
    degrees = grid_at(4326, 116.99, 36.155, 1 / 3600, *heights.shape)
    write_raster(out / "dem.tif", heights.astype("float32"), degrees)
    land = smooth_field(random, (side, side), 20)
    photo = np.where(land[..., None] > 0, (60, 130, 50), (130, 105, 85))
    photo = photo + random.normal(0, 8, photo.shape)
    Image.fromarray(photo.astype("uint8")).save(out / "photos" / "P001.jpg")
    depths = {f"moisture_{depth}cm": 0.25 + land / (20 + depth) for depth in (10, 30, 60)}
    write_raster(out / "moisture.tif", np.float32([*depths.values()]), grid, [*depths], tiled=True)
    # Scenes of 30 m over the same ground.
    coarse = land[::3, ::3]
    for number in range(6):
        noise = random.normal(1, 0.03, (4, *coarse.shape)) * np.exp(0.3 * coarse)
        bands = dict(enumerate(noise * np.reshape([0.04, 0.07, 0.06, 0.3], (4, 1, 1)), 2))
        date = datetime.date(2024, 5, 1) + datetime.timedelta(16 * number)
        clouds = smooth_field(random, coarse.shape, 50) > 0.5
        write_landsat(out / "landsat", date, grid.coarsen(3, 3), bands, clouds)

    owners = np.repeat([f"P{number:03}" for number in range(1, count + 1)], 50)
    trees = {"plot": owners, "species": "oak", "dbh": random.uniform(5, 60, len(owners))}
    pd.DataFrame(trees).to_csv(out / "trees.csv", index=False)
    (out / "equations.csv").write_text("species,equation\noak,0.1*D^2.4\n")
    write_plots(out / "field.gpkg", [shapely.box(500_000, 3_999_800, 500_100, 4e6)], grid, {})
    hours = pd.date_range("2024-01-01", "2024-12-31", freq="h")
    readings = pd.DataFrame({"station": [f"S{number}" for number in range(count // 20)]})
    readings = readings.merge(pd.DataFrame({"time": hours}), "cross")
    readings["moisture_10cm"] = random.uniform(0.1, 0.4, len(readings)).round(3)
    readings.to_csv(out / "stations.csv", index=False)
