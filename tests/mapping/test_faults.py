"""Whatever goes wrong, existing files stay intact and nothing unfinished looks finished."""

import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import rasterio.shutil
from numpy.testing import assert_array_equal

import georaster_est as gre
from georaster_est.core import output, progress

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
OPTIONS = {"resolution": "native", "tile_size": 30, "overwrite": True}

# The real command line, which sends itself a signal after five of its twelve tiles.
SIGNALLED = """
import os, signal, sys
from georaster_est.core import progress
from georaster_est.cli.main import main
from georaster_est.mapping import journal
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit it ignored
journal._CHECKPOINT_SECONDS, number = 0, int(sys.argv.pop(1))
with progress.listening(lambda _, done, total: done == 5 and os.kill(os.getpid(), number)):
    main()
"""


def read(path):
    with rasterio.open(path) as file:
        return file.read(1)


@pytest.fixture
def job(scene, tmp_path):
    """A saved model, an earlier map in the output's place, and the command's arguments."""
    scene.model = scene.train("a.*").save(tmp_path / "model.gre")
    scene.output = tmp_path / "out" / "m.tif"
    scene.output.parent.mkdir()
    scene.output.write_bytes(b"earlier")
    scene.arguments = [
        "predict",
        scene.model,
        scene.sources["a"],
        "-o",
        scene.output,
        "--overwrite",
    ]
    scene.arguments += ["--resolution", "native", "--tile-size", "30", "--workers", "1"]
    return scene


def assert_untouched(job):
    assert job.output.read_bytes() == b"earlier"
    assert [path.name for path in job.output.parent.iterdir()] == ["m.tif"]


def interrupt(job):
    def stop(_, done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.listening(stop):
        gre.predict(job.model, job.sources["a"], output=job.output, workers=1, **OPTIONS)


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 130), ("SIGKILL", -9)])
def test_a_stopped_map_resumes_from_its_finished_tiles(job, cli, name, status):
    command = [sys.executable, "-c", SIGNALLED, str(int(getattr(signal, name))), *job.arguments]
    stopped = subprocess.run(command, capture_output=True, text=True)
    assert stopped.returncode == status
    assert "Traceback" not in stopped.stderr
    assert job.output.read_bytes() == b"earlier"
    assert cli(*job.arguments, "--json")["resumed_tiles"] == 5
    assert_array_equal(read(job.output), gre.predict(job.model, job.stack, resolution="native"))
    assert not list(job.output.parent.glob(".*"))


@pytest.mark.parametrize("change", ["nothing", "model", "raster", "option", "setting"])
def test_tiles_are_reused_only_if_nothing_changed(job, write_raster, change):
    interrupt(job)
    if change == "model":
        job.train("a.*", seed=1).save(job.model, overwrite=True)
    if change == "raster":
        write_raster("a.tif", job.bands[:, ::-1], names=["p", "q"])
    options = OPTIONS | {"option": {"resolution": 20}, "setting": {"set": ["scale=1.5"]}}.get(
        change, {}
    )
    written = gre.predict(job.model, job.sources["a"], output=job.output, **options)
    assert written.resumed_tiles == (5 if change == "nothing" else 0)
    assert_array_equal(read(job.output), gre.predict(job.model, job.sources["a"], **options))


@posix_only
@pytest.mark.parametrize("limit", [1000, 100_000])
def test_a_full_disk_loses_nothing(job, limit):
    def fill_up():
        import resource

        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    gre.predict(job.model, job.stack).compute()  # so that the child has no kernels to store
    command = [sys.executable, "-m", "georaster_est", *job.arguments]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=fill_up)
    assert done.returncode == 2, done.stderr
    assert f"Cannot write {job.output}" in done.stderr
    assert_untouched(job)


def test_a_map_whose_disk_fills_as_it_is_packed_is_not_published(job, monkeypatch):
    def no_room(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("georaster_est.mapping.cog._packed", no_room)
    with pytest.raises(gre.OutputError, match="Cannot write"):
        gre.predict(job.model, job.stack, output=job.output, overwrite=True)
    assert_untouched(job)


def test_a_truncated_tile_is_named_and_leaves_nothing(job, write_raster, cli):
    tiled = {
        "tiled": True,
        "blockxsize": 16,
        "blockysize": 16,
        "compress": "deflate",
        "driver": "COG",
    }
    path = write_raster("a.tif", job.bands, names=["p", "q"], **tiled, blocksize=32)
    path.write_bytes(path.read_bytes()[:-9000])
    assert f"Cannot read {path}" in cli(*job.arguments, status=2).stderr
    assert_untouched(job)


def test_a_second_run_at_the_same_output_is_turned_away(job, cli):
    with output.workspace(job.output):
        assert "Another run is writing" in cli(*job.arguments, status=2).stderr
    assert_untouched(job)


def test_nothing_is_replaced_without_overwrite_and_never_an_input(job, write_raster, tmp_path):
    with pytest.raises(gre.InputError, match="already exists"):
        gre.predict(job.model, job.stack, output=job.output)
    assert_untouched(job)
    tile = write_raster("tiles/one.tif", job.bands, names=["p", "q"])
    before = tile.read_bytes()
    with pytest.raises(gre.InputError, match="an input as well as the output"):
        gre.predict(job.model, str(tmp_path / "tiles/*.tif"), output=tile, overwrite=True)
    assert tile.read_bytes() == before


def test_a_replaced_map_loses_the_old_ones_statistics(job):
    stale = job.output.with_name("m.tif.aux.xml")
    stale.write_text("<PAMDataset/>")
    gre.predict(job.model, job.stack, output=job.output, overwrite=True)
    assert not stale.exists()


def test_a_map_with_no_value_at_all_is_an_error(job, write_raster):
    empty = write_raster("empty.tif", np.full_like(job.bands, np.nan), names=["p", "q"])
    with pytest.raises(gre.InputError, match="would be empty"):
        gre.predict(job.model, empty, output=job.output, overwrite=True)
    assert_untouched(job)


def test_a_users_style_is_replaced_only_with_overwrite(scene, tmp_path):
    model, style = scene.train("a.*"), tmp_path / "plots.qml"
    style.write_text("<!DOCTYPE qgis>")
    gre.predict(model, scene.stack, output=tmp_path / "plots.tif")
    assert style.read_text() == "<!DOCTYPE qgis>"
    gre.predict(model, scene.stack, output=tmp_path / "plots.tif", overwrite=True)
    assert "rasterrenderer" in style.read_text()


def test_a_tilde_makes_no_folder_and_hides_no_input(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(gre.InputError, match="folder called ~"):
        gre.features(scene.stack, output="~/stack.tif")
    assert not (tmp_path / "~").exists()
    with pytest.raises(gre.InputError, match="is an input"):
        gre.sample(scene.stack, "~/plots.gpkg", output="plots.gpkg", overwrite=True)


def test_kernels_run_where_no_folder_can_be_written(tmp_path):
    # A file in a folder's place stops even an administrator.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "installed.py").write_text(
        "from georaster_est.core.jit import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
    )
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), "__pycache__")
    command = [sys.executable, "-c", "import installed; print(installed.twice(21))"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | folders, capture_output=True)
    assert done.stdout.strip() == b"42", done.stderr
