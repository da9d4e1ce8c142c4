"""Work on a dask cluster of processes on the loopback address, while one of them is killed."""

import datetime
import os
from contextlib import contextmanager

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import georaster_est as gre
from georaster_est.core import progress
from georaster_est.demo.landscape import grid_at
from georaster_est.demo.scenes import write_landsat


@pytest.fixture(scope="module")
def address():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options, scheduler_kwargs={"dashboard": False}) as cluster:
        yield cluster.scheduler_address


@contextmanager
def losing_a_worker(address):
    with Client(address) as client:
        client.wait_for_workers(2, timeout=60)
        victims = list(client.run(os.getpid).values())[:1]

        def watch(_, done, total):
            if victims and 0 < done < total - 4:
                os.kill(victims.pop(), 9)

        with progress.listening(watch):
            yield
    assert not victims


def test_a_composite_is_that_of_threads(tmp_path, address):
    random, grid = np.random.default_rng(0), grid_at(32650, 420_000, 3_010_020, 30, 60, 80)
    for month in range(1, 6):
        bands = {band: random.uniform(0.02, 0.4, (60, 80)) for band in (4, 5)}
        cloudy = random.random((60, 80)) < 0.02
        write_landsat(tmp_path / "ls", datetime.date(2023, month, 4), grid, bands, cloudy)
    stack = gre.open_stack(ls=tmp_path / "ls", set={"composite": "median"})
    with losing_a_worker(address):
        gre.features(stack, features="SR_B4,ndvi", tile_size=16, output=tmp_path / "median.tif")
    with rasterio.open(tmp_path / "median.tif") as file:
        assert_array_equal(file.read(), gre.features(stack, features="SR_B4,ndvi"))


def test_the_errors_of_zones_are_those_of_threads(write_raster, tmp_path, address):
    random = np.random.default_rng(0)
    band = random.random((40, 9000), "f4") + np.linspace(0, 3, 9000, dtype="f4")
    scene = write_raster("a.tif", band, tiled=True)
    rows, cols = random.integers(0, [[40], [9000]], (2, 80))
    points = shapely.points(500_005 + 10 * cols, 3_999_995 - 10 * rows)
    measured = {"v": band[rows, cols] + random.normal(0, 0.3, 80)}
    table = gre.sample(scene, geopandas.GeoDataFrame(measured, geometry=points, crs=32650))
    model = gre.train(table, target="v", model="ridge", cv="kfold:3")
    gre.predict(model, scene, layers="all", output=tmp_path / "map.tif")
    edges = np.linspace(500_003, 589_990, 5)
    boxes = shapely.box(edges[:-1], 3_999_604, edges[1:], 3_999_997)
    zones = geopandas.GeoDataFrame(geometry=boxes, crs=32650)

    expected = gre.summarize(tmp_path / "map.tif", zones=zones).frame
    with losing_a_worker(address):
        found = gre.summarize(tmp_path / "map.tif", zones=zones).frame
    assert (found["mean_se"] > 0).all()
    assert_frame_equal(found, expected, check_exact=True)
