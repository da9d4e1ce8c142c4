"""Where a window's pixels lie on a grid in another CRS, without reprojecting each of them."""

import numpy as np

from georaster_est.core.grid import Coordinates, Grid, Window, quantise

# Every 16th position is exact and the rest are interpolated: 2 cm off at 60 m pixels.
_LATTICE = 16
# Where that would be off by this many source pixels, as at a pole or a seam, all are exact.
_MOST_ERROR = 0.02


def window_positions(grid: Grid, source: Grid, window: Window) -> tuple[Coordinates, Coordinates]:
    """The rows and columns of ``source`` at the centres of the pixels in a window of ``grid``.

    They are quantised, do not depend on the window, and are not finite where a CRS has no place.
    """
    rows = np.arange(window.row, window.row + window.height)
    cols = np.arange(window.col, window.col + window.width)
    above, (before, across) = rows // _LATTICE, np.divmod(cols, _LATTICE)
    knots = np.meshgrid(
        np.arange(above[0] - 1, above[-1] + 3) * _LATTICE + 0.5,
        np.arange(before[0] - 1, before[-1] + 3) * _LATTICE + 0.5,
        indexing="ij",
    )
    above, before = above - above[0], before - before[0]

    def spread_out(exact: Coordinates) -> Coordinates:
        with np.errstate(invalid="ignore"):
            wide = exact.take(before, 1) + np.diff(exact).take(before, 1) * (across / _LATTICE)
            found = np.diff(wide, axis=0)[:, None] * (np.arange(_LATTICE) / _LATTICE)[:, None]
            found += wide[:-1, None]
        found = found.reshape(-1, window.width)[window.row % _LATTICE :][: window.height]
        return quantise(found, out=found)

    at_knots = np.array(grid.positions_in(source, *knots))
    found = spread_out(at_knots[0, 1:-1, 1:-1]), spread_out(at_knots[1, 1:-1, 1:-1])
    if (bent := _bent(at_knots)).any():
        row, col = np.nonzero(bent[above][:, before])
        exact = grid.positions_in(source, rows[row] + 0.5, cols[col] + 0.5)
        found[0][row, col], found[1][row, col] = quantise(exact[0]), quantise(exact[1])
    return found


def _bent(knots: Coordinates) -> Coordinates:
    """The squares of a lattice, less its outer ring, in which interpolation would be wrong."""
    middle = knots[:, 1:-1, 1:-1]
    with np.errstate(invalid="ignore"):
        down = knots[:, 2:, 1:-1] + knots[:, :-2, 1:-1] - 2 * middle
        across = knots[:, 1:-1, 2:] + knots[:, 1:-1, :-2] - 2 * middle
        smooth = (np.abs(down) + np.abs(across) <= 8 * _MOST_ERROR).all(axis=0)

    def at_any_corner(flags: Coordinates) -> Coordinates:
        return flags[1:, 1:] | flags[1:, :-1] | flags[:-1, 1:] | flags[:-1, :-1]

    return at_any_corner(~smooth) & at_any_corner(np.isfinite(middle[0]))
