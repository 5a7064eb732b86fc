"""A figure that is drawn only when asked for, and its PNG and PDF forms."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bandwise.contract.palette import fonts
from bandwise.report.style import SETTINGS, WIDTH_IN

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DOTS_PER_INCH = 240
_styling = threading.Lock()  # Matplotlib's settings belong to the whole process


@dataclass(frozen=True)
class Chart:
    """One figure of a page."""

    name: str
    """The stem of its files. Never a user's text."""
    title: str
    draw: Callable[[Figure], None]
    """Fills an empty figure. Users' text goes through `palette.literal`."""
    caption: str = ""
    height_in: float = 2.9

    def figure(self) -> Figure:
        """A new Matplotlib figure that pyplot does not manage. Any of Matplotlib's settings that you changed hold."""
        with _house_style(self.height_in, keep_changes=True):
            return self._drawn()

    def _drawn(self) -> Figure:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = Figure(layout="constrained")
        FigureCanvasAgg(figure)
        self.draw(figure)
        return figure

    def files(self) -> tuple[bytes, bytes]:
        """The figure as PNG and as PDF."""
        png, pdf = io.BytesIO(), io.BytesIO()
        with _house_style(self.height_in):
            from PIL import Image

            figure = self._drawn()
            pixels, size = figure.canvas.print_to_buffer()  # type: ignore[attr-defined]
            figure.set_layout_engine(None)  # the layout is slow, so it is computed once for both
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        # A palette makes the file a third of the size, which keeps a page of thirty figures small.
        image = Image.frombytes("RGBA", size, pixels).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        image.save(png, "PNG", dpi=(DOTS_PER_INCH, DOTS_PER_INCH))
        return png.getvalue(), pdf.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.files()[0], {"width": 520}


@contextmanager
def _house_style(height_in: float, keep_changes: bool = False) -> Iterator[None]:
    """Apply our settings to Matplotlib's defaults. The user's own settings are restored afterwards."""
    with _styling:
        import matplotlib.style

        ours: dict[Any, Any] = SETTINGS | {
            "font.family": fonts(),
            "figure.figsize": (WIDTH_IN, height_in),
            "figure.dpi": DOTS_PER_INCH,
        }
        if keep_changes:
            ours = {
                key: each for key, each in ours.items() if matplotlib.rcParams[key] == matplotlib.rcParamsDefault[key]
            }
        with matplotlib.style.context([ours] if keep_changes else ["default", ours]):
            yield
