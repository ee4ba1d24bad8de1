"""A matplotlib figure measured in points. It has no `Axes`: making and laying those out is most of a plot's cost."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.sax.saxutils import escape

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from truerisk.core.table import Array
from truerisk.reports.chart import INK
from truerisk.reports.lettering import FAMILY, families, printable

PIXELS_A_POINT = 2

# A user's matplotlibrc must not change the figures.
matplotlib.rcdefaults()
matplotlib.rcParams.update(
    {
        "font.sans-serif": [FAMILY, "Arial"],
        "svg.fonttype": "none",
        "svg.hashsalt": "truerisk",
        "text.hinting": "no_hinting",
        "text.parse_math": False,
    }
)


@contextmanager
def _any_characters() -> Iterator[None]:
    """One that no installed font has is left to the viewer's fonts in an SVG, and is a box in a PNG."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class Sheet:
    """Things are drawn in the order in which they are added. y runs upwards."""

    def __init__(self, width: float, height: float) -> None:
        self._figure = Figure((width / 72, height / 72), dpi=72 * PIXELS_A_POINT)
        self._points = Affine2D().scale(1 / 72) + self._figure.dpi_scale_trans

    def _add(self, artist: Artist, within: Bbox | None) -> None:
        artist.set_transform(self._points)
        artist.set_zorder(1)
        if within is not None:
            artist.set_clip_box(TransformedBbox(within, self._points))
        self._figure.add_artist(artist)

    def line(self, x: Any, y: Any, colour: str, within: Bbox | None = None, **look: Any) -> None:
        self._add(Line2D(x, y, color=colour, solid_capstyle="butt", **look), within)

    def fill(self, x: Array, y: Array, colour: str, within: Bbox | None = None, alpha: float = 1) -> None:
        """Rings, with NaN between them."""
        kept = ~np.isnan(x + y)
        if kept.any():
            codes = np.where(np.append(True, ~kept[:-1]), Path.MOVETO, Path.LINETO)
            path = Path(np.column_stack([x, y])[kept], codes[kept])
            self._add(PathPatch(path, facecolor=colour, alpha=alpha, linewidth=0), within)

    def box(self, left: float, bottom: float, right: float, top: float, colour: str) -> None:
        self.fill(np.array([left, right, right, left]), np.array([bottom, bottom, top, top]), colour)

    def text(
        self, x: float, y: float, text: str, size: float, align: Any = "left", colour: str = INK, upright: bool = False
    ) -> None:
        """One line, with the middle of its small letters at y; or, reading upwards, at x."""
        x, y = (x + 0.33 * size, y) if upright else (x, y - 0.33 * size)
        look: dict[str, Any] = {"size": size, "family": families(text), "rotation": 90 * upright}
        self._add(Text(x, y, text, color=colour, horizontalalignment=align, rotation_mode="anchor", **look), None)

    @_any_characters()
    def svg(self, title: str, description: str) -> bytes:
        written = io.StringIO()
        FigureCanvasSVG(self._figure).print_svg(written, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        attributes, _, body = written.getvalue().partition("<svg ")[2].partition(">")
        about = f"<title>{escape(printable(title))}</title><desc>{escape(printable(description))}</desc>"
        return f'<svg role="img" {attributes}>{about}{body}'.encode()

    @_any_characters()
    def png(self, title: str, description: str) -> bytes:
        canvas, written = FigureCanvasAgg(self._figure), io.BytesIO()
        canvas.draw()
        about = PngInfo()
        about.add_itxt("Title", printable(title))
        about.add_itxt("Description", printable(description))
        image = Image.frombuffer("RGBA", canvas.get_width_height(physical=True), canvas.buffer_rgba()).convert("RGB")
        image.save(written, "png", pnginfo=about, dpi=(self._figure.dpi,) * 2, compress_level=2)
        return written.getvalue()
