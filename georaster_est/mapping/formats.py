"""Finished drafts as the files that users get."""

import datetime
import hashlib
import importlib.util
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from rasterio.crs import CRS

from georaster_est.core.errors import InputError
from georaster_est.core.grid import Grid
from georaster_est.core.output import VALID_FRACTIONS
from georaster_est.mapping.cog import write_cog
from georaster_est.mapping.draft import storage
from georaster_est.rastermath.feature import FRACTIONS_TAG, Feature
from georaster_est.sources.classes import with_exact_codes
from georaster_est.sources.readers import netcdf_names
from georaster_est.sources.readers.gdal.library import open_dataset
from georaster_est.sources.readers.gdal.raster import RasterFile

GEOTIFF = (".tif", ".tiff")
CUBES = (".nc", ".zarr")
"""Formats that hold all dates in one file."""


def check_format(path: Path) -> None:
    if path.suffix.lower() not in GEOTIFF + CUBES:
        raise InputError(f"{path}: a map is written as .tif, .nc or .zarr. Change the ending.")
    if path.suffix.lower() == ".zarr" and not importlib.util.find_spec("zarr"):
        raise InputError(f"Writing {path} needs zarr: install the 'zarr' extra.")


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # rasterio does not export the classes of the errors that GDAL itself raises.
        if not type(error).__module__.startswith("rasterio"):
            raise
        raise OSError(str(error)) from error


def write_fractions(fractions: Path, draft: Path, path: Path, workers: int) -> None:
    """Store the valid ``fractions`` beside ``path``, and tie them to its ``draft`` by a tag."""
    with fractions.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    record, tagged = path.with_name(path.name + VALID_FRACTIONS), fractions.with_suffix(".tagged")
    # The draft of the fractions stays as it is, so that its digest does.
    shutil.copyfile(fractions, tagged)
    for each in (tagged, draft):
        write_tags(each, {FRACTIONS_TAG: digest})
    write_cog(tagged, record, blended=True, workers=workers)


def write_tags(draft: Path, tags: Mapping[str, str]) -> None:
    with _writing(), open_dataset(draft, "r+") as dataset:
        dataset.update_tags(**tags)


def write_sidecar(path: Path, bands: Sequence[Feature], crs: CRS | None) -> None:
    """What GeoTIFF has no place for: a legend, or a CRS such as Equal Earth or a rotated pole.

    GDAL, QGIS and ArcGIS look for them in this file.
    """
    root = ElementTree.Element("PAMDataset")
    with open_dataset(path) as dataset:
        if crs and not dataset.crs:
            ElementTree.SubElement(root, "SRS").text = crs.to_wkt(version="WKT2_2019")
    for number, band in enumerate([] if storage(bands)[0].startswith("float") else bands, 1):
        element = ElementTree.SubElement(root, "PAMRasterBand", band=str(number))
        legend = ElementTree.SubElement(element, "CategoryNames")
        names = {category.code: category.name for category in band.categories}
        for code in range(max(names) + 1):
            ElementTree.SubElement(legend, "Category").text = names.get(code, "")
    if len(root):
        ElementTree.ElementTree(root).write(f"{path}.aux.xml", "utf-8", xml_declaration=False)


def write_cube(
    drafts: Mapping[datetime.date | None, Path],
    path: Path,
    bands: Sequence[Feature],
    grid: Grid,
    fractions: Mapping[datetime.date | None, Path],
    tags: Mapping[str, str],
) -> None:
    """NetCDF or Zarr with a variable for each band, and a time axis if there are dates."""
    import dask

    from georaster_est.mapping.lazy import as_dataset

    files = {
        date: with_exact_codes(path.name, RasterFile(draft, keep_open=False), search=True)
        for date, draft in drafts.items()
    }
    cube = as_dataset(files, bands, grid)
    if fractions:
        files = {date: RasterFile(draft, keep_open=False) for date, draft in fractions.items()}
        (record,) = as_dataset(files, [Feature(FRACTIONS_TAG)], grid).data_vars.values()
        cube = cube.assign_coords({FRACTIONS_TAG: record.variable})
    dtype, nodata = storage(bands)
    for variable in cube.data_vars.values():
        variable.attrs.update(tags)
        variable.encoding |= {"dtype": dtype, "_FillValue": nodata}
        if "flag_values" in variable.attrs and path.suffix.lower() == ".nc":
            variable.attrs["flag_values"] = np.array(variable.attrs["flag_values"], dtype)
        if path.suffix.lower() == ".nc":
            variable.encoding |= {
                "zlib": True,
                "complevel": 1,
                "chunksizes": variable.data.chunksize,
            }
    cube.attrs["Conventions"] = "CF-1.8"
    for axis in {"x", "y"}.intersection(cube.coords):
        cube[axis].encoding["_FillValue"] = None
    # The drafts are on this machine, which a cluster's workers may not see.
    with dask.config.set(scheduler="synchronous"):
        try:
            if path.suffix.lower() != ".nc":
                cube.to_zarr(path, consolidated=False)
            elif netcdf_names.ASCII_ONLY and not str(path.absolute()).isascii():
                path.write_bytes(cube.to_netcdf(engine="netcdf4"))
            else:
                cube.to_netcdf(path, engine="netcdf4")
        except RuntimeError as error:
            raise OSError(str(error)) from error
