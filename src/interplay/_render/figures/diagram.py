"""The information diagram of two columns and the target (Fig. 5.1 of the thesis).

Lengths are in points, and y grows downwards. The page draws its own from the same measurements.
"""

from collections.abc import Sequence

from matplotlib.colors import to_rgba
from matplotlib.patches import Circle

from interplay._render.figures import palette
from interplay._render.figures.sheet import FONT_SIZE, Sheet
from interplay._render.figures.text import bits
from interplay._scan.crosstabs import Regions

WIDTH, HEIGHT = 220, 216
RADIUS = 62
CIRCLES = {"a": (77, 80), "b": (143, 80), "y": (110, 136)}
NAMES = {"a": (54, 8), "b": (166, 8), "y": (110, 208)}
NAME_ROOM = 18  # letters
REGIONS = {
    "a": (47, 68),
    "b": (173, 68),
    "y": (110, 168),
    "ab": (110, 59),
    "ay": (72, 125),
    "by": (148, 125),
    "gain": (110, 100),
}


def figures(regions: Regions) -> list[str]:
    """Write the seven figures, in the order of `REGIONS`."""
    return [bits(round(getattr(regions, region), 4), signed=region == "gain") for region in REGIONS]


def draw_diagram(sheet: Sheet, left: float, top: float, regions: Regions, labels: Sequence[str]) -> None:
    """`labels` name the two columns, then the target."""
    for (circle, (x, y)), label in zip(CIRCLES.items(), labels, strict=True):
        colour = palette.RATE if circle == "y" else palette.MUTED
        style = {"fc": to_rgba(colour, 0.1), "ec": colour, "lw": 0.8 * sheet.scale}
        sheet.ax.add_patch(Circle((left + x, top + y), RADIUS, **style))
        sheet.write(left + NAMES[circle][0], top + NAMES[circle][1], label)
    for (region, (x, y)), figure in zip(REGIONS.items(), figures(regions), strict=True):
        weight = "bold" if region == "gain" else "normal"
        sheet.write(left + x, top + y, figure, FONT_SIZE - 1, fontweight=weight)
