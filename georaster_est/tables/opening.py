"""The one place where plots and tables enter."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj

from georaster_est.core.errors import InputError, listing
from georaster_est.core.output import as_list
from georaster_est.core.progress import note
from georaster_est.rastermath.temporal import LaggedFeature
from georaster_est.tables import cells, codes, dates, geometry, headers, percentages, series
from georaster_est.tables.files import Contents, TableMetadata, read_file
from georaster_est.tables.outlines import with_outlines
from georaster_est.tables.parts import files_in, gathered
from georaster_est.tables.stacking import stack
from georaster_est.tables.stations import clocks, profiles
from georaster_est.tables.stations.preparing import StationOptions
from georaster_est.tables.table import Roles, Table
from georaster_est.tables.visits import with_visits
from georaster_est.tables.where import Condition, parse_conditions, selected

TableLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Table
"""A path, a DataFrame or GeoDataFrame, or an open table."""

_DECIMAL = r"[+-]?[0-9]*[.,][0-9]*[1-9][0-9]*"


class TableRequest(NamedTuple):
    """What a job asks of each table that it opens."""

    roles: dict[str, str]
    crs: object = None
    keys: Sequence[str] = ()
    targets: Sequence[str] = ()
    features: Sequence[str] = ()
    needs_dates: bool = False
    stacked: bool = False
    needs_offsets: bool = False
    stations: StationOptions = StationOptions()


def _listed(given: Any) -> list[Any]:
    """A list from a list, a number, or text with commas between its items."""
    if isinstance(given, str):
        return [item.strip() for item in given.replace("，", ",").split(",") if item.strip()]
    return list(given) if isinstance(given, Iterable) else as_list(given)


def open_table(
    given: TableLike | Sequence[TableLike],
    *,
    id: str | None = None,
    x: str | None = None,
    y: str | None = None,
    crs: str | int | pyproj.CRS | None = None,
    group: str | None = None,
    time: str | None = None,
    encoding: str | None = None,
    where: str | Sequence[str] | None = None,
    join: TableLike | Sequence[TableLike] | None = None,
    on: Sequence[str] | None = None,
    lags: int | Sequence[int | str] | None = None,
    windows: int | Sequence[int | str] | None = None,
    day_ends: str | int | None = None,
    daily: Mapping[str, str] | Sequence[str] | None = None,
    good_flags: str | int | Sequence[str | int] | None = None,
    targets: Sequence[str] = (),
    features: Sequence[str] | None = None,
    needs_dates: bool = False,
    needs_days: bool = False,
) -> Table:
    """Read a table of plots or observations, or stack several.

    Parameters
    ----------
    given : path, DataFrame, GeoDataFrame, Table, or a list of them
        ``"book.xlsx|layername=NAME"`` chooses a sheet or layer. A list is stacked.
    id : str, optional
        The column that names the plots. By default it is found by its name.
    x, y : str, optional
        The columns of coordinates. By default the layer's shapes, else found by their names.
    crs : str, int or pyproj.CRS, optional
        The CRS of the coordinates, in place of the file's own.
    group : str, optional
        The column of groups that validation holds out together.
    time : str, optional
        The column of dates. By default it is found by its name.
    encoding : str, optional
        Of text files and shapefiles that declare none, such as ``"gbk"``. By default UTF-8.
    where : str or list of str, optional
        Conditions that the rows must all meet, such as ``"year>=2020"``.
    join : table or list of tables, optional
        Tables whose columns are added to the rows that they match. Those with the same columns,
        as from a glob or a folder, are stacked first.
    on : list of str, optional
        The keys of ``join``. By default the id and the date.
    lags : list of int, optional
        Days back at which to take each driver, as in ``rain_lag3``. The drivers are the dated
        columns that ``join`` brings, or those that ``features`` chooses.
    windows : list of int, optional
        Days over which to average each driver, as in ``rain_mean7``.
    day_ends : str, optional
        Make days of hourly readings, each ending at this time, such as ``"20:00"``.
    daily : dict, optional
        The statistic that makes a column's daily value, such as ``{"gauge": "sum"}``.
    good_flags : list, optional
        The quality flags of the readings to keep, or ``"all"``.
    targets : list of str, optional
        The columns to be predicted, which are never drivers and never take a role.
    features : list of str, optional
        Names or globs of the predictors. A missing ``rain_mean7`` is made from ``rain``.
    needs_dates : bool, default False
        Refuse dates that cannot be read. Otherwise they stay text if each plot has one row.
    needs_days : bool, default False
        Make days of hourly readings, even without lags, windows or daily rows to match.

    Returns
    -------
    Table
        Its ``frame`` is a GeoDataFrame if the rows have a location.
    """
    if (x is None) != (y is None):
        raise InputError("Give --x and --y together.")
    given, join = as_list(given), as_list(join)
    on, lags, windows, targets = _listed(on), _listed(lags), _listed(windows), _listed(targets)
    features = None if features is None else _listed(features)
    if on and not join:
        raise InputError("--on names the keys of joined tables. Add --join TABLE.")
    flags = {"id": id, "x": x, "y": y, "time": time, "group": group}
    asked = {role: name for role, name in flags.items() if name is not None}
    needs_dates = needs_dates or bool(time or join or lags or windows)
    timed = bool(join or needs_days or lags or windows or day_ends is not None or daily)
    request = TableRequest(
        asked, crs, on or (), targets, features or (), needs_dates, len(given) > 1, timed
    )
    request = request._replace(stations=StationOptions.of(day_ends, daily, good_flags, where))
    conditions = parse_conditions(where)
    parts = [with_roles(read_contents(item, encoding), request) for item in given]
    # Arrow would keep the memory that a large sheet's text took.
    pa.default_memory_pool().release_unused()
    if not parts:
        raise InputError("No table was given. Name a file of plots or observations.")
    request = request._replace(stacked=False)
    others = [with_roles(read_contents(item, encoding), request) for item in files_in(join)]
    others = gathered(others, targets)
    table = parts[0] if len(parts) == 1 else stack(parts, [*targets, *request.features])
    # Lags reach back into rows that are left out, so then the rows are chosen last.
    lagged = lags or windows or any(map(LaggedFeature.parse, request.features))
    early = [] if lagged else [each for each in conditions if each.is_only_of(table, others)]
    table = selected(table, early)
    table, others = request.stations.on_one_step(table, others, on, needs_days, bool(lagged))
    table, measured = with_visits(table, others, on, targets)
    others = [_one_row_a_key(table, other, request.keys, conditions) for other in others]
    table = series.join_and_lag(table, others, on or (), lags, windows, targets, features)
    if not lagged:
        table.drivers = [name for name in table.drivers if name not in measured]
    table = selected(table, [each for each in conditions if each not in early])
    table = profiles.wanted_by_depth(table, targets, [*request.features, *request.keys])
    # A role's column may have come with a joined table.
    roles = {role: table.column(name) for role, name in asked.items()}
    coded = [name for each in (*parts, *others) for name in codes.high_code_columns(each.findings)]
    table = replace(
        table,
        frame=table.frame.drop(columns=dates.UTC_OFFSET, errors="ignore"),
        roles=table.roles.model_copy(update=roles),
        findings={codes.HIGH_CODES: coded} if coded else {},
        remark="",
    )
    if table.roles.id and table.has_geometry and not table.roles.time:
        ids = table.frame[table.roles.id].dropna()
        if len(repeated := ids[ids.duplicated()].unique()):
            note(f"{table.name} has several rows for {listing(repeated, 5)}; all are kept.")
    return table


def _one_row_a_key(
    table: Table, other: Table, on: Sequence[str], conditions: Sequence[Condition]
) -> Table:
    """A table to be joined. If it has several rows for a key, such as depths, some are chosen."""
    own = [each for each in conditions if each.columns(other)]
    return selected(other, own) if own and series.repeats_keys(table, other, on) else other


def open_rows(given: TableLike, encoding: str | None = None, key: str | None = None) -> Table:
    """A table that is not of plots, such as one of trees or limits: no place is looked for."""
    contents = read_contents(given, encoding)
    if isinstance(contents, Table):
        return contents
    table = Table(_tidy_frame(contents), Roles(), name=contents.name)
    keys = [*headers.named(headers.PLOT, table.frame), *filter(None, [key])]
    return _typed(table, contents, TableRequest({}, keys=keys))


def read_contents(given: object, encoding: str | None) -> Contents | Table:
    if isinstance(given, str | os.PathLike):
        return read_file(given, encoding)
    if isinstance(given, pd.DataFrame):
        return Contents(given, "the table", in_memory=True)
    if isinstance(given, Table):
        if not len(given):
            raise InputError(f"No row of {given.name} was chosen. Check the mask or slice.")
        return given
    raise InputError(f"A {type(given).__name__} is not a table. Give a path or a DataFrame.")


def with_roles(contents: Contents | Table, request: TableRequest) -> Table:
    """One file's rows with their roles, types and geometry."""
    asked, crs, drivers = request.roles, request.crs, []
    findings = contents.findings if isinstance(contents, Table) else {}
    if isinstance(contents, Table):
        if not asked and crs is None and (contents.has_geometry or not contents.roles.x):
            return contents
        drivers, stored = (
            contents.drivers,
            TableMetadata(roles=contents.roles, recipe=contents.recipe),
        )
        contents = Contents(contents.frame, contents.name, stored, in_memory=True)
    stored = contents.stored
    table = Table(
        _tidy_frame(contents), stored.roles, stored.recipe, contents.name, drivers, findings
    )
    own_crs = geometry.parse_crs(table.frame.crs if table.has_geometry else stored.roles.crs)
    chosen_crs = geometry.parse_crs(crs) or own_crs
    if own_crs and chosen_crs and not own_crs.equals(chosen_crs, ignore_axis_order=True):
        note(f"{table.name} says its CRS is {own_crs.name}; using {chosen_crs.name} as asked.")
    if table.has_geometry and "x" in asked and table.find(asked["x"]):
        table.frame = pd.DataFrame(table.frame.drop(columns=table.frame.geometry.name))
    if contents.untyped:
        table.frame = percentages.with_percent_headers(
            table.frame, [*request.features, *stored.text]
        )
    table.frame = clocks.with_date(table.frame, asked.get("time") or stored.roles.time)
    projected = bool(chosen_crs and chosen_crs.is_projected)
    table.roles = _roles(table, asked, projected, request.targets)
    if table.roles.time and not request.needs_dates and _is_survey(table):
        try:
            dates.read_dates(table.frame[table.roles.time], table.name)
        except InputError as error:
            note(f"{error} This job needs no dates, so the column stays text.")
            table.roles = table.roles.model_copy(update={"time": None})
    table = geometry.located(_typed(table, contents, request), chosen_crs)
    centred = (table.roles.x, table.roles.y) == (stored.roles.x, stored.roles.y)
    if stored.outlines and centred and table.has_geometry:
        table.frame = with_outlines(table.frame, table.roles, stored.outlines, table.name)
    if contents.in_memory:
        return table
    return request.stations.checked(table, contents.frame, [*request.targets, *request.features])


