"""A model's map, as the verbs that make one deliver it."""

import hashlib
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from georaster_est.core.errors import InputError, choices, listing
from georaster_est.core.output import PathLike, as_list
from georaster_est.core.progress import note
from georaster_est.workflow import input_types as types
from georaster_est.workflow import shared_options as opt
from georaster_est.workflow.inputs import (
    chosen_dates,
)

if TYPE_CHECKING:
    from collections.abc import Mapping

    from xarray import DataArray

    from georaster_est.core.grid import Grid
    from georaster_est.mapping.layout import MapLayout
    from georaster_est.mapping.prediction import Predicted
    from georaster_est.mapping.provenance import Adjustment
    from georaster_est.mapping.writing import Date, Written
    from georaster_est.model.model import Model
    from georaster_est.sources.stack import Stack


def read_features(model: "Model", stack: "Stack") -> list[str]:
    """The features to read. A model of coordinates alone reads one, for its grid."""
    return model.features or list(stack.features)[:1]


def map_model(
    trained: "Model",
    stack: "Stack",
    grid: "Grid",
    layers: list[str],
    mapping: opt.MapOptions,
    *,
    force: bool,
    output: PathLike | None,
    digest: str | None,
    given: object = None,
    normalized: "Sequence[Adjustment]" = (),
    **writing: Any,
) -> "tuple[DataArray | Written, str | None]":
    """The map of an opened stack, and a note of how much is outside the area of applicability.

    ``given`` is the model as the user gave it. Without it, the model was trained on this stack.
    """
    from georaster_est.core.output import final_folder
    from georaster_est.mapping import likeness
    from georaster_est.mapping.layout import lay_out
    from georaster_est.mapping.prediction import Predicted
    from georaster_est.mapping.provenance import Origin
    from georaster_est.mapping.ready_cells import keeping_cells
    from georaster_est.mapping.writing import Written
    from georaster_est.sources.binding import note_resampling
    from georaster_est.sources.scene_checks import check_units

    names = read_features(trained, stack)
    if not force:
        check_units(
            stack, grid, {name: trained.ranges[name] for name in names if name in trained.ranges}
        )
    stack, grid, resolution = keeping_cells(
        stack, grid, trained.recipe, names, mapping["resolution"], mapping["like"], force=force
    )
    if trained.features and {*names} - {*stack.ready_cells}:
        note_resampling(stack, trained.recipe, names)
    layout = lay_out(
        grid,
        stack.extent(names, grid),
        plot_area=trained.recipe.plot_area if trained.recipe else None,
        needs_area=any(stack.find(name).feature.needs_area for name in names),
        resolution=resolution,
        like=mapping["like"],
        mask=mapping["mask"],
        sources=stack.sources.values(),
    )
    dates = chosen_dates(stack.dates(names), mapping["dates"])
    if dates[1:] and _location_is_of_one_date(trained):
        note(
            "Each plot was measured once, so nothing shows that its local pattern lasts. The "
            "series is mapped from the features alone."
        )
        trained = trained.model_copy(update={"origin": None})
    maps = {
        date: Predicted(trained, layout.cells(stack, names, grid, date, needs_all=True))
        for date in dates
    }
    # A written map is sampled as it is made, so a quick look will do beforehand.
    shares = {}
    if output is None or not force:
        counts = likeness.CLOSE if output is None else likeness.QUICK
        shares = likeness.outside_shares(
            trained, maps, layout, grid.pixel_size, counts, force=force
        )
    options = {name: each.options for name, each in stack.requests.items()}
    identity = digest and (digest, options, [target.limit for target in trained.targets])
    sampled_on = trained.recipe and trained.recipe.lattice
    origin = Origin.of(
        given,
        {source.name: stack.requests[source.name] for source in stack.used(names)},
        as_list(mapping["mask"]),
        Path() if output is None else final_folder(output),
        pixel_size=max(grid.pixel_size, stack.working_grid(names).pixel_size),
        normalized=normalized,
        on_plots_grid=bool(sampled_on and sampled_on.grid().offset_in(layout.grid) is not None),
        own_scene=given is None,
    )
    days = {source.lone_day for source in stack.used(names)} - {None}
    known = {"model": digest, "origin": origin, "date": days.pop() if len(days) == 1 else None}
    made = deliver(
        maps, layers, layout, output, known=known, shares=shares, identity=identity, **writing
    )
    if isinstance(made, Written):
        shares = made.outside or shares
    return made, likeness.in_words(shares) if shares else None


