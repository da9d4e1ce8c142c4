"""The default path as whole processes: `auto`, 28 features, a DEM in degrees, and every layer.

It is timed beside the release at ``EARLIER``, which is taken from the repository's history, and
beside rioxarray, dask and scikit-learn.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio

from benchmarks.forest_scene import true_biomass, write_forest
from benchmarks.harness import OURS, Comparison, Cost, process_cost
from benchmarks.mapping import PEERS

EARLIER = "8e44b07"
PEER = "rioxarray + dask + scikit-learn"
ROOT = Path(__file__).parents[1]


class Release:
    """The commands of the code in one folder."""

    def __init__(self, code: Path, inputs: Path, name: str) -> None:
        self.inputs, self.results = inputs, inputs / name
        self.sources = inputs / "scene.tif", inputs / "dem.tif"
        self.popen = {"cwd": code, "env": os.environ | {"PYTHONPATH": str(code)}}

    def run(self, plots: int, repeats: int = 1, **variables: str) -> Cost:
        command = [*OURS, "run", *self.sources, "--plots", self.inputs / f"plots-{plots}.gpkg"]
        command += ["--target", "y", "-o", self.results, "--overwrite"]
        return process_cost(command, repeats, **self.popen | {"env": self.popen["env"] | variables})

    def predict(self, repeats: int = 1) -> Cost:
        command = [*OURS, "predict", self.results / "model.gre", *self.sources]
        command += ["-o", self.inputs / "map.tif", "--overwrite"]
        return process_cost(command, repeats, **self.popen)

    def compiling(self, plots: int) -> float:
        """What the first run takes beyond a later one."""
        self.run(plots)
        with tempfile.TemporaryDirectory() as cache:
            first = self.run(plots, NUMBA_CACHE_DIR=cache)
            return first.seconds - self.run(plots, 2, NUMBA_CACHE_DIR=cache).seconds

    def layer_megabytes(self) -> float:
        return sum(file.stat().st_size for file in self.results.glob("map_*.tif")) / 1e6


def run(work: Path, quick: bool) -> Iterator[Comparison]:
    side, counts = (600, (300,)) if quick else (5490, (300, 5000))
    small, large = work / "forest-600", work / f"forest-{side}"
    write_forest(small, 600, (300,))
    write_forest(large, side, counts)
    old = _checked_out(EARLIER, work)

    firsts = (Release(code, small, code.name).compiling(300) for code in (old, ROOT))
    yield Comparison("Compiling on first use", EARLIER, *firsts, 2)

    earlier, ours = Release(old, large, "earlier"), Release(ROOT, large, "ours")
    reading = [sys.executable, PEERS / "read_only.py", large / "scene.tif", large / "map.tif"]
    floor, truth = process_cost(reading, 2).seconds, true_biomass(large)
    for plots in counts:
        label = f"{side} x {side} x 10 and a DEM, {plots} plots"
        whole, mapped = ours.run(plots, 2).seconds, ours.predict(2).seconds
        yield Comparison(f"`run`, {label}", EARLIER, earlier.run(plots).seconds, whole, 2.5)
        yield Comparison(f"`predict`, {label}", EARLIER, earlier.predict().seconds, mapped, 3)
        yield Comparison(f"`predict`, {label}", "only reading and writing", floor, mapped)
        errors = (_error(each.results, truth) for each in (earlier, ours))
        yield Comparison(f"RMSE of the map, {label}", EARLIER, *errors, 1, "t/ha")
        sizes = earlier.layer_megabytes(), ours.layer_megabytes()
        yield Comparison(f"Interval and applicability, {label}", EARLIER, *sizes, None, "MB")
        for verb, seconds in (("run", whole), ("predict", mapped)):
            peer = [sys.executable, PEERS / "default_with_dask.py", verb, *ours.sources]
            cost = process_cost([*peer, large / f"plots-{plots}.gpkg", large])
            yield Comparison(f"`{verb}`, {label}", PEER, cost.seconds, seconds)
        errors = (_error(folder, truth) for folder in (large, ours.results))
        yield Comparison(f"RMSE of the map, {label}", PEER, *errors, None, "t/ha")


def _checked_out(commit: str, work: Path) -> Path:
    if not (folder := work / commit).exists():
        command = ["git", "archive", commit, "georaster_est"]
        archive = subprocess.run(command, cwd=ROOT, check=True, capture_output=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def _error(folder: Path, truth: np.ndarray) -> float:
    with rasterio.open(folder / "map.tif") as file:
        return float(np.sqrt(np.nanmean((file.read(1) - truth) ** 2, dtype=float)))
