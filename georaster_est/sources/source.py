"""One named source: its files opened, its bands named and its kind recognised."""

import datetime
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from georaster_est.core.errors import InputError, listing, redact
from georaster_est.core.grid import Grid
from georaster_est.core.recipe import Lattice, SourceRecipe
from georaster_est.rastermath.feature import Reducer
from georaster_est.sources import band_values, compositing
from georaster_est.sources.layers import Layers
from georaster_est.sources.naming import named_bands
from georaster_est.sources.options import SourceOptions, overlaid, parse_options
from georaster_est.sources.products.family import ProductBand
from georaster_est.sources.products.product import Product
from georaster_est.sources.products.radar.backscatter import states_its_unit
from georaster_est.sources.reach import DEFAULT_DAYS, Reach
from georaster_est.sources.readers.opening import open_input, with_common_roles
from georaster_est.sources.readers.scenes.assembly import acquired
from georaster_est.sources.request import Request
from georaster_est.sources.scenes import Products, Scenes
from georaster_est.sources.views.mosaic import covering_grid, rejoined

# A model passes these on only to files that do not declare their own.
_SCALING = ("scale", "offset")
_FILE_OPTIONS = ("crs", *_SCALING, "unpack", "valid_fraction")
# A model's band names and classes are passed on by what the files call their bands.
_NAMING_OPTIONS = ("bands", "sensor", "categorical")


@dataclass(frozen=True)
class Source:
    name: str
    label: str
    """What messages call it."""
    options: dict[str, str]
    bands: list[str]
    stored_bands: list[str]
    scenes: Scenes
    plan: compositing.Plan
    packing: list[tuple[float, float]] | None
    """The scales and offsets that the files declare, where an option replaces them."""

    @functools.cached_property
    def products(self) -> Products:
        """By date. A composite has no date."""
        scenes = self._aligned_scenes.products
        if not self.plan.statistics:
            return scenes
        dated = {date: each for date, each in scenes.items() if date}
        return {None: compositing.composite(self.name, dated, self.plan, self.scenes.options)}

    @functools.cached_property
    def _aligned_scenes(self) -> Scenes:
        """With each day's scenes joined on the grid where they are read, so resampled only once."""
        named = self.scenes.named
        if len(named) < 2 or not all(each.satellites() for each in named.values()):
            return self.scenes
        grids = [each.grid for each in named.values()]
        anchor = covering_grid(grids) if self.plan.statistics else grids[0]
        moved = {date: rejoined(each, anchor) for date, each in named.items()}
        return self.scenes if moved == named else replace(self.scenes, named=moved)

    @property
    def product(self) -> Product:
        """Of the first date."""
        return next(iter(self.products.values()))

    @functools.cached_property
    def dates(self) -> dict[datetime.date | None, Layers]:
        return {date: product.layers for date, product in self.products.items()}

    @functools.cached_property
    def spellings(self) -> dict[str, list[str]]:
        """The names of its features, by their case-folded form."""
        found: dict[str, list[str]] = {}
        for name in self.product.layers.features:
            found.setdefault(name.casefold(), []).append(name)
        return found

    @functools.cached_property
    def reach(self) -> Reach:
        """Which of its dates may stand for a day that it does not have."""
        dates, options = list(filter(None, self.dates)), self.scenes.options
        if options.tolerance is not None:
            return Reach(dates, options.tolerance)
        if options.format == 1 or not self.grid:
            return Reach(dates, 0)
        images = self.product.kind != "raster" or self.product.layers.satellites()
        return Reach(dates, DEFAULT_DAYS) if images else Reach.of_series(dates)

    @property
    def lone_day(self) -> datetime.date | None:
        """The day of an undated source that is one recognised scene and stands for no composite."""
        layers = self.product.layers
        if (
            self.dated
            or self.scenes.options.composite not in (None, ["none"])
            or self.plan.statistics
        ):
            return None
        return acquired(layers) if layers.satellites() else None

    def for_undated_plots(self) -> "Source":
        """Several satellite scenes as their median, unless the user has chosen otherwise."""
        if len(self.dates) < 2 or "composite" in self.options:
            return self
        if not all(layers.satellites() for layers in self.dates.values()):
            return self
        options = self.options | {"composite": compositing.DEFAULT}
        plan = replace(self.plan, statistics=(compositing.DEFAULT,))
        return replace(self, options=options, plan=plan)

    @property
    def grid(self) -> Grid | None:
        """None where the values hold everywhere."""
        return None if self.product.layers.everywhere else self.product.layers.grid

    @property
    def dated(self) -> bool:
        return None not in self.dates

    @property
    def level(self) -> str | None:
        """Whether its reflectance is of the surface or the top of the atmosphere, if known."""
        dates = self.scenes.named.values()
        bands = (each for layers in dates for each in layers.features.values())
        levels = (each.processing_level for each in bands if isinstance(each, ProductBand))
        return next(filter(None, levels), None)

    def full_name(self, feature: str) -> str:
        return self.name if self.bands == [feature] else f"{self.name}.{feature}"

    def recipe(self, used: Sequence[str]) -> SourceRecipe:
        """For a table that holds these of its features."""
        features = next(iter(self._aligned_scenes.products.values())).layers.features
        coded = [features[band] for band in self.bands if band in features]
        coded = [each for each in coded if each.reducer is Reducer.MODE]
        return SourceRecipe(
            kind=self.product.kind,
            options=self.options,
            bands=self.bands,
            stored_bands=self.stored_bands,
            lattice=Lattice.of(self.grid) if self.grid else None,
            classes=[each.name for each in coded if not each.undeclared],
            undeclared=[each.name for each in coded if each.undeclared],
            # Textures and lags are named after the index that they are of.
            formulas={
                key: index.written_out
                for key, index in self.product.formulas.items()
                if any(name == key or name.startswith(f"{key}_") for name in used)
            },
            packing=self.packing,
            span=self.plan.span if "period" in self.options else None,
            years=self.plan.years,
            level=self.level,
            dates=sorted(filter(None, self._aligned_scenes.products))
            if self.plan.statistics
            else [],
            units=self.product.units,
        )


