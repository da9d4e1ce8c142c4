"""The ``storage`` verb."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Unpack

from georaster_est.core.errors import InputError
from georaster_est.core.output import PathLike, as_list
from georaster_est.core.progress import note
from georaster_est.workflow import input_types as types
from georaster_est.workflow import shared_options as opt
from georaster_est.workflow.features import map_features
from georaster_est.workflow.inputs import as_numbers, is_rows, open_stack
from georaster_est.workflow.options import Option, verb
from georaster_est.workflow.stations import open_profiles

if TYPE_CHECKING:
    from xarray import DataArray

    from georaster_est.mapping.writing import Written
    from georaster_est.tables.table import Table


@verb
def storage(
    sources: Annotated[
        types.Sources,
        Option(
            "Moisture at several depths: a map's bands, or station files.", "sources", repeated=True
        ),
    ],
    *,
    depths: Annotated[
        types.Names | Sequence[float] | Mapping[str, str | float] | None,
        Option(
            "Each column's or band's depth in centimetres, as top=10,deep=20-40. By default they "
            "are read from names such as moisture_10cm."
        ),
    ] = None,
    bottom: Annotated[
        float | None,
        Option("The profile's depth in centimetres. The default is the deepest given."),
    ] = None,
    bulk_density: Annotated[
        str | float | Sequence[float] | None,
        Option("For moisture by mass: g/cm3, one value or one for each depth.", expert=True),
    ] = None,
    set: opt.Settings = None,
    mask: opt.Mask = None,
    dates: opt.Dates = None,
    workers: opt.Workers = None,
    output: Annotated[
        PathLike | None, Option("The map (.tif, .nc or .zarr), or for a table, a table.", "output")
    ] = None,
    overwrite: opt.Overwrite = False,
    **reading: Unpack[opt.JoinOptions],
) -> "DataArray | Written | Table":
    """Add up soil moisture at several depths to the water that the profile holds, in millimetres.

    Returns
    -------
    Written, DataArray or Table
        A map of ``storage_mm``, lazy without ``output``. For a table, its days with that column.
    """
    import numpy as np

    from georaster_est.domains.moisture.storage import NAME, Profile, spans_of
    from georaster_est.rastermath.calculator import written
    from georaster_est.sources.pixel_samples import sample_pixels

    pairs = [f"{k}={v}" for k, v in depths.items()] if isinstance(depths, Mapping) else depths
    given, densities = opt.as_names(pairs), as_numbers(bulk_density, "--bulk-density")

    def typical(values: np.ndarray) -> float:
        return float(np.nanmedian(values)) if np.isfinite(values).any() else 0

    if all(map(is_rows, as_list(sources))):
        from georaster_est.sampling.plots import with_new_columns
        from georaster_est.tables.predictors import measurements

        if mask is not None or dates is not None:
            raise InputError("--mask and --dates are for maps. Choose rows with --where.")
        table = open_profiles(as_list(sources), reading, output, overwrite)
        spans = spans_of(measurements(table), given, table.name)
        profile = Profile.of({table.column(name): span for name, span in spans.items()}, bottom)
        values = {name: table.numbers(name) for name in profile.thickness}
        sizes = {name: typical(each) for name, each in values.items()}
        factors = profile.factors(sizes, {name: name for name in values}, densities)
        total = np.sum([factor * values[name] for name, factor in factors.items()], axis=0)
        if np.isnan(total).all():
            raise InputError(f"No row of {table.name} has every depth. Give a smaller --bottom.")
        if gaps := np.isnan(total).sum():
            note(f"{gaps} of {len(table)} rows lack a depth, and so have no {NAME}.")
        table = with_new_columns(table, {NAME: total.round(4)})
        table = replace(table, remark=str(profile), findings={"thickness_cm": profile.thickness})
        if output is not None:
            table.save(output, overwrite)
        return table

    opt.refuse_where(reading)
    stack = open_stack(sources, set=set)
    # A band's own name gives its depth, whatever its file is called.
    full = {}
    for source in stack.sources.values():
        for band in source.bands:
            named = len(stack.sources) == 1 or (len(source.bands) > 1 and band not in full)
            full[band if named else source.full_name(band)] = source.full_name(band)
    spans = spans_of(list(full), given, "the rasters")
    found = {name: stack.find(full.get(name, name)) for name in spans}
    profile = Profile.of(spans, bottom)
    sizes = {
        name: typical(sample_pixels(each.source.product.layers, [each.local]))
        for name, each in found.items()
    }
    labels = {name: f"{name} ({each.feature.unit or ''})" for name, each in found.items()}
    factors = profile.factors(sizes, labels, densities)
    terms = (f"{factor!r} * {written(found[name].full_name)}" for name, factor in factors.items())
    note(str(profile))
    return map_features(
        stack.deriving({NAME: " + ".join(terms)}),
        [NAME],
        opt.MapOptions(resolution=None, like=None, mask=mask, dates=dates),
        output,
        described=("storage", "mm", {"thickness_cm": profile.thickness}),
        overwrite=overwrite,
        workers=workers,
    )
