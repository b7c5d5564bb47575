"""An additive model's points, as rulers that can be read and summed by hand."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from interplay._arrays import Floats
from interplay._render.figures import palette
from interplay._render.figures.sheet import FONT_SIZE, Sheet, dot_diameters
from interplay._render.figures.text import shortened
from interplay._render.wording import counted

_MOST_RULERS = 20
_WIDTH, _ROW = 560.0, 48.0
_SMALL = FONT_SIZE - 1.5
_LANES = (9, -9, 18, -18)  # where a label may stand, above or below its ruler
_PROBABILITIES = (0.5, 0.1, 0.9, 0.01, 0.99, 0.3, 0.7, 0.001, 0.999)


class Ruler(NamedTuple):
    name: str
    levels: Sequence[str]
    points: Floats  # what each level adds to the log odds
    rows: Floats


def plot_nomogram(
    rulers: Sequence[Ruler], log_odds: float, label: str, against: str, *, ax: Axes | None = None
) -> Figure:
    """`log_odds` are those of `label` to `against`, before any points are added."""
    shown = sorted(rulers, key=lambda ruler: (-abs(ruler.points) @ ruler.rows, ruler.name))[:_MOST_RULERS]
    sheet = Sheet(ax, [label, against, *(text for ruler in shown for text in (ruler.name, *ruler.levels))])
    label, against = shortened([label, against])
    sheet.title = f"What speaks for {label}, against {against}"
    if not shown:
        sheet.say_only("No column has two levels or more.")
        return sheet.captioned()
    sheet.caption = (
        "Read each column's points off the top scale, add them, and find the total on the bottom one: it "
        f"gives the probability of {label} among these two classes. Points are natural log odds. "
        "A larger dot has more rows. Crowded rare levels have no label."
    )
    if hidden := len(rulers) - len(shown):
        sheet.caption += f" The total also needs {counted(hidden, 'weaker column')}, not shown."
    names = shortened([ruler.name for ruler in shown])
    bottom = (len(shown) + 1) * _ROW
    sheet.reserve(_WIDTH, bottom + _ROW, beside=sheet.width_of(*names, "probability") + 12)
    sheet.ax.set(xlim=(0, _WIDTH), ylim=(bottom + 0.5 * _ROW, -0.5 * _ROW), xticks=[])
    heights = [0, *(_ROW * np.arange(1, len(shown) + 1)), bottom - 9, bottom + 9]
    sheet.ax.set_yticks(heights, ["points", *names, "total", "probability"], **sheet.lettering())

    ticks = _round_ticks(min(r.points.min() for r in shown), max(r.points.max() for r in shown))
    _draw_scale(sheet, ticks, 0)
    for x in _across(ticks, ticks):
        sheet.ax.plot([x, x], [0, bottom - _ROW / 2], color=palette.FAINT, alpha=0.35, lw=0.5, zorder=0)
    for place, ruler in enumerate(shown, 1):
        _draw_ruler(sheet, ruler, _across(ruler.points, ticks), place * _ROW)
    _draw_total(sheet, rulers, log_odds, bottom)
    return sheet.captioned()


def _round_ticks(low: float, high: float) -> Floats:
    return np.asarray(MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(min(low, -0.1), max(high, 0.1)))


def _across(values: Floats, ticks: Floats) -> Floats:
    return np.asarray(np.interp(values, ticks[[0, -1]], [16, _WIDTH - 16]))


def _draw_scale(sheet: Sheet, ticks: Floats, y: float) -> None:
    places = _across(ticks, ticks)
    sheet.ax.plot(places[[0, -1]], [y, y], color=palette.INK, lw=0.8)
    sheet.ax.vlines(places, y - 3, y, color=palette.INK, lw=0.8)
    for x, tick in zip(places, ticks.round(9) + 0.0, strict=True):
        sheet.write(x, y - 9, f"{tick:g}".replace("-", "\N{MINUS SIGN}"), _SMALL)


def _draw_ruler(sheet: Sheet, ruler: Ruler, places: Floats, y: float) -> None:
    sheet.ax.plot([places.min(), places.max()], [y, y], color=palette.MUTED, lw=0.8, zorder=1)
    areas = (sheet.scale * dot_diameters(ruler.rows / ruler.rows.sum(), 2.5, 7)) ** 2
    sheet.ax.scatter(places, np.full(len(places), y), areas, color=palette.GROUPS[0], lw=0, zorder=2)
    labels, ends = shortened(ruler.levels, 24), (places.argmin(), places.argmax())
    taken: dict[int, list[tuple[float, float]]] = {lane: [] for lane in _LANES}
    for level in sorted(range(len(places)), key=lambda level: (level not in ends, -ruler.rows[level]))[:64]:
        half = sheet.width_of(labels[level], size=_SMALL) / 2 + 3
        x = float(np.clip(places[level], half, _WIDTH - half))
        for lane, spans in taken.items():
            if all(abs(x - other) >= half + reach for other, reach in spans):
                spans.append((x, half))
                sheet.write(x, y - lane, labels[level], _SMALL)
                stem = [y, y - lane + 4 * np.sign(lane)]
                sheet.ax.plot([places[level]] * 2, stem, color=palette.FAINT, lw=0.6, zorder=1)
                break


def _draw_total(sheet: Sheet, rulers: Sequence[Ruler], log_odds: float, y: float) -> None:
    # Past these totals the probability is 0 or 1 to three places.
    low = max(sum(ruler.points.min() for ruler in rulers), -7 - log_odds)
    ticks = _round_ticks(low, min(sum(ruler.points.max() for ruler in rulers), 7 - log_odds))
    _draw_scale(sheet, ticks, y)
    totals = np.log(_PROBABILITIES) - np.log1p(-np.array(_PROBABILITIES)) - log_odds
    totals = totals[(totals >= ticks[0]) & (totals <= ticks[-1])]
    totals = np.append(totals, ticks) if len(totals) < 3 else totals
    written: list[float] = []
    for x, total in zip(_across(totals, ticks), totals, strict=True):
        if all(abs(x - other) > 26 for other in written):
            written.append(x)
            sheet.ax.plot([x, x], [y, y + 3], color=palette.INK, lw=0.8)
            sheet.write(x, y + 10, f"{100 / (1 + np.exp(-total - log_odds)):.3g}%", _SMALL)
