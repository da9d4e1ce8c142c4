"""Draw the part of a report that needs no map, while the map is being made."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from georaster_est.model.model import Model
    from georaster_est.report.content import Section
    from georaster_est.tables.table import Table


@contextmanager
def drawing_details(model: "Model", table: "Table") -> "Iterator[Future[list[list[Section]]]]":
    """Give the result to ``write_report`` as ``drawn``."""

    def draw() -> "list[list[Section]]":
        # Importing matplotlib is a third of the work.
        from georaster_est.report.page import draw_details

        return draw_details(model, table)

    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(copy_context().run, draw)
