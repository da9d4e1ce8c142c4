"""Options as users write them, turned into lists, pairs and limits."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from georaster_est.core.errors import InputError, choices, listing
from georaster_est.workflow.input_types import Pairs

if TYPE_CHECKING:
    from georaster_est.model.response import Response


def as_names(names: object) -> list[str]:
    """A list from a list, or from names separated by commas."""
    items = () if names is None else names
    if isinstance(items, str) or not isinstance(items, Iterable):
        items = str(names).replace("，", ",").split(",")
    return [str(item).strip() for item in items if str(item).strip()]


def as_pairs(pairs: Pairs | None, flag: str) -> dict[str, Any]:
    """A dict from a dict, or from ``KEY=VALUE`` strings."""
    if isinstance(pairs, Mapping):
        return dict(pairs)
    parsed = {}
    for pair in [pairs] if isinstance(pairs, str) else pairs or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{flag} {pair}: write it as KEY=VALUE.")
        parsed[key.strip()] = value.strip()
    return parsed


def by_target(
    given: object, targets: Sequence[str], flag: str, *, shared: bool = True
) -> dict[str, str]:
    """A value for each target that has one, from ``VALUE``, ``NAME=VALUE`` or a dict.

    A bare value is for all targets if it can be ``shared``, and otherwise needs there to be one.
    """
    from georaster_est.tables.headers import folded

    if isinstance(given, Mapping):
        pairs = [(str(name), str(value)) for name, value in given.items()]
    else:
        pairs = [item.rpartition("=")[::2] for item in as_names(given)]
    found: dict[str, str] = {}
    for name, value in pairs:
        named = [each for each in targets if each == name.strip()]
        named = named or [each for each in targets if not name or folded(each) == folded(name)]
        if not named:
            raise InputError(f"{flag} {name}={value}: no such target. {choices(name, targets)}")
        if found.keys() & named:
            raise InputError(
                f"{flag} gives '{named[0]}' two values. Give one, with no comma in it."
            )
        if named[1:] and (name or not shared):
            raise InputError(
                f"{flag} {value} could be for any of {listing(named)}. Name one, as in "
                f'{flag} "{named[0]}={value}".'
            )
        found |= dict.fromkeys(named, value.strip())
    return found


def thresholds(given: object, targets: "Sequence[Response]") -> dict[str, float]:
    """The limits that ``--threshold`` gives to these targets, by name."""
    limits, amounts = {}, [target.name for target in targets if not target.classes]
    if as_names(given) and not amounts:
        raise InputError(
            f"--threshold is for amounts, and '{targets[0].name}' holds classes. Their chances are "
            "in the layer probability."
        )
    for name, text in by_target(given, amounts, "--threshold", shared=False).items():
        limits[name] = math.nan
        with suppress(ValueError):
            limits[name] = float(text)
        if not math.isfinite(limits[name]):
            raise InputError(f"--threshold {text}: give a number in the unit of '{name}'.")
    return limits