def open_source(name: str, request: Request, recipe: SourceRecipe | None = None) -> Source:
    """Open a request, with the options of the model's ``recipe`` where the user gives none."""
    passed_on = {"kind": recipe.kind, **recipe.options} if recipe else {}
    recorded = (
        {"format": recipe.format, "formulas": recipe.formulas, "trained_units": recipe.units}
        if recipe
        else {}
    )
    inherited = parse_options(name, passed_on).model_copy(update=recorded)
    firm = {
        key: text for key, text in passed_on.items() if key not in _FILE_OPTIONS + _NAMING_OPTIONS
    }
    options = parse_options(name, overlaid(firm, request.options))
    opened = _opened(name, request, *map(band_values.provisional, (options, inherited)))
    packing = _packing(opened)
    if recipe and _is_packed_as_in_training(opened, packing, recipe):
        # These files declare the very scale that training replaced.
        replaced = {key: passed_on[key] for key in _SCALING if key in passed_on}
        options = parse_options(name, overlaid(replaced | firm, request.options))
        opened = _opened(name, request, *map(band_values.provisional, (options, inherited)))
    opened, texts = _with_band_values(name, request, opened, options, inherited, recipe)
    options = options.model_copy(update=recorded)
    features = next(iter(opened.values())).features.values()
    if "units" not in request.options and any(map(states_its_unit, features)):
        # The model's option was about training's files.
        options = options.model_copy(update={"units": None})
    given = next(iter(request.inputs.values()))
    label = redact(given) if isinstance(given, str) else name
    if "tolerance" in request.options and None in opened:
        opened = {acquired(opened[None]): opened[None]}
    plan = compositing.plan(name, opened, options, request.options, recipe)
    opened = {date: opened[date] for date in sorted(plan.dates)} or opened
    named = {
        date: named_bands(name, label, layers, options, recipe) for date, layers in opened.items()
    }
    bands = list(next(iter(named.values())).features)
    for date, layers in named.items():
        if set(layers.features) != set(bands):
            raise InputError(
                f"{name} has the bands {listing(layers.features)} on {date}, but {listing(bands)} "
                f"on its first date. Name them alike with --set {name}.bands=..."
            )
    lazy = any(map(_is_lazy, request.inputs.values()))
    alike = len(request.inputs) == 1 and (lazy or all(each.satellites() for each in named.values()))
    source = Source(
        name,
        label,
        texts,
        bands,
        list(next(iter(opened.values())).features),
        Scenes(name, label, named, options, recipe, alike),
        plan,
        packing if request.options.keys() & {*_SCALING} and packing != [(1, 0)] else None,
    )
    if not lazy:
        # Faults show at once, except where finding them would compute the caller's dask array.
        _ = source.products
    return source


def _is_lazy(given: object) -> bool:
    return hasattr(given, "dims") and given.__dask_graph__() is not None  # type: ignore[attr-defined]


def _opened(
    name: str, request: Request, options: SourceOptions, inherited: SourceOptions
) -> dict[datetime.date | None, Layers]:
    opened: dict[datetime.date | None, Layers] = {}
    for date, given in request.inputs.items():
        found = open_input(name, given, options, inherited)
        if date is not None and len(found) > 1:
            raise InputError(f"{name} has its own time axis. Give it without @{date}.")
        opened |= {date or own: layers for own, layers in found.items()}
    ordered = sorted(opened.items(), key=lambda pair: pair[0] or datetime.date.min)
    return with_common_roles(name, dict(ordered))


def _with_band_values(
    name: str,
    request: Request,
    opened: dict[datetime.date | None, Layers],
    options: SourceOptions,
    inherited: SourceOptions,
    recipe: SourceRecipe | None,
) -> tuple[dict[datetime.date | None, Layers], dict[str, str]]:
    """The source opened again if its bands differ in scale, and its options for a recipe."""
    both = options, inherited
    if not any(each.each_band or each.scale or each.offset for each in both):
        return opened, request.options
    named = [named_bands(name, name, layers, options, recipe) for layers in opened.values()]
    stored, known = list(next(iter(opened.values())).features), recipe.bands if recipe else ()
    given = [band_values.by_band(name, named[0], stored, each, known) for each in both]
    values = [
        band_values.sparing_classes(name, named[0], own, each, options.categorical, recipe)
        for own, each in zip(given, both, strict=True)
    ]
    if any(values) or any(each.each_band for each in both):
        traced = (band_values.traced(*pair, named) for pair in zip(both, values, strict=True))
        opened = _opened(name, request, *traced)
    return opened, band_values.as_recorded(request.options, options, given[0])


def _is_packed_as_in_training(
    opened: Mapping[datetime.date | None, Layers],
    packing: list[tuple[float, float]],
    recipe: SourceRecipe,
) -> bool:
    if recipe.packing or not recipe.options.keys() & {*_SCALING}:
        return recipe.packing == packing
    # Other readers apply a model's scale by themselves to files that declare none.
    features = next(iter(opened.values())).features.values()
    return packing == [(1, 0)] and any(isinstance(each, ProductBand) for each in features)


def _packing(opened: Mapping[datetime.date | None, Layers]) -> list[tuple[float, float]]:
    decoders = next(iter(opened.values())).decoders()
    return sorted({pair for decoder in decoders for pair in decoder.packing})
