"""Result data in; figures out.

Each figure has one ``draw_*`` function, which fills a `Sheet`. The ``plot_*`` functions hand that
sheet's figure to the user, and the report turns the same sheet into SVG.
"""

from interplay._render.figures.dendrogram import plot_dendrogram
from interplay._render.figures.graph import plot_graph
from interplay._render.figures.matrix import plot_matrix
from interplay._render.figures.pair import plot_pair

__all__ = ["plot_dendrogram", "plot_graph", "plot_matrix", "plot_pair"]