def _is_survey(table: Table) -> bool:
    """Whether each row is at a place of its own, so that the dates order nothing."""
    roles = table.roles
    place = [table.frame.geometry.name] if table.has_geometry else [roles.x, roles.y]
    return None not in place and not table.frame[place].duplicated().any()


def _tidy_frame(contents: Contents) -> pd.DataFrame:
    """The frame with rows counted from 0, and distinct strings for column names."""
    frame = contents.frame
    if not len(frame):
        raise InputError(f"{contents.name} has no rows. Check the file.")
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    frame = frame.rename(columns=lambda name: str(name).strip())
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise InputError(f"{contents.name} has two columns named {listing(repeated)}. Rename one.")
    return frame


def _roles(table: Table, asked: dict[str, str], projected: bool, targets: Sequence[str]) -> Roles:
    """The roles asked for, else those stored, else those that conventional names suggest."""
    stored = table.roles.model_dump(exclude={"crs"}, exclude_none=True)
    roles = {role: table.find(name) for role, name in (stored | asked).items()}
    taken = {*roles.values(), *map(table.find, targets)}
    taken.update(table.recipe.features if table.recipe else ())
    free = [name for name in table.frame if name not in taken]
    timed = [
        name
        for name in headers.named("|".join(headers.TIME), free)
        if dates.looks_like_dates(table.frame[name])
    ]
    # Plots may be numbered 1.1 and 1.2, but a site or name with decimals is a measurement.
    loose = headers.named("|".join(headers.ID[2:]), free)
    measured = [
        name for name in loose if cells.matches(cells.as_text(table.frame[name]), _DECIMAL).any()
    ]
    found = {
        "id": headers.recognised(headers.ID, (name for name in free if name not in measured)),
        "time": headers.recognised(headers.TIME, timed),
    }
    pairs = headers.coordinate_pairs(free, projected)
    if pairs and not table.has_geometry:
        found["x"], found["y"] = pairs[0]
    found = {role: name for role, name in found.items() if name and not roles.get(role)}
    if found:
        note(
            f"{table.name}: using {listing(f'{name} as --{role}' for role, name in found.items())}."
        )
    return Roles(**roles | found)


