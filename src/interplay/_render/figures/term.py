"""One term of the additive model: a curve, dots, or heat maps."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from matplotlib.patches import Patch, Rectangle, StepPatch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from interplay._arrays import Flags, Floats, Integers
from interplay._render.figures import palette
from interplay._render.figures.sheet import FONT_SIZE, SLANT, Sheet
from interplay._render.figures.text import number, shortened
from interplay._render.views import TermView
from interplay._scan.crosstabs import largest

_MOST_DOTS, _MOST_LEVELS, _MOST_PANELS = 30, 40, 24
_BARS = 50
_WIDEST = 720.0
_SMALL = FONT_SIZE - 2


def draw_term(view: TermView, *, ax: Axes | None = None) -> Sheet:
    texts = [*view.names, *view.classes, view.unit, *(level for own in view.levels for level in own)]
    sheet = Sheet(ax, texts)
    view = view._replace(
        names=shortened(view.names, 28),
        levels=[shortened(own, 26) for own in view.levels],
        classes=shortened(view.classes, 22),
        unit=shortened([view.unit], 40)[0],
    )
    sheet.title = " \N{MULTIPLICATION SIGN} ".join(view.names) + f": effect on the {view.unit}"
    if len(view.names) > 1:
        sheet.caption = _draw_maps(sheet, view)
        return sheet
    outputs = largest(view.rows @ np.abs(view.values), len(palette.GROUPS))
    sheet.caption = (_draw_curve if len(view.cuts) > 1 else _draw_dots)(sheet, view, outputs)
    if view.classes:
        _draw_classes(sheet, [view.classes[output] for output in outputs])
    if len(outputs) < len(view.classes):
        sheet.caption += f" Only the {len(outputs)} classes that it moves most are shown."
    return sheet


def _key_width(sheet: Sheet, view: TermView) -> float:
    return sheet.width_of(*view.classes) + 40 if view.classes else 0


def _draw_curve(sheet: Sheet, view: TermView, outputs: Integers) -> str:
    """Special values and the missing one stand apart, on the right."""
    ax, bins, labels = sheet.ax, len(view.cuts) + 1, view.levels[0]
    if len(view.knots):  # The picture ends with the rows, though a trend may go on.
        first, last = np.flatnonzero(view.rows[:bins])[[0, -1]]
        shown = slice(first, last + 1)
        borders = np.array([view.knots[first], *view.cuts[first:last], view.knots[last]])
    else:  # The end bins have no bounds, so each is as wide as its neighbour, or else wide enough to see.
        shown, widths = slice(bins), np.maximum(np.diff(view.cuts)[[0, -1]], np.ptp(view.cuts) / 40)
        borders = np.array([view.cuts[0] - widths[0], *view.cuts, view.cuts[-1] + widths[1]])
    step = np.ptp(borders) / 7
    apart = borders[-1] + step * np.arange(1, len(labels) - bins + 1)
    for place, (output, colour) in enumerate(zip(outputs, palette.GROUPS, strict=False)):
        values, reach = view.values[:, output], 2 * view.errors[:, output]
        low, high = (values - reach)[shown], (values + reach)[shown]
        if len(view.knots):
            ax.fill_between(view.knots[shown], low, high, color=colour, alpha=0.18, lw=0)
            ax.plot(view.knots[shown], values[shown], color=colour, lw=1.5)
        else:
            band = ax.stairs(high, borders, baseline=low, fill=True, color=colour, alpha=0.18, lw=0)
            band.sticky_edges.y.clear()
            ax.stairs(values[shown], borders, baseline=None, color=colour, lw=1.5)
        shift = 0.5 * step * ((place + 0.5) / len(outputs) - 0.5)
        ax.errorbar(apart + shift, values[bins:], reach[bins:], fmt="o", color=colour, ms=4, lw=1)
    places, ticks = zip(*_ticks(view, borders), *zip(apart, labels[bins:], strict=True), strict=True)
    slanted = (width := sheet.width_of(*ticks)) > 40
    beside = 60 + _key_width(sheet, view)
    sheet.reserve(270 + 20 * len(apart), 170, beside=beside, below=34 + 0.6 * width * slanted)
    ax.set_xticks(places, ticks, **sheet.lettering(), **(SLANT if slanted else {}))
    ax.set_xlim(borders[0], apart[-1] + step / 2 if len(apart) else borders[-1])
    ax.axhline(0, color=palette.FAINT, lw=0.8, zorder=0)
    ax.tick_params(length=3, labelsize=FONT_SIZE * sheet.scale)
    ax.set_xlabel(view.names[0], **sheet.lettering(color=palette.MUTED))
    _name_the_effect(sheet, ax.yaxis, view)
    _draw_density(sheet, view.rows[shown], borders)
    ends = "The effect is level beyond the picture."
    if len(view.knots) and shown != slice(0, bins):
        ends = f"The trend goes on from {labels[0]} to {labels[bins - 1]}, and is level beyond."
    return (
        "Zero is the average row. Bands reach two standard errors each way, and grey bars show where the "
        f"rows are. {ends}"
    )


def _ticks(view: TermView, borders: Floats) -> list[tuple[float, str]]:
    if view.ticks:
        wanted = np.linspace(view.cuts[0], view.cuts[-1], 4)
        nearest = np.abs(np.array([at for at, _ in view.ticks]) - wanted[:, None]).argmin(axis=1)
        return [view.ticks[at] for at in np.unique(nearest)]
    is_whole = not (2 * view.cuts % 1).any()
    rounds = MaxNLocator(6, steps=[1, 2, 5, 10], integer=is_whole).tick_values(borders[0], borders[-1])
    return [(at, number(at)) for at in rounds if borders[0] <= at <= borders[-1]]


def _draw_density(sheet: Sheet, rows: Floats, borders: Floats) -> None:
    ax, (bottom, top) = sheet.ax, sheet.ax.get_ylim()
    edges = np.linspace(borders[0], borders[-1], _BARS + 1)
    density = np.diff(np.interp(edges, borders, np.append(0, rows.cumsum())))
    ax.set_yticks([at for at in ax.get_yticks() if bottom <= at <= top])
    ax.set_ylim(bottom - 0.16 * (top - bottom), top)
    heights = 0.12 * density / (density.max() or 1)
    bars = StepPatch(heights, edges, color=palette.FAINT, lw=0, transform=ax.get_xaxis_transform())
    ax.add_artist(bars)


def _name_the_effect(sheet: Sheet, axis: Axis, view: TermView) -> None:
    axis.set_major_formatter(FuncFormatter(_plainly))
    axis.set_label_text(
        textwrap.fill(f"effect on the {view.unit}", 36), **sheet.lettering(color=palette.MUTED)
    )


def _plainly(value: float, _place: int | None) -> str:
    return number(value)


def _draw_dots(sheet: Sheet, view: TermView, outputs: Integers) -> str:
    ax, shown = sheet.ax, largest(view.rows * np.abs(view.values).sum(axis=1), _MOST_DOTS)
    if not view.classes:
        shown = shown[np.argsort(-view.values[shown, 0], kind="stable")]
    labels = [view.levels[0][level] for level in shown]
    height = max(len(shown) * (12 + 5 * len(outputs)), 70)
    sheet.reserve(250, height, beside=sheet.width_of(*labels) + 12 + _key_width(sheet, view), below=44)
    for place, (output, colour) in enumerate(zip(outputs, palette.GROUPS, strict=False)):
        heights = np.arange(len(shown)) + 0.7 * ((place + 0.5) / len(outputs) - 0.5)
        reach = 2 * view.errors[shown, output]
        ax.errorbar(view.values[shown, output], heights, xerr=reach, fmt="o", color=colour, ms=4, lw=1)
    ax.axvline(0, color=palette.FAINT, lw=0.8, zorder=0)
    ax.set_ylim(len(shown) - 0.5, -0.5)
    ax.tick_params(axis="x", length=3, labelsize=FONT_SIZE * sheet.scale)
    sheet.name_ticks(ax.yaxis, labels)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    _name_the_effect(sheet, ax.xaxis, view)
    omission = (
        f" Only the {_MOST_DOTS} levels that matter most are shown." if len(shown) < len(view.rows) else ""
    )
    return f"Zero is the average row. Bars reach two standard errors each way.{omission}"


def _draw_classes(sheet: Sheet, labels: list[str]) -> None:
    handles = [Patch(color=colour) for colour in palette.GROUPS[: len(labels)]]
    key = sheet.ax.legend(
        handles,
        ["class"] * len(labels),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        handlelength=1,
    )
    for text, label in zip(key.get_texts(), labels, strict=True):  # A legend drops labels such as _a.
        text.set(text=label, **sheet.lettering())


def _draw_maps(sheet: Sheet, view: TermView) -> str:
    """The two longest axes span each map. Each class and each cell of the other columns has its own."""
    by_length = np.argsort([-size for size in view.rows.shape], kind="stable").tolist()
    (down, across), rest = sorted(by_length[:2]), sorted(by_length[2:])
    order = (*rest, len(view.names), down, across)
    rows = np.broadcast_to(view.rows[..., None], view.values.shape).transpose(order)
    ys, xs = (
        largest(rows.swapaxes(at, 0).reshape(rows.shape[at], -1).sum(1), _MOST_LEVELS) for at in (-2, -1)
    )
    values, errors, counts = (
        table[..., ys, :][..., xs]
        for table in (view.values.transpose(order), view.errors.transpose(order), rows)
    )
    weights = (np.abs(values) * counts).sum(axis=(-2, -1))
    panels = [np.unravel_index(at, weights.shape) for at in largest(weights.ravel(), _MOST_PANELS)]
    headings = [
        [f"{view.names[axis]}: {view.levels[axis][at]}" for axis, at in zip(rest, panel, strict=False)]
        + ([f"class {view.classes[panel[-1]]}"] if view.classes else [])
        for panel in panels
    ]
    y_labels, x_labels = [view.levels[down][at] for at in ys], [view.levels[across][at] for at in xs]

    # From here on, lengths are in points.
    numbered = len(panels) == 1 and max(len(ys), len(xs)) <= 12
    heading_width = sheet.width_of(*(line for lines in headings for line in lines), size=FONT_SIZE - 1)
    wide = max(46 if numbered else 18, max(heading_width, 60 if rest else 200 / len(panels)) / len(xs))
    high = max(30 if numbered else 14, 130 / len(ys) / len(panels))
    head = 11 * len(headings[0]) + 10 * bool(headings[0])
    high = max(high, (sheet.width_of(view.names[down]) - head) / len(ys))  # The axis has room for its name.
    step_x, step_y = wide * len(xs) + 14, high * len(ys) + head
    fitting = max(int(_WIDEST / step_x), 1)
    per_line = next((n for n in weights.shape[::-1] if 1 < n <= fitting), min(fitting, len(panels)))
    lines = -(-len(panels) // per_line)
    width, height = per_line * step_x - 14, lines * step_y
    slanted = (label_width := sheet.width_of(*x_labels)) > wide - 4
    sheet.reserve(
        width, height, beside=sheet.width_of(*y_labels) + 100, below=30 + 0.6 * label_width * slanted
    )

    # Values within their errors stay pale.
    limit = max(float(np.abs(values).max()), 3 * float(np.median(errors))) or 1.0
    # With about fifty shades or more, matplotlib would draw the key as a bitmap.
    shades = [to_rgba(palette.GROUPS[5 if x > 0 else 0], 0.8 * abs(x)) for x in np.linspace(-1, 1, 47)]
    norm = Normalize(-limit, limit)
    colours = ScalarMappable(norm, ListedColormap(shades))
    for place, (panel, heading) in enumerate(zip(panels, headings, strict=True)):
        left, top = place % per_line * step_x, place // per_line * step_y + head
        x, y = left + wide * np.arange(len(xs) + 1), top + high * np.arange(len(ys) + 1)
        sheet.ax.pcolormesh(x, y, values[panel], cmap=colours.cmap, norm=norm)
        frame = Rectangle((left, top), x[-1] - left, y[-1] - top, fill=False, ec=palette.FAINT, clip_on=False)
        sheet.ax.add_patch(frame)
        sheet.write(left, top - 3, "\n".join(heading), FONT_SIZE - 1, ha="left", va="bottom")
        middles = np.meshgrid(x[1:] - wide / 2, y[1:] - high / 2)
        _mark_cells(sheet, np.stack([*middles, values[panel], errors[panel]]), counts[panel] > 0, numbered)
    x_ticks = np.add.outer(step_x * np.arange(per_line), wide * (np.arange(len(xs)) + 0.5))
    y_ticks = np.add.outer(step_y * np.arange(lines) + head, high * (np.arange(len(ys)) + 0.5))
    sheet.ax.set_xticks(
        x_ticks.ravel(), x_labels * per_line, **sheet.lettering(), **(SLANT if slanted else {})
    )
    sheet.ax.set_yticks(y_ticks.ravel(), y_labels * lines, **sheet.lettering())
    sheet.ax.set(xlim=(0, width), ylim=(height, 0))
    sheet.ax.set_ylabel(view.names[down], **sheet.lettering(color=palette.MUTED))
    sheet.ax.set_xlabel(view.names[across], **sheet.lettering(color=palette.MUTED))
    _draw_key(sheet, colours, width, height)
    certainty = (
        "Under each value is its standard error."
        if numbered
        else "A dot marks a value over two standard errors from zero."
    )
    cut = len(panels) < weights.size or values.shape[-2:] != rows.shape[-2:]
    omission = " Only the commonest levels and the strongest maps are shown." if cut else ""
    knots = [name for name, smooth in zip(view.names, view.smooth, strict=True) if smooth]
    between = (
        f" Between the values of {' and '.join(knots)} that are shown, it runs straight." if knots else ""
    )
    crosses = "" if counts.all() else " A cross has no rows."
    return f"What each cell adds to the columns' own effects.{between} {certainty}{crosses}{omission}"


def _mark_cells(sheet: Sheet, cells: Floats, occupied: Flags, numbered: bool) -> None:
    """`cells` holds four grids: x, y, the value and its standard error."""
    sheet.ax.plot(*cells[:2, ~occupied], "x", color=palette.FAINT, ms=4 * sheet.scale, mew=0.7)
    if not numbered:
        sure = occupied & (np.abs(cells[2]) > 2 * cells[3])
        sheet.ax.plot(*cells[:2, sure], "o", color=palette.INK, ms=2 * sheet.scale)
        return
    digits = int(np.clip(1 - np.floor(np.log10(np.abs(cells[2]).max() / 2 or 1)), 0, 6))
    for x, y, value, error in cells[:, occupied].T:
        sheet.write(x, y - 5, f"{value:+.{digits}f}".replace("-", "\N{MINUS SIGN}"), in_layout=False)
        sheet.write(x, y + 7, f"\N{PLUS-MINUS SIGN}{error:.{digits}f}", _SMALL, in_layout=False)


def _draw_key(sheet: Sheet, colours: ScalarMappable, width: float, height: float) -> None:
    share = min(1.0, 160 / height)
    inset = sheet.ax.inset_axes((1 + 12 / width, 1 - share, 10 / width, share), facecolor="none")
    sheet.figure.colorbar(colours, cax=inset, format=FuncFormatter(_plainly))
    inset.tick_params(color=palette.FAINT, labelcolor=palette.MUTED, labelsize=(FONT_SIZE - 1) * sheet.scale)
    inset.spines[:].set_visible(False)
