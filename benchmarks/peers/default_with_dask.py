"""The default job in rioxarray, dask and scikit-learn: run|predict SCENE DEM PLOTS FOLDER.

The same 28 features, and a forest with scikit-learn's defaults. `run` samples, scores by five
folds, fits and maps. Unlike ours, it makes no intervals, applicability, overviews or report.
"""

import pickle
import sys
import threading
from pathlib import Path

import dask.array as da
import numpy as np
import rioxarray
from rasterio.enums import Resampling
from sklearn.ensemble import RandomForestRegressor

verb, scene_path, dem_path, plots_path, folder = sys.argv[1:]
stored = Path(folder) / "forest.pickle"
scene = rioxarray.open_rasterio(scene_path, chunks={"band": -1, "y": 512, "x": 512}, lock=False)
dem = rioxarray.open_rasterio(dem_path).rio.reproject_match(scene, resampling=Resampling.bilinear)
cell = scene.rio.resolution()[0]


def with_indices(block):
    bands = block * np.float32(1e-4)
    blue, green, red, nir = bands[[0, 1, 2, 6]]
    lead, total = nir - red, nir + red
    indices = [
        nir / red,
        lead / total,
        1.5 * lead / (total + 0.5),
        (2 * nir + 1 - np.sqrt((2 * nir + 1) ** 2 - 8 * lead)) / 2,
        2.5 * lead / (nir + 6 * red - 7.5 * blue + 1),
        lead / (total + 0.16),
        lead / np.sqrt(total),
        lead,
        60 * (nir - green) - 100 * (red - green),
    ]
    return np.concatenate([bands, indices])


def terrain(block):
    height = block[0]
    around = np.array([np.roll(height, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)])
    south, east = np.gradient(height, np.float32(cell))
    steep = np.hypot(south, east) + 1e-9
    measures = [
        height,
        np.degrees(np.arctan(steep)),
        south / steep,
        -east / steep,
        (4 * height - around[1::2].sum(axis=0)) / cell**2,
        height - (around.sum(axis=0) - height) / 8,
        np.sqrt(np.sum((around - height) ** 2, axis=0)),
        np.ptp(around, axis=0),
        (0.707 + 0.5 * (east + south)) / np.sqrt(1 + steep**2),
    ]
    return np.array(measures, np.float32)


_, rows, cols = scene.data.chunks
spectral = scene.data.map_blocks(with_indices, chunks=((19,), rows, cols), dtype=np.float32)
heights = da.from_array(dem.to_numpy(), chunks=((1,), rows, cols))
padded = da.overlap.overlap(heights, {1: 1, 2: 1}, "nearest")
relief = padded.map_blocks(
    lambda block: terrain(block)[:, 1:-1, 1:-1], chunks=((9,), rows, cols), dtype=np.float32
)
features = da.concatenate([spectral, relief]).rechunk({0: -1})

if verb == "run":
    import geopandas
    from sklearn.metrics import r2_score
    from sklearn.model_selection import cross_val_predict

    plots = geopandas.read_file(plots_path)
    col, row = ~scene.rio.transform() * (plots.geometry.x.to_numpy(), plots.geometry.y.to_numpy())
    x = features.vindex[:, row.astype(int), col.astype(int)].compute()
    model = RandomForestRegressor(random_state=0, n_jobs=-1)
    print("R2", r2_score(plots["y"], cross_val_predict(model, x, plots["y"], cv=5)))
    # Dask has a block on each core already.
    stored.write_bytes(pickle.dumps(model.fit(x, plots["y"]).set_params(n_jobs=1)))
model = pickle.loads(stored.read_bytes())


def predict(block):
    pixels = np.ascontiguousarray(block.reshape(len(block), -1).T)
    return model.predict(pixels).astype(np.float32).reshape(block.shape[1:])


result = scene.isel(band=0, drop=True).copy(
    data=features.map_blocks(predict, drop_axis=0, dtype=np.float32)
)
result.attrs = {}
output = Path(folder) / "map.tif"
result.rio.to_raster(output, tiled=True, compress="deflate", zlevel=1, lock=threading.Lock())
