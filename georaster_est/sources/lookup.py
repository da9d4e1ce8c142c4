"""What a name or a glob means among the features of some sources."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from georaster_est.core.errors import InputError
from georaster_est.rastermath.feature import Feature, split_statistic
from georaster_est.sources.source import Source
from georaster_est.sources.views import series


@dataclass(frozen=True)
class Found:
    """A feature, its source, and its ``local`` name within that source."""

    source: Source
    local: str
    feature: Feature
    suffix: str = ""
    """That of a statistic over an area, such as ``_p95``."""
    derived: bool = False
    """Whether ``local`` is the user's own feature. Its source is the one that sets its dates."""

    @property
    def full_name(self) -> str:
        return (self.local if self.derived else self.source.full_name(self.local)) + self.suffix

    def statistic(self, suffix: str) -> "Found | None":
        feature = self.feature.statistic(suffix)
        return replace(self, feature=feature, suffix=suffix) if feature else None


def candidates(sources: Collection[Source], name: str) -> list[Found]:
    """The feature of that full name, else those that have it as their name within a source."""
    owners = [each for each in sources if name.startswith(each.name)]
    alike = [found for each in sources if (found := _lookup(each, name, name))]
    # A band that is called height_p95 is no percentile of another.
    real = [each for each in alike if not each.suffix]
    for source in sorted(owners, key=lambda each: -len(each.name)):
        rest = name.removeprefix(source.name)
        local = rest[1:] if rest.startswith(".") else None
        if local is None and len(source.bands) == 1 and rest[:1] in ("", "_"):
            local = source.bands[0] + rest
        if local and (found := _lookup(source, local, name)):
            return real if real and found.suffix not in ("", "_sd") else [found]
    return real or alike


def dating_source(sources: Iterable[Source]) -> Source:
    """Of those behind a derived feature, the one that is strictest about a plot's date."""
    return min(sources, key=lambda each: (not each.dated, len(each.dates) == 1, each.reach.days))


def refuse_statistic(name: str, base: Feature) -> None:
    if base.reducer == "mode":
        raise InputError(
            f"There is no '{name}', because {base.name} holds classes. For the share of one class, "
            f'add --derive "share={base.name}==CODE".'
        )


def globbed(pattern: str, known: Sequence[tuple[str, str, Feature]]) -> list[str]:
    """The names that a glob matches. Each known feature has its full name and its long one."""

    def matches(stem: str, suffix: str) -> list[tuple[str, bool]]:
        return [
            (name + suffix, feature.on_request)
            for name, long, feature in known
            if any(fnmatchcase(each.casefold(), stem.casefold()) for each in (name, long))
            if not suffix or (feature.reducer != "mode" and feature.statistic(suffix))
        ]

    stem, suffix = split_statistic(pattern)
    found = (suffix != "_sd" and matches(pattern, "")) or matches(stem, suffix)
    return [name for name, on_request in found if not on_request] or [name for name, _ in found]


def _lookup(source: Source, local: str, name: str) -> Found | None:
    features = source.product.layers.features
    if local not in features:
        folded = source.spellings.get(local.casefold(), ())
        local = folded[0] if len(folded) == 1 else local
    if local in features:
        return Found(source, local, replace(features[local], name=name))
    if source.dated and (feature := series.look_back_feature(features, local)):
        return Found(source, local, replace(feature, name=name))
    stem, suffix = split_statistic(local)
    base = _lookup(source, stem, name) if suffix else None
    return base and base.statistic(suffix)
