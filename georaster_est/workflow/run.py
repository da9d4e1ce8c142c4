"""The ``run`` verb: sample, train, map and report."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack, cast

from georaster_est.core.errors import InputError, listing
from georaster_est.core.output import PathLike, as_list, publish, remove, workspace
from georaster_est.core.progress import collected_notes, note
from georaster_est.workflow import input_types as types
from georaster_est.workflow import shared_options as opt
from georaster_est.workflow.footprint import map_footprint, zone_polygons
from georaster_est.workflow.inputs import given_files, open_stack, series_requests
from georaster_est.workflow.model_maps import (
    chosen_layers,
    map_model,
    model_digest,
    read_features,
)
from georaster_est.workflow.options import Option, parameters, verb
from georaster_est.workflow.project import FILE as PROJECT
from georaster_est.workflow.project import accepting_projects, project_text
from georaster_est.workflow.run_folder import (
    HELD_OUT,
    MAP,
    MODEL,
    REPORT,
    TABLE,
    WORD,
    ZONE_SHAPES,
    ZONES,
    Run,
    map_source,
    replaced_files,
)
from georaster_est.workflow.sample import choose_features, open_plots
from georaster_est.workflow.summarize import summarize
from georaster_est.workflow.train import train
from georaster_est.workflow.validating import suited

if TYPE_CHECKING:
    from georaster_est.mapping.writing import Written
    from georaster_est.model.model import Model
    from georaster_est.sources.stack import Stack
    from georaster_est.tables.table import Table


@verb
@accepting_projects
def run(
    sources: Annotated[
        types.Sources,
        Option(
            "Rasters (PATH, NAME=PATH or NAME@DATE=PATH), or one project.toml.",
            "sources",
            repeated=True,
        ),
    ],
    *,
    plots: Annotated[types.Tables | None, opt.PLOTS] = None,
    target: opt.Target = (),
    features: opt.Features = None,
    exclude: opt.Exclude = None,
    set: opt.Settings = None,
    derive: opt.Derive = None,
    radius: opt.Radius = None,
    buffer: opt.Buffer = None,
    model: opt.Method = "auto",
    param: opt.Param = None,
    task: opt.Task = None,
    classes: opt.Classes = None,
    transform: opt.Transform = None,
    bounds: opt.Bounds = None,
    unit: opt.Unit = None,
    weights: opt.Weights = None,
    level: opt.Level = 0.9,
    threshold: opt.Threshold = None,
    cv: opt.Cv = "auto",
    validate: opt.Validate = None,
    seed: opt.Seed = 0,
    krige_residuals: opt.KrigeResiduals = False,
    resolution: opt.Resolution = None,
    like: opt.Like = None,
    mask: opt.Mask = None,
    dates: opt.Dates = None,
    zones: Annotated[
        types.Rows | types.Raster | None,
        Option("Polygons such as stands, or a class raster. Each gets its figures.", "vector"),
    ] = None,
    zone_id: opt.ZoneId = None,
    per: Annotated[
        Literal["ha", "m2"] | None,
        Option("The area that the target's values are for, which gives totals."),
    ] = None,
    title: Annotated[str | None, Option("The report's title.")] = None,
    language: opt.Language = None,
    word: Annotated[
        bool, Option("Also save the report as a Word file, with its tables in a workbook.")
    ] = False,
    tile_size: opt.TileSize = None,
    workers: opt.Workers = None,
    scheduler: opt.Scheduler = None,
    output: Annotated[
        PathLike | None,
        Option(
            "The folder for the results; for a project, its own by default.",
            "output",
            optional=True,
        ),
    ] = None,
    overwrite: opt.Overwrite = False,
    remark: Annotated[str | None, Option("A line to head the report.", expert=True)] = None,
    write_project: Annotated[bool, Option("Whether to write project.toml.", "python")] = True,
    **reading: Unpack[opt.TableOptions],
) -> Run:
    """Turn rasters and plots into a validated map and its report, in one step.

    The folder gets table.csv, model.gre, map.tif with its further layers, report.html, and a
    project.toml that repeats the run. With --zones or --per, the report has each zone's figures
    with their errors, as does zones.csv. Options given beside a project replace its own.

    Returns
    -------
    Run
        The ``folder``, with its ``table``, ``model``, ``map`` and ``zones``.
    """
    from georaster_est.areas.total_units import total_unit
    from georaster_est.core import parallel
    from georaster_est.report.meanwhile import drawing_details
    from georaster_est.sampling.plots import sample_stack
    from georaster_est.training.predictions import model_predictions

    targets = opt.as_names(target)
    if plots is None or not targets or output is None:
        missing = "--plots" if plots is None else "--output" if targets else "--target"
        raise InputError(f"run needs {missing}.")
    training = opt.TrainingOptions(
        target=target,
        model=model,
        param=param,
        task=task,
        classes=classes,
        transform=transform,
        bounds=bounds,
        unit=unit,
        weights=weights,
        level=level,
        threshold=threshold,
        cv=cv,
        seed=seed,
        krige_residuals=krige_residuals,
    )
    mapping = opt.MapOptions(resolution=resolution, like=like, mask=mask, dates=dates)
    reading["join"] = as_list(reading.get("join")) or None
    stored: dict[str, Any] = {
        "plots": plots,
        "validate": validate,
        "features": features,
        "exclude": exclude,
        "radius": radius,
        "buffer": buffer,
    }
    stored |= {"tile_size": tile_size, "remark": remark, **reading, **training, **mapping}
    stored |= {"zones": zones, "zone_id": zone_id, "per": per}
    stored |= {"title": title, "language": language, "word": word}
    folder, zoned = Path(output), zones is not None or per is not None
    asked = {PROJECT: write_project, ZONES: zoned, WORD: word}
    if remark:
        note(remark)
    with collected_notes() as notes:
        stack = open_stack(sources, set=set, derive=derive)
        inputs = [*stack.files(), *given_files(plots, validate, reading["join"], like, mask, zones)]
        replaced = replaced_files(
            folder, inputs, overwrite, [name for name in asked if asked[name]]
        )
        rows, joined = open_plots(stack, plots, targets, reading)
        stack = stack if rows.roles.time else stack.for_undated_plots()
        rows, names = choose_features(stack, rows, features, exclude, reading)
        with parallel.cluster(scheduler):
            table = sample_stack(stack, rows, names, radius, workers, buffer)
            footprint = map_footprint(stack, table, mapping, check_dates=not joined)
            polygons = zone_polygons(zones, zone_id, stack, table, workers)
            if validate is not None:
                others, _ = open_plots(stack, validate, targets, suited(validate, reading))
                validate = sample_stack(stack, others, names, radius, workers, buffer)
            trained = train(
                table, footprint=footprint, validate=validate, workers=workers, **training
            )
            for each in trained.targets if per else ():
                total_unit(each.unit, str(per))  # It refuses a conflict before the long step.
            # The results are made in a hidden folder, so that they replace earlier ones together.
            with workspace(folder / "run", resumable=True) as hidden:
                staged = hidden / "results"
                # From an interrupted run, only the map's hidden tiles are kept.
                for earlier in staged.glob("[!.]*"):
                    remove(earlier)
                with drawing_details(trained, table) as details:
                    written, outside = _map(
                        trained, stack, joined, mapping, staged / MAP, tile_size, workers
                    )
                table.save(staged / TABLE)
                for name in HELD_OUT:
                    model_predictions(trained, table).save(staged / name)
                try:
                    trained.save(staged / MODEL)
                except InputError as error:
                    note(f"{MODEL} is not written. {error}")
                project: Path | None = folder / PROJECT
                if write_project:
                    project = _save_project(staged, folder, stack, stored)
                # What summarize notes of the model, the verdict says too.
                noted, summary = [*notes], None
                if zoned:
                    areas = zones if polygons is None else polygons
                    summary = summarize(map_source(staged), zones=areas, per=per, workers=workers)
                    summary.save(staged / ZONES)
                    if summary.has_geometry:
                        summary.save(staged / ZONE_SHAPES)
                from georaster_est.report.page import write_report

                write_report(
                    staged / REPORT,
                    trained,
                    table,
                    written,
                    noted,
                    remark,
                    overwrite=False,
                    project=project,
                    title=title,
                    summary=summary,
                    zones=polygons,
                    word=word,
                    drawn=details.result(),
                )
                published = publish(staged, folder / MAP, overwrite)
    if outside and not zoned:
        # Noted after the report is written, because its verdict gives this share already.
        note(outside)
    for stale in {*replaced} - {*published}:
        remove(stale)
    kept = [*folder.glob("map*_????-??-??.tif"), *map(folder.joinpath, (ZONES, ZONE_SHAPES, WORD))]
    if older := sorted({file for file in kept if file.exists()} - {*published}):
        note(f"{listing(older, 6)}: left from an earlier run, and not made with this one's model.")
    files = [folder / file.name for file in written.files]
    return Run(folder, table, trained, dataclasses.replace(written, files=files), summary)


def _save_project(
    staged: Path, folder: Path, stack: "Stack", options: dict[str, Any]
) -> Path | None:
    requests = stack.requests
    settings = {
        f"{name}.{key}": text for name in requests for key, text in requests[name].options.items()
    }
    stored = options | {"sources": requests, "set": settings or None}
    stored["derive"] = stack.definitions or None
    text = project_text(stored, parameters(run), folder)
    if text is None:
        note(f"{PROJECT} is not written, because some inputs are objects rather than files.")
        return None
    (staged / PROJECT).write_text(text, "utf-8")
    return staged / PROJECT


def _map(
    model: "Model",
    stack: "Stack",
    joined: list["Table"],
    mapping: opt.MapOptions,
    path: Path,
    tile_size: int | None,
    workers: int | None,
) -> "tuple[Written, str | None]":
    """Map the stack that was sampled, with the joined tables that hold the model's drivers."""
    from georaster_est.rastermath.temporal import LaggedFeature
    from georaster_est.sources.binding import extended, model_grid

    lagged = filter(None, map(LaggedFeature.parse, model.features))
    drivers = {*model.features, *(each.driver for each in lagged)}
    series = [table for table in joined if table.roles.time and drivers.intersection(table.frame)]
    stack = extended(stack, series_requests(series))
    written, outside = map_model(
        model,
        stack,
        model_grid(stack, model.recipe if model.features else None, read_features(model, stack)),
        chosen_layers(model, "all"),
        mapping,
        force=True,
        output=path,
        digest=model_digest(model),
        tile_size=tile_size,
        overwrite=False,
        workers=workers,
    )
    return cast("Written", written), outside
