"""What every figure shares: its axes, its lettering, its heading, and what its parts stand for."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from interplay._arrays import Floats
from interplay._errors import InputError
from interplay._render.figures import palette
from interplay._render.figures.text import font_families

FONT_SIZE = 9.0  # points, as are all lengths here
SLANT: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
_POINTS_PER_INCH = 72


class Mark(NamedTuple):
    """What a part of a figure stands for. The page makes tooltips and links to pairs from it."""

    columns: tuple[str, ...]
    description: str


class NotebookFigure(Figure):
    """A figure that shows in a notebook even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


class Sheet:
    """One figure in the making, on the user's axes or on new ones.

    `texts` are all the user's names that it may show: they decide the fonts.
    """

    def __init__(self, ax: Axes | None, texts: Iterable[str]) -> None:
        if ax is not None and not isinstance(ax, Axes):
            raise InputError(f"ax is a {type(ax).__name__}. Give one matplotlib Axes, or None for new ones.")
        self.is_borrowed = ax is not None
        if ax is None:
            figure = NotebookFigure(layout="constrained", facecolor=palette.PAPER)
            FigureCanvasAgg(figure)
            ax = figure.add_subplot(facecolor="none")
        self.ax = ax
        self.figure: Figure = ax.figure.figure  # The second step leaves a subfigure.
        self.title = ""
        self.caption = ""
        self.marks: dict[str, Mark] = {}
        self.shape_marks: dict[str, list[Mark]] = {}  # for each shape of a collection
        self.scale = 1.0  # below 1 where the user's axes are smaller than the drawing
        self._families = font_families(texts)
        ax.grid(visible=False)
        ax.spines[:].set_visible(False)
        ax.tick_params(which="both", length=0, color=palette.FAINT, labelcolor=palette.MUTED)

    def reserve(self, width: float, height: float, *, beside: float = 0, below: float = 0) -> None:
        """Ask for axes of this size, with room for the labels beside and below them."""
        if self.is_borrowed:
            box = self.ax.get_position().transformed(self.ax.figure.transSubfigure)
            room = np.array(box.size) * _POINTS_PER_INCH / self.figure.dpi
            self.scale = float(min(1, *(room / (width, height))))
        else:
            inches = np.array([width + beside + 12, height + below + 12]) / _POINTS_PER_INCH
            self.figure.set_size_inches(*inches)

    def lettering(self, size: float = FONT_SIZE, color: str = palette.INK) -> dict[str, Any]:
        """Give the properties of a text that is shown as it is written, dollar signs and all."""
        plain = {"parse_math": False, "usetex": False, "fontfamily": self._families}
        return {**plain, "fontsize": max(size * self.scale, 1), "color": color}

    def write(self, x: float, y: float, text: str, size: float = FONT_SIZE, **style: Any) -> Text:
        """Write one line, centred on a point."""
        return self.ax.text(x, y, text, **{**self.lettering(size), "ha": "center", "va": "center", **style})

    def name_ticks(self, axis: Axis, labels: Sequence[str], **style: Any) -> list[Text]:
        """Put a label at 0, 1, 2 and so on."""
        axis.set_ticks(range(len(labels)), labels, **{**self.lettering(), **style})
        return axis.get_ticklabels()

    def width_of(self, *labels: str, size: float = FONT_SIZE) -> float:
        """Measure the widest of some labels."""
        font = FontProperties(family=self._families, size=size)
        with missing_glyphs_allowed():
            widths = [text_to_path.get_text_width_height_descent(text, font, False)[0] for text in labels]
        return max(widths, default=0.0)

    def mark(self, artist: Artist, columns: Sequence[str], description: str) -> None:
        """Record which columns an artist stands for."""
        key = f"mark-{len(self.marks)}"
        artist.set_gid(key)
        self.marks[key] = Mark(tuple(columns), description)

    def mark_shapes(self, collection: Artist, columns: Iterable[Sequence[str]]) -> None:
        """Record which columns each shape of a collection stands for."""
        key = f"shapes-{len(self.shape_marks)}"
        collection.set_gid(key)
        self.shape_marks[key] = [Mark(tuple(names), "") for names in columns]

    def say_only(self, sentence: str) -> None:
        """Show a sentence where there is nothing to draw."""
        self.reserve(max(self.width_of(sentence) + 20, 360), 40)
        self.ax.set_axis_off()
        self.write(0.5, 0.5, sentence, transform=self.ax.transAxes)

    def captioned(self) -> Figure:
        """Add the title and the caption, which the page sets in HTML instead, and give the figure."""
        if self.is_borrowed:  # The user's layout has room for a title, and no more.
            self.ax.set_title(self.title, **{**self.lettering(), "fontsize": FONT_SIZE + 1})
            return self.figure
        width, height = self.figure.get_size_inches() * _POINTS_PER_INCH
        width = max(width, self.width_of(self.title, size=FONT_SIZE + 3) + 20, 380)
        lines = textwrap.wrap(self.caption, int(width / (0.56 * FONT_SIZE)))
        self.figure.suptitle(self.title, **self.lettering(FONT_SIZE + 3))
        self.figure.supxlabel("\n".join(lines), **self.lettering(FONT_SIZE - 1, palette.MUTED))
        height += 28 + 10 * len(lines)
        self.figure.set_size_inches(width / _POINTS_PER_INCH, height / _POINTS_PER_INCH)
        return self.figure


def dot_diameters(information: Floats, smallest: float, largest: float) -> Floats:
    """Size the columns' dots, so that area grows with information."""
    # The floor keeps a table of noise from showing its luckiest column as a large one.
    share = information.clip(min=0) / information.max(initial=0.01)
    diameters: Floats = np.sqrt(smallest**2 + (largest**2 - smallest**2) * share)
    return diameters


def box(x: float, y: float, half_width: float, half_height: float) -> Floats:
    """Give the corners of a box around a point."""
    left, right, top, bottom = x - half_width, x + half_width, y - half_height, y + half_height
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


@contextmanager
def missing_glyphs_allowed() -> Iterator[None]:
    """Lay out text without complaint about fonts: whatever shows it later may have others."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield
