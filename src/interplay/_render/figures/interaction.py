"""Two columns' adjusted means: lines for a number, points for levels, and the rows underneath."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator
from matplotlib.transforms import Bbox, TransformedBbox
from scipy.special import expit, logit

from interplay._arrays import Floats
from interplay._render import wording
from interplay._render.figures import palette
from interplay._render.figures.sheet import FONT_SIZE, SLANT, Sheet
from interplay._render.figures.text import number, shortened
from interplay._scan.adjusted.profiles import Profile

_WIDTH, _HEIGHT = 270.0, 150.0
_STRIP = 0.15  # of the height, for the rows
_COLOURS = [palette.GROUPS[at] for at in (0, 5, 2, 3, 1)]
_DASHES: list[Any] = ["solid", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2, 2.5))]
_MARKERS = "osD^v"
_RAREST = 1e-4  # An axis of ratios goes no closer to zero than this share of its range.
_CHANCES = (
    (0.0001, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999),
    (0.001, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 0.997, 0.999),
)


def draw_interaction(profile: Profile, *, ax: Axes | None = None) -> Sheet:
    sheet = Sheet(ax, [profile.across, profile.by, profile.measure, *profile.groups, *profile.levels])
    across, by = shortened([profile.across, profile.by], 30)
    measure = shortened([profile.measure], 56)[0]
    sheet.title = f"{measure[0].upper()}{measure[1:]}, by {across} and {by}"
    if np.isnan(profile.means).all():
        sheet.say_only("No group of these two columns has rows enough for a mean.")
        return sheet
    sheet.caption = f"{wording.adjusted_means(profile.scale)} {remarks(profile)}".strip()
    places, step = _draw_across(sheet, profile)
    _draw_means(sheet, profile, places, step)
    _draw_upwards(sheet, profile)
    _draw_rows(sheet, profile, places, step)
    sheet.ax.set_xlabel(across, **sheet.lettering(color=palette.MUTED))
    sheet.ax.set_ylabel(textwrap.fill(measure, 30), **sheet.lettering(color=palette.MUTED))
    return sheet


def remarks(profile: Profile) -> str:
    """What this picture leaves out."""
    sentences = ["Not every group is shown."] * (not profile.is_whole)
    if profile.released:
        names = wording.listed(shortened(profile.released, 60))
        sentences.append(
            f"The means do not allow for {names}, which cannot stay the same as these two change."
        )
    return " ".join(sentences)


def _draw_across(sheet: Sheet, profile: Profile) -> tuple[Floats, float]:
    """Give each point's place, and the room of a level. Levels stand to the right of any scale."""
    ax, levels = sheet.ax, shortened(profile.levels, 20)
    start, end, step, ticks = -0.5, -0.5, 1.0, profile.ticks
    if len(profile.positions):
        start, end = profile.edges.min(), profile.edges.max()
        step = (end - start) / 5
        locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=not (profile.positions % 1).any())
        rounds = [at for at in locator.tick_values(start, end) if start <= at <= end]
        ticks = ticks or [(at, number(at)) for at in rounds]
    apart = end + step * (np.arange(len(levels)) + 0.5 + 0.3 * bool(ticks))
    labels = [*(label for _, label in ticks), *levels]
    width = _WIDTH if len(levels) <= 8 else min(_WIDTH / 8 * len(levels), 1.3 * _WIDTH)
    slanted = (widest := sheet.width_of(*labels)) > width / len(labels) - 3
    ax.set_xticks(
        [*(at for at, _ in ticks), *apart], labels, **sheet.lettering(), **(SLANT if slanted else {})
    )
    ax.set_xlim(start, apart[-1] + step / 2 if levels else end)
    ax.tick_params(axis="x", length=3)
    ax.spines["bottom"].set(visible=True, color=palette.FAINT)
    lines = _draw_key(sheet, profile, width)
    sheet.reserve(width, _HEIGHT, beside=50, below=44 + 13 * lines + 0.6 * widest * slanted)
    return np.append(profile.positions, apart), step


