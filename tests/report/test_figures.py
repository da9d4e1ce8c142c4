import base64
import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

import georaster_est as gre
from georaster_est.core.language import in_language
from georaster_est.report.figures import Backdrop, drawing, place, render
from georaster_est.report.meanwhile import drawing_details
from georaster_est.report.page import write_report


def test_a_backdrop_fills_its_axes_the_right_way_up_in_both_formats():
    pixels = np.random.default_rng(0).integers(0, 256, (2, 3, 4), np.uint8)
    pixels[..., 3] = 255
    with drawing():
        axes = place(figure := Figure((5, 4)), 1, 0.5, 3, 1)
        axes.set(xlim=(0, 30), ylim=(20, 0))
        axes.add_image(Backdrop(axes, pixels))
        files = render(figure)
    drawn = np.asarray(Image.open(io.BytesIO(files[".png"])))
    rows, columns = (np.array(at) * 150 for at in ([2.75, 3.25], [1.5, 2.5, 3.5]))
    assert drawn[np.ix_(rows.astype(int), columns.astype(int))] == pytest.approx(
        pixels[..., :3], abs=1
    )
    image = ElementTree.fromstring(files[".svg"]).find(".//{*}image").attrib
    assert [float(image[key]) / 72 for key in ("x", "y", "width", "height")] == [1, 2.5, 3, 1]
    embedded = base64.b64decode(image["{http://www.w3.org/1999/xlink}href"].partition(",")[2])
    assert (np.asarray(Image.open(io.BytesIO(embedded))) == pixels).all()


def test_details_drawn_meanwhile_give_the_same_page_in_the_callers_language(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=["a", "b", "y"])
    table = gre.open_table(frame)
    model = gre.train(table, target="y", features="a,b", model="ridge")
    with in_language("zh"):
        with drawing_details(model, table) as drawn:
            write_report(tmp_path / "a.html", model, table, overwrite=False, drawn=drawn.result())
        write_report(tmp_path / "b.html", model, table, overwrite=False)
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
