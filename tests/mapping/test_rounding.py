import numpy as np
import pandas as pd
import pytest
import rasterio

import georaster_est as gre


@pytest.mark.parametrize(("offset", "bounds"), [(0, "0,0.93"), (295, None)])
def test_files_hold_the_exact_estimate_and_nearly_the_rest(write_raster, tmp_path, offset, bounds):
    random = np.random.default_rng(0)
    bands = random.uniform(0, 1.3, (2, 200, 200)).astype("f4")
    bands[:, :9] = np.nan
    scene = write_raster("s.tif", bands, names=["p", "q"])
    rows = pd.DataFrame(random.random((80, 2)), columns=["s.p", "s.q"])
    rows["y"] = offset + np.clip(rows["s.p"] + random.normal(0, 0.1, 80), 0, 0.93)
    model = gre.train(rows, target="y", features="s.*", model="ridge", bounds=bounds)
    exact = gre.predict(model, scene, layers="all").to_numpy()
    files = gre.predict(model, scene, layers="all", output=tmp_path / "m.tif").files
    estimate, lower, upper, index, inside = stored = np.vstack([read(each) for each in files])

    np.testing.assert_array_equal(stored[[0, 4]], exact[[0, 4]])
    np.testing.assert_allclose(stored, exact, rtol=1 / 256)
    moved, reach = np.abs(stored - exact)[1:3, 9:], np.abs(exact[1:3] - estimate)[:, 9:]
    assert (moved <= reach / 128).all()
    np.testing.assert_array_equal(index[9:] <= np.float32(model.targets[0].threshold), inside[9:])
    assert 0 < inside[9:].mean() < 1
    assert not bounds or (np.nanmin(lower), np.nanmax(upper)) == (0, np.float32(0.93))
    assert files[1].stat().st_size < 1.5 * files[0].stat().st_size


def read(path):
    with rasterio.open(path) as file:
        return file.read()
