"""GLCM texture of any band or feature, as ``NAME_glcm_MEASURE``."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from georaster_est.core.errors import InputError
from georaster_est.core.grid import Window
from georaster_est.rastermath import texture
from georaster_est.rastermath.feature import Feature, Pixels, Reducer
from georaster_est.sources.layers import Layers
from georaster_est.sources.options import SourceOptions

_JOINT = "_glcm_"
_DEFAULT_WINDOW = 5


def with_texture(layers: Layers, options: SourceOptions) -> Layers:
    return layers if layers.everywhere else Textured(layers, options.window or _DEFAULT_WINDOW)


class Textured(Layers):
    def __init__(self, base: Layers, side: int) -> None:
        self.upstream, self.grid, self._side = (base,), base.grid, side
        self.features = _WithTextures(base.features)

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        if all(name in self.upstream[0].features for name in names):
            return self.upstream[0].read(names, window)
        self.read_into(names, window, out := np.empty((len(names), *window.shape), np.float32))
        return out

    def read_into(self, names: Sequence[str], window: Window, out: Pixels) -> None:
        (base,) = self.upstream
        plain = [name for name in names if name in base.features]
        if len(plain) == len(names):
            base.read_into(names, window, out)
            return
        if self._side < 3 or self._side % 2 == 0:
            raise InputError(
                f"Texture needs an odd window of 3 or more, not {self._side}. Correct --set "
                "NAME.window."
            )
        wanted: dict[str, list[str]] = {}
        for name in names:
            if name not in plain:
                band, _, measure = name.rpartition(_JOINT)
                wanted.setdefault(band, []).append(measure)
        inputs, padded = list(dict.fromkeys([*plain, *wanted])), window.pad(self._side // 2)
        values = dict(zip(inputs, base.read(inputs, padded), strict=True))
        layers = {name: values[name][window.within(padded)] for name in plain}
        for band, measures in wanted.items():
            computed = texture.measure(values[band], measures, self._side)
            layers.update(zip((band + _JOINT + each for each in measures), computed, strict=True))
        np.stack([layers[name] for name in names], out=out)


class _WithTextures(Mapping[str, Feature]):
    """Textures are made as they are named. Those of features on request are not listed."""

    def __init__(self, base: Mapping[str, Feature]) -> None:
        self._base = base

    def __getitem__(self, name: str) -> Feature:
        if name in self._base:
            return self._base[name]
        band, _, measure = name.rpartition(_JOINT)
        if measure not in texture.MEASURES or not _is_quantity(self._base[band]):
            raise KeyError(name)
        return Feature(name, description=f"GLCM {measure}", scale_dependent=True, on_request=True)

    def __iter__(self) -> Iterator[str]:
        yield from self._base
        for band, feature in self._base.items():
            if _is_quantity(feature) and not feature.on_request:
                names = (band + _JOINT + measure for measure in texture.MEASURES)
                yield from (name for name in names if name not in self._base)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _is_quantity(feature: Feature) -> bool:
    return feature.reducer in (Reducer.MEAN, Reducer.POWER, Reducer.AMPLITUDE)
