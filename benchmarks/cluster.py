"""A composite and the errors of zones on a local dask cluster, one of whose workers is killed."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from distributed import Client, LocalCluster

import georaster_est as gre
from benchmarks.composites import DATES, write_scenes
from benchmarks.harness import Comparison
from benchmarks.zones import maps, stands
from georaster_est.core import progress


def run(work: Path, quick: bool) -> Iterator[Comparison]:
    side, count = (1536, 500) if quick else (2048, 20_000)
    scenes, zones = write_scenes(work, side), stands(work, 2 * side, count)
    mapped, output = maps(work, 2 * side, 300)[0], work / "median.tif"

    def median() -> np.ndarray:
        options = {"features": "SR_B2,SR_B3,SR_B4,SR_B5", "set": {"composite": "median"}}
        gre.features({"ls": scenes}, **options, output=output, overwrite=True)
        with rasterio.open(output) as file:
            return file.read()

    def errors() -> np.ndarray:
        return gre.summarize(mapped, zones=zones).frame.select_dtypes("number").to_numpy(float)

    jobs = {
        f"Median of {DATES} scenes, {side} x {side}": median,
        f"Errors of {count:,} zones on {2 * side} x {2 * side}": errors,
    }
    for label, job in jobs.items():
        expected = job()
        on_threads = _timed(job, expected)
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with (
            LocalCluster(n_workers=2, **options, scheduler_kwargs={"dashboard": False}) as cluster,
            Client(cluster) as client,
        ):
            # The workers first import the package.
            job()
            whole = _timed(job, expected)
            with _killing_a_worker(client):
                wounded = _timed(job, expected)
        yield Comparison(f"{label}, on two processes", "threads", on_threads, whole)
        yield Comparison("The same with one killed", "threads", on_threads, wounded)


def _timed(job: Callable[[], np.ndarray], expected: np.ndarray) -> float:
    start = time.perf_counter()
    found = job()
    seconds = time.perf_counter() - start
    np.testing.assert_array_equal(found, expected)
    return seconds


@contextmanager
def _killing_a_worker(client: Client) -> Iterator[None]:
    """Kill one halfway through the block's first parallel work."""
    victims = list(client.run(os.getpid).values())[:1]

    def watch(_: str, done: int, total: int) -> None:
        if victims and total / 2 <= done < total:
            os.kill(victims.pop(), signal.SIGKILL)

    with progress.listening(watch):
        yield
    assert not victims, "The work ended too soon."