def _location_is_of_one_date(model: "Model") -> bool:
    found: list[Any] = [each.details.get("location", {}) for each in model.targets if each.residual]
    return not all(each.get("across_dates", True) for each in found)


def chosen_layers(model: "Model", layers: types.Names | None) -> list[str]:
    """The estimate, and those of the layers asked for that the model has."""
    from georaster_est.model.target import LAYERS

    asked = [name.lower() for name in opt.as_names(layers)]
    for name in asked:
        if name not in (*LAYERS, "all"):
            raise InputError(f"--layers {name}: no such layer. {choices(name, [*LAYERS, 'all'])}")
        if name != "all" and not model.bands(name):
            note(f"This model has no {name} layer, so it is left out.")
    return [
        name
        for name in LAYERS
        if model.bands(name) and (name == "estimate" or {name, "all"} & {*asked})
    ]


def layer_path(path: Path, layer: str) -> Path:
    return path if layer == "estimate" else path.with_stem(f"{path.stem}_{layer}")


def deliver(
    maps: "Mapping[Date, Predicted]",
    layers: list[str],
    layout: "MapLayout",
    output: PathLike | None,
    tile_size: int | None,
    known: "Mapping[str, Any] | None" = None,
    shares: "Mapping[Date, float] | None" = None,
    **writing: Any,
) -> "DataArray | Written":
    """The layers as a file each, or without an output as one lazy array.

    ``known`` adds to the map's provenance, and an array remembers the ``shares`` outside.
    """
    from georaster_est.mapping.lattice import spacing
    from georaster_est.mapping.provenance import Provenance
    from georaster_est.model.evidence import Evidence

    first = next(iter(maps.values()))
    model, bands = first.model, {layer: first.names(layer) for layer in layers}
    limits: Any = {each.name: each.limit for each in model.targets if each.limit is not None}
    provenance = Provenance(
        verb="predict" if model.features else "interpolate",
        evidence={target.name: Evidence.of(model, target) for target in model.targets},
        layers={layer: [first.features[name].name for name in bands[layer]] for layer in layers},
        facts={"thresholds": limits} if limits else {},
        **(known or {"model": None if output is None else model_digest(model)}),
    )
    for each in maps.values():
        each.spacing, each.rounded = spacing(layout.extent), output is not None
    if output is None:
        from georaster_est.mapping.arrays import remembering

        return remembering(provenance, maps, bands, layout, tile_size, shares or {})

    from georaster_est.mapping.writing import file_for, write_maps
    from georaster_est.model.target import LAYERS
    from georaster_est.report.styles import write_style

    files = {layer_path(Path(output), layer): names for layer, names in bands.items()}
    writing |= {"tile_size": tile_size, "decorate": write_style, "provenance": provenance}
    written = write_maps(maps, files, layout, **writing)
    others = (layer_path(Path(output), layer) for layer in LAYERS if layer not in layers)
    if stale := [
        file for path in others for date in maps if (file := file_for(path, date)).exists()
    ]:
        note(f"{listing(stale)}: left from an earlier map, and not made with this one.")
    return written


def model_digest(model: Any) -> str | None:
    """A checksum of the model, by which its map knows it. None for one that cannot be stored."""
    from georaster_est.model import file
    from georaster_est.model.opaque import Opaque

    if isinstance(model, str | os.PathLike):
        return hashlib.sha256(Path(model).read_bytes()).hexdigest()
    if any(isinstance(target.part, Opaque) for target in model.targets):
        return None
    try:
        file.write(model, stored := io.BytesIO())  # type: ignore[arg-type]
    except InputError:
        return None
    return hashlib.sha256(stored.getbuffer()).hexdigest()
