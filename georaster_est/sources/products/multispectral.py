"""Find which band is red, which near infrared and so on, and add the indices that they allow."""

import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from georaster_est.core.errors import InputError, listing
from georaster_est.core.grid import Window
from georaster_est.rastermath import formulas, spectral
from georaster_est.rastermath.feature import Feature, Pixels, Reducer
from georaster_est.sources.layers import Layers
from georaster_est.sources.options import SourceOptions
from georaster_est.sources.pixel_samples import nonzero_pixels
from georaster_est.sources.products import sensors
from georaster_est.sources.products.family import REFLECTANCE, ProductBand
from georaster_est.sources.products.product import Product

KINDS = ("multispectral",)

# Where the brighter pixels of a reflectance image lie. Glint and snow pass 1; water is dark.
_BRIGHT_REFLECTANCE = (0.005, 1.6)
_COMMON_INDICES = (*spectral.STANDARD, "gndvi", "ndre")

_program = functools.lru_cache(maxsize=64)(formulas.Program)


class Indices(Layers):
    """Bands, and formulas on them. A read takes only the bands that it needs, in one pass."""

    def __init__(self, base: Layers, indices: Mapping[Feature, formulas.Term]) -> None:
        self.upstream, self.grid, self.everywhere = (base,), base.grid, base.everywhere
        self.features = {**base.features, **{feature.name: feature for feature in indices}}
        self._terms = {feature.name: term for feature, term in indices.items()}

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        if self._terms.keys().isdisjoint(names):
            return self.upstream[0].read(names, window)
        self.read_into(names, window, out := np.empty((len(names), *window.shape), np.float32))
        return out

    def read_into(self, names: Sequence[str], window: Window, out: Pixels) -> None:
        program = _program(tuple(self._terms.get(name, name) for name in names))
        program.run(self.upstream[0].read(program.bands, window), out)


def interpret(name: str, layers: Layers, options: SourceOptions) -> Product | None:
    roles, pixels = find_roles(layers)
    if len(roles) < 2:
        if options.kind:
            raise InputError(
                f"The bands of {name} ({listing(layers.features)}) do not say which is red or "
                f"near infrared. {_naming_remedy(name)}"
            )
        return None
    centres = {
        role: nm
        for role, band in roles.items()
        if spectral.ROLES[role].low <= (nm := _wavelength(layers, band) or 0)
        and nm <= spectral.ROLES[role].high
    }
    known = _are_reflectance(layers, roles.values())
    unscaled = None if known else _not_reflectance(name, pixels, options)

    facts = tuple(roles.items()), tuple(centres.items()), tuple(options.formulas.items())
    declared = {
        band: each.role
        for band, each in layers.features.items()
        if isinstance(each, ProductBand) and (each.role or each.on_request)
    }
    # Also the roles that no index uses, such as thermal.
    others = {role: band for band, role in declared.items() if role}
    # Landsat's SR_B4 is also just B4.
    others |= {band[3:]: band for band in declared if band.startswith("SR_B")}
    aliases = tuple((others | roles).items())
    all_known = layers.features.keys() <= {*roles.values(), *declared}
    indices, withheld, notes, used = _indices(
        name, tuple(layers.features), aliases, *facts, unscaled, all_known
    )
    defaults = [*layers.features, *(feature.name for feature in indices if not feature.on_request)]
    return Product("multispectral", Indices(layers, indices), defaults, withheld, notes, used)


# The dates of a series have the same bands, and the catalogue is slow to parse.
@functools.lru_cache(maxsize=16)
def _indices(
    name: str,
    bands: Sequence[str],
    aliases: Iterable[tuple[str, str]],
    role_pairs: Iterable[tuple[str, str]],
    centre_pairs: Iterable[tuple[str, float]],
    formula_pairs: Iterable[tuple[str, str]],
    unscaled: str | None,
    all_known: bool,
) -> tuple[dict[Feature, formulas.Term], dict[str, str], list[str], dict[str, spectral.Index]]:
    """The indices that these bands allow, those withheld, notes on those, and the formulas."""
    roles, centres = dict(role_pairs), dict(centre_pairs)
    taken = {band.casefold() for band in bands}
    indices: dict[Feature, formulas.Term] = {
        _alias(role, band): band for role, band in aliases if role.casefold() not in taken
    }
    standard = spectral.STANDARD if "nir" in roles else spectral.VISIBLE
    withheld = {}
    recorded = {key: spectral.recorded(key, text) for key, text in formula_pairs}
    catalogue = spectral.catalogue() | recorded
    for key, index in catalogue.items():
        if key in taken:
            continue
        if cause := _lacking(name, index, roles, centres, all_known):
            withheld[key] = cause
        elif math.isnan(formulas.degree(term := index.term(roles, centres))) and unscaled:
            withheld[key] = unscaled
        else:
            indices[Feature(key, description=index.title, on_request=key not in standard)] = term

    left_out = [key for key in standard if unscaled and withheld.get(key) == unscaled]
    notes = [f"{listing(left_out)} of {name} are left out: {unscaled}"] if left_out else []
    used = {each.name: catalogue[each.name] for each in indices if each.name in catalogue}
    return indices, withheld, notes, used


def answering_to_roles(layers: Layers) -> Layers:
    """A product's bands, too few for any index, under their roles as well."""
    aliases: dict[Feature, formulas.Term] = {
        _alias(each.role, band): band
        for band, each in layers.features.items()
        if isinstance(each, ProductBand) and each.role and each.role not in layers.features
    }
    return Indices(layers, aliases) if aliases else layers


