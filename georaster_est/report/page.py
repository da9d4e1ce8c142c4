"""The report of a model and its map."""

import datetime
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from georaster_est.core.errors import redact
from georaster_est.core.grid import crs_name
from georaster_est.core.language import _, ngettext
from georaster_est.core.output import PathLike
from georaster_est.estimators.catalogue import INTERPOLATORS, METHODS
from georaster_est.mapping.writing import Written
from georaster_est.model.model import Model
from georaster_est.report.content import Document, Section, Verbatim
from georaster_est.report.figures import drawing, styled
from georaster_est.report.map_frame import Overlay
from georaster_est.report.mapped import Mapped
from georaster_est.report.notes import notes_section
from georaster_est.report.saving import check_report, save_report
from georaster_est.report.sections import describe, details
from georaster_est.report.wording import listed, number, percent, with_unit
from georaster_est.report.zones import ZoneFigures
from georaster_est.tables.table import Table


def draw_details(model: Model, table: Table | None) -> list[list[Section]]:
    """For each target, the part of its report that can be drawn while the map is being made."""
    with styled():
        return [details(model, target, table) for target in model.targets]


def write_report(
    path: PathLike,
    model: Model,
    table: Table | None,
    written: Written | None = None,
    notes: Sequence[str] = (),
    remark: str | None = None,
    *,
    overwrite: bool,
    project: Path | None = None,
    title: str | None = None,
    summary: Table | None = None,
    zones: Table | None = None,
    word: bool = False,
    drawn: Sequence[list[Section]] = (),
) -> None:
    """Report on ``model``, and if they are at hand, the ``table`` it was trained on and its map.

    ``remark`` heads the page. ``project`` is the file that repeats the run. ``summary`` is
    what ``summarize`` found on the map, and ``zones`` are the polygons that it was given. With
    ``word``, a Word file is saved beside the page. ``drawn`` is from :func:`draw_details`.
    """
    path = check_report(path, overwrite)
    copy = check_report(path.with_suffix(".docx"), overwrite) if word else None
    mapped = Mapped.of(model, written)
    overlay = Overlay.of(zones, table)
    with drawing():
        chapters = [
            describe(model, target, table, mapped, overlay, back)
            for target, back in zip(model.targets, drawn or draw_details(model, table), strict=True)
        ]
    if summary is not None:
        chapters = [ZoneFigures.of(summary, each.name).added_to(each) for each in chapters]
    if table is None:
        plots = ngettext("{n:,} row", "{n:,} rows", model.targets[0].n_rows)
    else:
        source = file_name(table.name)
        notes = [note.replace(table.name, source) for note in notes]
        plots = ngettext("{file}, {n:,} row", "{file}, {n:,} rows", len(table), file=source)
    noted = notes_section(note for note in notes if note != remark)
    document = Document(
        _("Map report") if written else _("Model report"),
        title or listed((with_unit(target.name, target.unit) for target in model.targets), 8),
        chapters,
        [noted, _how_to_repeat(_facts(model, plots, written), project)],
        remark,
    )
    save_report(document, path, overwrite)
    if copy:
        # The page may just have written the same workbook.
        save_report(document, copy, overwrite=True)


def file_name(label: str) -> str:
    """A reader elsewhere has no use for this machine's folders."""
    return re.split(r"[/\\]", redact(label))[-1]


def _how_to_repeat(facts: dict[str, str], project: Path | None) -> Section:
    section = Section(_("How to repeat it"))
    section.state(facts.items())
    same = _("The same inputs, options and seed give the same result.")
    section.say(same, _("In the folder of {file}, run:", file=project.name) if project else "")
    if project:
        section.parts += [
            Verbatim(f"georaster-est run {project.name} -o repeated"),
            Verbatim(project.read_text("utf-8"), _("What {file} says", file=project.name)),
        ]
    return section


def _facts(model: Model, plots: str, written: Written | None) -> dict[str, str]:
    method = (METHODS | INTERPOLATORS).get(model.method)
    facts = {
        _("Plots"): plots,
        _("Method"): _("{name}: {title}", name=model.method, title=_(method.description))
        if method
        else model.method,
        _("Paper"): (method and method.paper) or "",
        _("Parameters"): ", ".join(
            f"{key}={value}" for key, value in model.params.items() if value is not None
        ),
        _("Seed"): str(model.seed),
    }
    if recipe := model.recipe:
        sources = []
        for name, each in recipe.sources.items():
            options = ", ".join(f"{key}={text}" for key, text in each.options.items())
            sources.append(f"{name} ({options})" if options else name)
        facts[_("Sources")] = ", ".join(sources)
        for name, each in recipe.sources.items():
            facts[_("Dates of {name}", name=name)] = _every_date(each.dates)
        facts[_("Derived")] = "; ".join(map(" = ".join, recipe.derived.items()))
        facts[_("Plot size")] = f"{number(recipe.plot_area)} m²" if recipe.plot_area else ""
    if written:
        grid = written.grid
        facts[_("Map")] = _(
            "{rows:,} × {columns:,} cells, of which {share} have a value",
            rows=grid.height,
            columns=grid.width,
            share=percent(written.mapped_cells / written.cells),
        )
        facts[_("Cell size")] = f"{grid.pixel_size:.4g} m" if grid.crs else ""
        facts[_("Coordinate system")] = crs_name(grid.crs) if grid.crs else ""
        facts[_("Map files")] = listed((file.name for file in written.files), 12)
    facts[_("Software")] = ", ".join(map(" ".join, model.versions.items()))
    return facts


def _every_date(dates: Sequence[datetime.date]) -> str:
    """Sorted dates in full, with days that follow one another as a range."""
    runs = itertools.groupby(enumerate(dates), lambda pair: pair[1].toordinal() - pair[0])
    days = ([pair[1] for pair in run] for _gap, run in runs)
    return ", ".join(
        _("{low} to {high}", low=run[0], high=run[-1]) if run[1:] else str(run[0]) for run in days
    )