def _draw_key(sheet: Sheet, profile: Profile, width: float) -> int:
    """Give its number of lines. Groups differ by dash and marker as well as by colour."""
    labels, is_curve = shortened(profile.groups, 26), len(profile.positions) > 0
    handles = [
        Line2D(
            [],
            [],
            color=colour,
            ls=dashes if is_curve else "none",
            marker=marker * bool(profile.levels),
            ms=4,
        )
        for colour, dashes, marker, _ in zip(_COLOURS, _DASHES, _MARKERS, labels, strict=False)
    ]
    per_line = int(np.clip(width // (sheet.width_of(*labels) + 30), 1, len(labels)))
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "alignment": "left"}
    if sheet.is_borrowed:  # Above the user's axes stands the title.
        place, per_line = {"loc": "best"}, 1
    spacing: dict[str, Any] = {
        "borderpad": 0,
        "columnspacing": 0.9,
        "handletextpad": 0.4,
        "labelspacing": 0.25,
    }
    key = sheet.ax.legend(
        handles,
        ["group"] * len(labels),
        ncols=per_line,
        frameon=False,
        fontsize=FONT_SIZE,
        **place,
        **spacing,
    )
    for text, label in zip(key.get_texts(), labels, strict=True):  # A legend drops labels such as _a.
        text.set(text=label, **sheet.lettering())
    key.set_title(shortened([profile.by], 40)[0])
    key.get_title().set(**sheet.lettering(color=palette.MUTED))
    return math.ceil(len(labels) / per_line)


def _shifts(profile: Profile, step: float) -> Floats:
    count = len(profile.groups)
    return np.asarray(step * min(0.16, 0.7 / count) * (np.arange(count) - (count - 1) / 2))


def _bounds(profile: Profile) -> tuple[float, float]:
    """Where an event never or always happens, the mean stops at the picture's edge."""
    if profile.scale == "identity":
        return -math.inf, math.inf
    least = max(_RAREST * np.nanmax(profile.means), 1e-300)
    return least, 1 - max(
        _RAREST * (1 - np.nanmin(profile.means)), 1e-12
    ) if profile.scale == "logit" else math.inf


def _draw_means(sheet: Sheet, profile: Profile, places: Floats, step: float) -> None:
    ax, on_scale = sheet.ax, np.arange(len(places)) < len(profile.positions)
    bounds = _bounds(profile)
    for group, shift in enumerate(_shifts(profile, step)):
        means, low, high = (own[group].clip(*bounds) for own in (profile.means, profile.low, profile.high))
        colour, shown = _COLOURS[group], ~np.isnan(means)
        along = shown & on_scale & ((shown & on_scale).sum() > 1)
        if along.any():
            ax.fill_between(places[along], low[along], high[along], color=colour, alpha=0.16, lw=0)
            ax.plot(places[along], means[along], color=colour, ls=_DASHES[group], lw=1.6)
        if (alone := shown & ~along).any():
            at = (places + shift * ~on_scale)[alone]
            ax.vlines(at, low[alone], high[alone], color=colour, lw=1.1)
            ax.plot(at, means[alone], _MARKERS[group], color=colour, ms=4 * sheet.scale)


def _draw_upwards(sheet: Sheet, profile: Profile) -> None:
    """The axis has the family's scale, on which effects that merely add up give parallel lines."""
    ax = sheet.ax
    link: Any = {"identity": np.asarray, "logit": logit, "log": np.log}[profile.scale]
    inverse: Any = {"identity": np.asarray, "logit": expit, "log": np.exp}[profile.scale]
    bounds, shown = _bounds(profile), ~np.isnan(profile.means)
    means, low, high = (link(own[shown].clip(*bounds)) for own in (profile.means, profile.low, profile.high))
    # A few wide intervals may run off the picture, where they would flatten all else.
    slack = max(0.25 * np.ptp(means), 1.5 * float(np.median(high - means)))
    bottom, top = max(low.min(), means.min() - slack), min(high.max(), means.max() + slack)
    margin = 0.04 * (top - bottom) or 0.01 * max(abs(top), 1)
    bottom, top = bottom - margin, top + margin
    ax.set_yscale({"identity": "linear"}.get(profile.scale, profile.scale))
    ticks = round_ticks(profile.scale, inverse(bottom), inverse(top))
    labels = [f"{number(100 * at)}%" if profile.scale == "logit" else number(at) for at in ticks]
    ax.set_yticks(ticks, labels, **sheet.lettering(color=palette.MUTED))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.set_ylim(inverse(bottom - (top - bottom) * _STRIP / (1 - _STRIP)), inverse(top))
    ax.grid(axis="y", color=palette.FAINT, lw=0.5, alpha=0.6)
    ax.set_axisbelow(True)
    for artist in (*ax.lines, *ax.collections):
        artist.set_clip_box(TransformedBbox(Bbox([[0, _STRIP], [1, 1.02]]), ax.transAxes))


def round_ticks(scale: str, low: float, high: float) -> list[float]:
    """The roundest values of which there are three or more."""
    choices: list[Any] = []
    if scale != "identity":
        powers = 10.0 ** np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        choices = [powers, np.outer(powers, [1, 3]).ravel(), np.outer(powers, [1, 2, 5]).ravel()]
        choices = list(_CHANCES) if scale == "logit" and high > 0.3 else choices
    choices.append(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3).tick_values(low, high))
    inside = [[float(at) for at in own if low <= at <= high] for own in choices]
    return next((own for own in inside if len(own) >= 4), None) or next(
        (own for own in inside if len(own) >= 3), inside[-1]
    )


def _draw_rows(sheet: Sheet, profile: Profile, places: Floats, step: float) -> None:
    """Stacked along a scale, and side by side under a level."""
    ax, bins, shifts = sheet.ax, len(profile.positions), _shifts(profile, step)
    tallest = max(profile.rows[:, :bins].sum(axis=0).max(initial=0), profile.rows.max())
    heights = profile.rows / tallest * (_STRIP - 0.02)
    tops = np.hstack([heights[:, :bins].cumsum(axis=0), heights[:, bins:]])
    half = 0.45 * (shifts[1] - shifts[0]) if len(shifts) > 1 else 0.1 * step
    for colour, shift, own, top in zip(_COLOURS, shifts, heights, tops, strict=False):
        edges = np.vstack([profile.edges, places[bins:, None] + shift + [-half, half]])
        bars = [
            [(left, high - height), (right, high - height), (right, high), (left, high)]
            for (left, right), height, high in zip(edges, own, top, strict=True)
            if height
        ]
        style: dict[str, Any] = {
            "color": colour,
            "alpha": 0.5,
            "lw": 0,
            "transform": ax.get_xaxis_transform(),
        }
        ax.add_collection(PolyCollection(bars, **style), autolim=False)
    sheet.write(-0.015, 0.05, "rows", FONT_SIZE - 1, ha="right", color=palette.MUTED, transform=ax.transAxes)
