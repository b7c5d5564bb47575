"""A fileset's scan: its p-values beside chance, and its pairs on the genome."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from interplay._arrays import Floats
from interplay._errors import InputError
from interplay._render import genetics
from interplay._render.figures import palette
from interplay._render.figures.sheet import FONT_SIZE, Sheet
from interplay._render.figures.text import shortened
from interplay._scan.epistasis.genome import Genome
from interplay._scan.findings import Findings
from interplay._scan.selection import Record

_MINUS_LOG_P = "\N{MINUS SIGN}log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} p"
_TESTS = (
    ("additive \N{MULTIPLICATION SIGN} additive", palette.GROUPS[0], "o"),
    ("genotypic", palette.GROUPS[5], "s"),
)
_POINTS = 120  # of each test: all of the best ranks, and ever fewer of the rest
_MOST_LEADS, _MOST_NAMED, _MOST_OTHERS = 30, 6, 20
_GENOME_WIDTH = 430.0


def draw_qq(findings: Findings, *, ax: Axes | None = None) -> Sheet:
    genome, sheet = _genome_of(findings), Sheet(ax, [])
    chance, tests = genome.chance, findings.tuples_scanned
    sheet.title = "The p-values beside chance"
    if not tests:
        sheet.say_only("No pair was scanned.")
        return sheet
    sheet.reserve(210, 190, beside=34, below=32)
    reach = np.log10(2 * tests)
    ceiling, highest = max(2 * reach + 3, 12), 0.0
    for at, (label, colour, marker) in enumerate(_TESTS):
        expected, observed = _quantiles(chance.best[:, at], tests)
        if len(chance.best) < tests:
            bulk = _quantiles(chance.sampled[:, at], len(chance.sampled))
            # The sample's own first few are too uncertain to stand for all the pairs.
            is_new = bulk[0] < min(expected.min(initial=np.inf), np.log10(len(chance.sampled) / 5 + 1))
            expected, observed = np.append(expected, bulk[0][is_new]), np.append(observed, bulk[1][is_new])
        is_cut = observed > ceiling
        style: dict[str, Any] = {"color": colour, "linestyle": "none", "clip_on": False, "in_layout": False}
        sheet.ax.plot(
            expected[~is_cut], observed[~is_cut], marker=marker, ms=2.6, mew=0, label=label, **style
        )
        sheet.ax.plot(
            expected[is_cut], np.full(is_cut.sum(), ceiling - at * ceiling / 25), marker="^", ms=5, **style
        )
        highest = max(highest, observed.max(initial=0))
    sheet.ax.plot([0, reach], [0, reach], color=palette.MUTED, linewidth=0.8, zorder=1)
    sheet.ax.set(xlim=(0, reach * 1.03), ylim=(0, min(max(highest, reach), ceiling) * 1.04))
    _frame(sheet, f"observed {_MINUS_LOG_P}")
    sheet.ax.set_xlabel(f"expected {_MINUS_LOG_P}", **sheet.lettering(color=palette.MUTED))
    sheet.ax.legend(
        loc="upper left",
        frameon=False,
        fontsize=FONT_SIZE,
        labelcolor=palette.INK,
        markerscale=1.8,
        handletextpad=0,
    )
    if chance.inflation is not None:
        factor = f"\N{GREEK SMALL LETTER LAMDA} = {chance.inflation:.2f}"
        sheet.write(0.97, 0.07, factor, FONT_SIZE + 1, transform=sheet.ax.transAxes, ha="right")
    sheet.caption = (
        f"{genetics.inflation(genome)} Without interactions, the points follow the line, or fall under it "
        "where cells are sparse. Each finding is one point, since its echoes are tested given it."
    ) + " Triangles lie higher than they are drawn." * bool(highest > ceiling)
    return sheet


def draw_genome(findings: Findings, *, ax: Axes | None = None) -> Sheet:
    genome, frame = _genome_of(findings), findings.interactions
    is_lead = frame["q"] <= findings.settings["alpha"]
    leads = frame[is_lead].head(_MOST_LEADS).to_dict("records")
    others = (
        frame[~is_lead & frame["echo_of"].isna() & (frame["p"] < 1)].head(_MOST_OTHERS).to_dict("records")
    )
    sheet = Sheet(ax, [*genome.extents, *(pair[side] for pair in leads for side in "ab")])
    sheet.title = "The pairs on the genome"
    sheet.reserve(_GENOME_WIDTH, 190, beside=34, below=32)
    starts = _draw_chromosomes(sheet, genome)
    bar = np.log10(max(findings.tuples_scanned, 1) / findings.settings["alpha"])
    ceiling = max(3 * bar + 3, 20)

    def places(pair: Record) -> list[float]:
        return [
            starts[genome.contigs[pair[f"chromosome_{side}"]]] + pair[f"position_{side}"] for side in "ab"
        ]

    heights = [min(-np.log10(pair["p"]), ceiling) for pair in (*leads, *others)]
    top, turn, taken = 1.15 * max([bar, *heights]), np.linspace(0, np.pi, 41), list[tuple[float, float]]()
    width = float(np.ptp(sheet.ax.get_xlim()))
    for at, (pair, height) in enumerate(zip((*leads, *others), heights, strict=True)):
        (left, right), leading = places(pair), at < len(leads)
        across = (left + right) / 2 + (right - left) / 2 * np.cos(turn)
        style = (
            {"color": palette.EFFECT, "lw": 1.6, "zorder": 3}
            if leading
            else {"color": palette.FAINT, "lw": 0.7}
        )
        (arc,) = sheet.ax.plot(across, height * np.sin(turn), **style)  # type: ignore[arg-type]
        sheet.mark(
            arc, (pair["a"], pair["b"]), f"{pair['a']} and {pair['b']}: p {genetics.p_value(pair['p'])}"
        )
        middle = (
            np.clip(across[20] - sheet.ax.get_xlim()[0], 0.15 * width, 0.85 * width) + sheet.ax.get_xlim()[0]
        )
        is_free = all(abs(middle - x) > 0.3 * width or abs(height - y) > 0.06 * top for x, y in taken)
        if leading and is_free and len(taken) < _MOST_NAMED:
            taken.append((middle, height))
            label = " \N{MULTIPLICATION SIGN} ".join(shortened([pair["a"], pair["b"]], 14))
            sheet.write(middle, height + 0.01 * top, label, FONT_SIZE - 1, va="bottom", zorder=4)
    echoes = [place for pair in frame[frame["echo_of"].notna()].to_dict("records") for place in places(pair)]
    sheet.ax.plot(
        np.unique(echoes),
        np.zeros(len(set(echoes))),
        marker=2,
        ms=6,
        ls="none",
        color=palette.SYNERGY,
        zorder=4,
    )
    sheet.ax.axhline(bar, color=palette.MUTED, linewidth=0.7, linestyle=(0, (4, 3)))
    sheet.ax.set_ylim(-0.035 * top, top)
    _frame(sheet, _MINUS_LOG_P)
    sheet.caption = (
        "An arc joins a pair's two SNPs, and rises to its p"
        f"{f', or to 1e-{ceiling:.0f} at most' * (ceiling in heights)}. "
        f"{'Findings are green, and the next best pairs' if leads else 'The best pairs are'} grey. "
        f"The dashed line is Bonferroni's bound.{' Orange ticks mark the SNPs of echoes.' * bool(echoes)}"
    )
    return sheet


def _genome_of(findings: Findings) -> Genome:
    if findings.genome is None:
        raise InputError(
            "This figure is for the pairs of a PLINK fileset, scanned without weights, clusters or triples."
        )
    return findings.genome


def _quantiles(log_p: Floats, tests: int) -> tuple[Floats, Floats]:
    """Minus the expected and the observed logarithms, for the first of so many `tests`."""
    ranks = np.unique(np.geomspace(1, max(len(log_p), 1), _POINTS).round().astype(int))[: len(log_p)]
    return -np.log10((ranks - 0.5) / tests), -log_p[ranks - 1] / np.log(10)


def _draw_chromosomes(sheet: Sheet, genome: Genome) -> dict[str, float]:
    """Lay them end to end, and give the place of each one's position zero."""
    firsts, lasts = np.array(list(genome.extents.values()), np.float64).T
    least = max((lasts - firsts).sum(), 1) / 100
    widths = np.maximum(lasts - firsts, least)
    gap = widths.sum() / 250
    lefts = np.cumsum(widths + gap) - widths - gap
    ax, total, style = sheet.ax, lefts[-1] + widths[-1], sheet.lettering(FONT_SIZE - 1, palette.MUTED)
    colours = [(palette.MUTED, palette.FAINT)[at % 2] for at in range(len(lefts))]
    ax.bar(lefts, 0.03, widths, align="edge", color=colours, transform=ax.get_xaxis_transform())
    ax.set_xlim(-gap, total + gap)
    names = shortened(list(genome.extents), 10)
    if len(names) == 1 and lasts[0] > firsts[0]:
        ticks = [
            own for own in MaxNLocator(7).tick_values(firsts[0], lasts[0]) if firsts[0] <= own <= lasts[0]
        ]
        ax.set_xticks(np.array(ticks) - firsts[0], [f"{own / 1e6:g}" for own in ticks], **style)
        ax.set_xlabel(f"chromosome {names[0]}, Mb", **sheet.lettering(color=palette.MUTED))
    else:
        shown, reached = {}, -np.inf
        for name, middle in zip(names, lefts + widths / 2, strict=True):
            half = (sheet.width_of(name, size=FONT_SIZE - 1) / 2 + 1) * total / _GENOME_WIDTH
            if middle - half > reached:
                shown[middle], reached = name, middle + half
        ax.set_xticks(list(shown), list(shown.values()), **style)
        ax.set_xlabel("chromosome", **sheet.lettering(color=palette.MUTED))
    return dict(zip(genome.extents, lefts - firsts, strict=True))


def _frame(sheet: Sheet, upwards: str) -> None:
    ax = sheet.ax
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.tick_params(labelsize=(FONT_SIZE - 1) * sheet.scale)
    ax.grid(visible=True, axis="y", color=palette.FAINT, alpha=0.35, linewidth=0.6)
    ax.set_axisbelow(True)
    ax.set_ylabel(upwards, **sheet.lettering(color=palette.MUTED))