def _alias(role: str, band: str) -> Feature:
    return Feature(role, description=f"The band {band}", on_request=True)


def unrecognised(name: str) -> dict[str, str]:
    """What to say when a raster whose bands have no roles is asked for an index."""
    cause = f"nothing says which band is red or near infrared. {_naming_remedy(name)}"
    return dict.fromkeys(_COMMON_INDICES, cause)


def find_roles(layers: Layers) -> tuple[dict[str, str], NDArray[np.float32]]:
    """The band that plays each role, and some pixels of those bands."""
    usable = [band for band, each in layers.features.items() if each.reducer is Reducer.MEAN]
    declared = _colour_roles(layers) | sensors.product_roles(layers)
    while True:
        roles = _assign(layers, usable, declared)
        bands = list(roles.values())
        if len(bands) < 2 or _are_reflectance(layers, bands):
            return roles, np.empty((0, 0), np.float32)
        pixels = nonzero_pixels(layers, bands)
        # Hyperspectral products blank their bad bands. The next nearest then stands in.
        filled = [(np.abs(values) > 0).any() for values in pixels]
        empty = [
            b for b, ok in zip(bands, filled, strict=True) if not ok and _wavelength(layers, b)
        ]
        if not (empty and any(filled)):
            return roles, pixels
        usable = [band for band in usable if band not in empty]


def _are_reflectance(layers: Layers, bands: Iterable[str]) -> bool:
    """Whether a recognised product says so, which spares looking at its pixels."""
    features = (layers.features[band] for band in bands)
    return all(isinstance(each, ProductBand) and REFLECTANCE in each.unit for each in features)


def _assign(layers: Layers, bands: Sequence[str], declared: Mapping[str, str]) -> dict[str, str]:
    """By a band's name where that is a plain word, else by the nearest wavelength."""
    words = {band: sensors.role_of(band) for band in bands if not sensors.wavelength_of(band)}
    centres = {band: nm for band in bands if (nm := _wavelength(layers, band))}
    words = {band: word or declared.get(band) for band, word in words.items()}
    roles = {}
    for role in spectral.ROLES:
        if len(claimants := [band for band, word in words.items() if word == role]) == 1:
            roles[role] = claimants[0]
    for role, (_, centre, low, high) in spectral.ROLES.items():
        fitting = [
            (abs(nm - centre), band)
            for band, nm in centres.items()
            if low <= nm <= high and not words.get(band) and band not in roles.values()
        ]
        if fitting and role not in roles:
            roles[role] = min(fitting)[1]
    if "nir" not in roles and "nir2" in roles:
        roles["nir"] = roles.pop("nir2")
    return roles


def _wavelength(layers: Layers, band: str) -> float | None:
    return layers.features[band].wavelength or sensors.wavelength_of(band)


def _colour_roles(layers: Layers) -> dict[str, str]:
    """The roles in the file's colour labels, unless those are GDAL's default red, green, blue."""
    file = next(_files(layers), None)
    colours = getattr(file, "colours", [])
    if file is None or list(file.features) != list(layers.features) or not colours:
        return {}
    if colours[:3] == ["red", "green", "blue"] and "nir" not in colours:
        return {}
    pairs = zip(layers.features, colours, strict=True)
    return {band: colour for band, colour in pairs if colour in spectral.ROLES}


def _files(layers: Layers) -> Iterator[Layers]:
    if not layers.upstream:
        yield layers
    for part in layers.upstream:
        yield from _files(part)


def _lacking(
    name: str,
    index: spectral.Index,
    roles: Mapping[str, str],
    centres: Mapping[str, float],
    all_known: bool,
) -> str | None:
    if index.unknown:
        return (
            f"its formula needs {listing(index.unknown)}: a temperature, or a constant fitted to "
            "the scene. Compute it in a raster calculator and give it as a source."
        )
    if absent := [role for role in index.roles if role not in roles]:
        if all_known:
            return f"it needs more bands than {listing(roles)}. Choose another index."
        return f"no band is known to be {' or '.join(absent)}. {_naming_remedy(name)}"
    if absent := [role for role in index.wavelengths if role not in centres]:
        return (
            f"it needs the wavelengths of {listing(absent)}. Put them in the names, as in "
            f"--set {name}.bands=560nm,668nm,842nm."
        )
    return None


def _not_reflectance(name: str, pixels: NDArray[np.float32], options: SourceOptions) -> str | None:
    """Why indices that add constants to their bands would be wrong, if they would."""
    values = np.abs(pixels[~np.isnan(pixels)])
    if len(values):
        bright = np.quantile(values, 0.9)
        if _BRIGHT_REFLECTANCE[0] < bright < _BRIGHT_REFLECTANCE[1]:
            return None
        seen = f"its brighter values are near {bright:.5g}"
    elif options.scale is not None:
        return None
    else:
        seen = "no valid pixel was found to check"
    return (
        f"reflectance from 0 to 1 is needed, but {seen}. Give the product's factor with "
        f"--set {name}.scale=FACTOR (0.0001 if 10000 is full reflectance), and its offset if any."
    )


def _naming_remedy(name: str) -> str:
    return (
        f"Name them in the file's order, as in --set {name}.bands=blue,green,red,rededge,nir, or "
        f"give --set {name}.sensor=NAME."
    )
