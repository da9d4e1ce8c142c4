import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import georaster_est as gre
from georaster_est.sources.readers import netcdf_names


@pytest.mark.parametrize(("width", "remarks"), [(4, 1), (4, 5000), (40_000, 5000)])
@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_chinese_name_opens_as_on_windows(tmp_path, monkeypatch, kind, width, remarks):
    monkeypatch.setattr(netcdf_names, "ASCII_ONLY", True)
    values = np.arange(3 * width, dtype="f4").reshape(3, width)
    places = {"lat": [32.0, 31, 30], "lon": 100 + np.arange(width) / 1024}
    data = xr.Dataset({"v": (("lat", "lon"), values)}, places, {"history": "x" * remarks})
    data.to_netcdf(tmp_path / "a.nc", format=kind, engine="netcdf4")
    path = (tmp_path / "a.nc").rename(tmp_path / "林分.nc")
    stack = gre.open_stack(a=path)
    assert_array_equal(gre.features(stack).squeeze(), values)
    # Windows would refuse this if the file were still mapped.
    path.unlink()
