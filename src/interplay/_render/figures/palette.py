"""Every colour of the figures and the page. The hues are Okabe and Ito's, for colour-blind readers.

Figures are drawn in the light colours, and paler shades are made by opacity alone. The page can then
swap each colour for a CSS variable of the same name, so no two light colours may be equal.
"""

PAPER = "#ffffff"
INK = "#1c2128"
MUTED = "#59636e"
FAINT = "#b9c0c8"
SYNERGY = "#c75400"
REDUNDANCY = "#0069a8"
EFFECT = "#007a5a"
RATE = "#6a4fc0"
GROUPS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a5cc6")

# name: (light, dark)
THEME = {
    "paper": (PAPER, "#14181d"),
    "ink": (INK, "#e6eaee"),
    "muted": (MUTED, "#9da7b2"),
    "faint": (FAINT, "#4d5661"),
    "synergy": (SYNERGY, "#ff9a4d"),
    "redundancy": (REDUNDANCY, "#62b8f0"),
    "effect": (EFFECT, "#4fd1a5"),
    "rate": (RATE, "#8f7ae6"),
    "group-1": (GROUPS[0], "#3d8fe0"),  # the other groups' colours suit both backgrounds
}
