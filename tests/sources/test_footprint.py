import numpy as np
from affine import Affine

from georaster_est.core.grid import Grid
from georaster_est.sources.layers import Bare
from georaster_est.sources.scene_checks import footprint


class Swath(Bare):
    """Empty where the row and column add up to less than ``edge``."""

    def __init__(self, edge):
        super().__init__(Grid(None, Affine.identity(), 6000, 6000))
        self.edge, self.reads = edge, 0

    def read(self, names, window):
        self.reads += 1
        return np.full((1, 1, 1), np.nan if window.row + window.col < self.edge else 0, "f4")


def test_a_whole_scene_takes_few_reads():
    scene = Swath(0)
    assert len(footprint(scene, ["a"], scene.grid.window, None)) == 144
    assert scene.reads == 16


def test_an_empty_corner_is_left_out():
    scene = Swath(1200)
    places = footprint(scene, ["a"], scene.grid.window, None)
    assert (len(places), scene.reads) == (141, 144)
    assert places.sum(axis=1).min() > 1200