def _typed(table: Table, contents: Contents, request: TableRequest) -> Table:
    """The table with numbers as numbers, dates as dates, and codes for missing values missing."""
    frame, roles, stored = table.frame, table.roles, contents.stored
    labels = {name for name in (roles.id, roles.group, *map(table.find, request.keys)) if name}
    changed: dict[str, Any] = {}
    if roles.time:
        changed[roles.time] = dates.read_dates(frame[roles.time], table.name)
        if (
            request.needs_offsets
            and not np.isnat(offsets := dates.utc_offsets(frame[roles.time])).all()
        ):
            changed[dates.UTC_OFFSET] = offsets
    sampled = stored.recipe.features if stored.recipe else []
    if contents.untyped:
        # As numbers, the plots 1.1 and 1.10 would be one.
        as_text = {name for name in labels if not cells.matches(frame[name], "[0-9]+").all()}
        # Bounds, predicting, stacking and grading need to see a column's % signs.
        named = set(map(table.find, [*request.targets, *request.features]))
        as_text |= {
            name
            for name in frame
            if (request.stacked or name in named or percentages.is_concentration(name))
            and percentages.has_percent_signs(frame[name])
        }
        frame = cells.typed(
            frame, contents.decimal_mark, {*as_text, *stored.text, *changed}, table.name
        )
    else:
        for name, column in frame.items():
            if name not in changed and pd.api.types.infer_dtype(column) == "string":
                changed[name] = cells.blanked(column)
    for name in stored.float32:
        if name in frame and frame[name].dtype.kind in "if":
            changed[name] = frame[name].astype(np.float32)
    frame = cells.with_columns(frame, changed)
    if contents.in_memory:
        return replace(table, frame=frame)
    free = [name for name in frame if name not in (*stored.verbatim, *sampled)]
    changed, remarks, high = codes.corrections(frame[free], roles, labels)
    for remark in remarks:
        note(f"{table.name}: {remark}.")
    findings: dict[str, object] = {codes.HIGH_CODES: high} if high else {}
    return replace(table, frame=cells.with_columns(frame, changed), findings=findings)
