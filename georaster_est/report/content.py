"""What every report is made of, whether it is saved as a web page or as a Word file."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Literal, NamedTuple

from georaster_est.report import wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone = Literal["plain", "caution", "warning"]


class Share(float):
    """A fraction of 1, which is shown as a percentage."""


class PValue(float):
    """Shown to three decimals, or as less than that."""


class Span(NamedTuple):
    """An interval: one cell in the page, and two in the workbook."""

    low: float
    high: float


Cell = str | int | float | Span | datetime.date | None


class Column(NamedTuple):
    name: str
    unit: str = ""
    decimals: int | None = None
    """By default, each number has three significant digits, and a percentage is whole."""

    @property
    def title(self) -> str:
        return wording.with_unit(self.name, self.unit)

    def text(self, cell: Cell) -> str:
        if isinstance(cell, Span):
            if isinstance(cell.low, Share):
                return wording.span(100 * cell.low, 100 * cell.high, "%", self.decimals or 0)
            return wording.span(*cell, decimals=self.decimals)
        if isinstance(cell, Share):
            exact = self.decimals is not None and cell == cell
            return (
                wording.amount(100 * cell, "%", self.decimals) if exact else wording.percent(cell)
            )
        if isinstance(cell, PValue):
            return "<0.001" if cell < 0.001 else wording.number(cell, 3)
        if isinstance(cell, Real):
            whole = isinstance(cell, Integral)
            return wording.number(float(cell), 0 if whole else self.decimals)
        return wording.NOTHING if cell is None else str(cell)


@dataclass(frozen=True)
class Listing:
    """A numbered table, which also goes into the workbook."""

    caption: str
    columns: list[Column]
    rows: list[Sequence[Cell]]


@dataclass(frozen=True)
class Facts:
    """Names, each with its value in words."""

    rows: list[tuple[str, str]]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Verbatim:
    """A command or a file's text. With a ``title``, a page folds it away and Word omits it."""

    text: str
    title: str = ""


@dataclass(frozen=True)
class Picture:
    name: str
    """For its files: letters, digits and hyphens, the same in every language."""
    caption: str
    files: dict[str, bytes]
    """By their endings."""
    wide: bool


Part = str | Listing | Facts | Bullets | Verbatim | Picture


@dataclass
class Section:
    """Parts under a heading, in the order that they are added. An empty section is left out."""

    title: str
    detail: bool = False
    """Whether it belongs at the back, with what only a specialist reads."""
    parts: list[Part] = field(default_factory=list)

    def say(self, *sentences: str) -> None:
        self.parts.append(wording.joined(*sentences))

    def show(self, name: str, figure: "Figure", *caption: str) -> None:
        """Build the figure and call this inside :func:`figures.drawing`."""
        # A verdict alone, as QGIS shows after each verb, needs no matplotlib.
        from georaster_est.report.figures import HALF, render

        wide = figure.get_figwidth() > HALF
        self.parts.append(Picture(name, wording.joined(*caption), render(figure), wide))

    def tabulate(
        self, caption: str, columns: Iterable[str | Column], rows: Iterable[Sequence[Cell]]
    ) -> None:
        typed = [Column(each) if isinstance(each, str) else each for each in columns]
        self.parts.append(Listing(caption, typed, list(rows)))

    def state(self, facts: Iterable[tuple[str, str]]) -> None:
        """Add the facts that have a value."""
        if rows := [(name, value) for name, value in facts if value]:
            self.parts.append(Facts(rows))

    def enumerate(self, items: Sequence[str]) -> None:
        if items:
            self.parts.append(Bullets(items))


@dataclass(frozen=True)
class Verdict:
    """What a reader must know, in plain words."""

    tone: Tone
    headline: str
    sentences: list[str] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)
    """A few numbers to show large, by their names."""


@dataclass(frozen=True)
class Chapter:
    """All about one subject, such as a target. Its name is a heading only if there are several."""

    name: str
    verdict: Verdict | None
    sections: list[Section]


@dataclass(frozen=True)
class Document:
    kind: str
    """Shown small above the title, such as 'Map report'."""
    title: str
    chapters: list[Chapter]
    closing: list[Section] = field(default_factory=list)
    """About all chapters, at the very end."""
    remark: str | None = None
    """A line that must be seen before anything else."""
