"""The result of `analyze`: its frames, with the layers that draw and cluster them offered as methods."""

import json
import os
from typing import TYPE_CHECKING, Literal

import pandas as pd

from interplay._files import write_whole
from interplay._findings.findings import Findings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Result:
    """What `analyze` found. All information is in bits.

    Attributes
    ----------
    target : str
    classes : tuple of str
    rows : int
        The rows analyzed, counting frequencies.
    columns : DataFrame
        Each analyzed column, the most informative first.
    pairs : DataFrame
        The pairs that were kept, from the strongest synergy to the strongest redundancy.
    skipped : DataFrame
        The ``name`` of each column that was set aside, and the ``reason``.
    warnings : DataFrame
        The ``kind``, ``columns`` and ``message`` of each thing that a reader should know.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.target = findings.target
        self.classes = findings.classes
        self.rows = findings.rows
        # Copies, so that sorting or editing a frame cannot change the figures and the report.
        self.columns = findings.columns.copy()
        self.pairs = findings.pairs.copy()
        self.skipped = findings.skipped.copy()
        self.warnings = findings.warnings.copy()

    def table(self, a: str, b: str) -> pd.DataFrame:
        """The counts of two columns: a row for each pair of their levels, and a column for each class."""
        return self._findings.table(a, b)

    def dissimilarity(self, *, cutoff: float | None = None) -> pd.DataFrame:
        """The thesis's eq. 7.1 between columns: the more information two share, the closer they are.

        `cutoff` is the gain, in bits, under which a pair counts as independent.
        """
        from interplay._findings import clusters

        return clusters.dissimilarity(self._findings, cutoff=cutoff)

    def clusters(
        self, *, linkage: str = "ward", n_clusters: int | None = None, cutoff: float | None = None
    ) -> pd.DataFrame:
        """Group the columns that say the same thing, and name the best of each group.

        The dendrogram is cut where the silhouette is highest, unless `n_clusters` is given.
        """
        from interplay._findings import clusters

        return clusters.clusters(self._findings, linkage=linkage, n_clusters=n_clusters, cutoff=cutoff)

    def plot_dendrogram(
        self, *, ax: "Axes | None" = None, linkage: str = "ward", cutoff: float | None = None
    ) -> "Figure":
        """Draw the redundancy dendrogram."""
        from interplay import _plots

        return _plots.plot_dendrogram(self._findings, ax=ax, linkage=linkage, cutoff=cutoff)

    def plot_graph(
        self, *, ax: "Axes | None" = None, cutoff: Literal["knee"] | float | None = None
    ) -> "Figure":
        """Draw the synergy graph. `cutoff` is "knee", as in the thesis, or a gain in bits."""
        from interplay import _plots

        return _plots.plot_graph(self._findings, ax=ax, cutoff=cutoff)

    def plot_matrix(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the gain of every pair, with the columns in the dendrogram's order."""
        from interplay import _plots

        return _plots.plot_matrix(self._findings, ax=ax)

    def plot_pair(self, a: str, b: str, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the target's rate in each cell of two columns."""
        from interplay import _plots

        return _plots.plot_pair(self._findings, a, b, ax=ax)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report, one file that needs no network."""
        from interplay import _report

        write_whole(path, _report.render(self._findings))

    def to_json(self) -> str:
        """Strict JSON with ``rows``, ``target``, and each frame as a list of records."""
        names = ("columns", "skipped", "warnings", "pairs")
        frames = {name: getattr(self._findings, name).to_dict("records") for name in names}
        return json.dumps({"rows": self.rows, "target": self.target, **frames}, allow_nan=False)

    def _repr_html_(self) -> str:
        from interplay import _report

        return _report.notebook_view(self._findings)

    def __repr__(self) -> str:
        return (
            f"<interplay.Result for {self.target!r}: {self.rows:,} rows, {len(self.columns):,} columns, "
            f"{len(self.pairs):,} of {self._findings.tuples_scanned:,} pairs kept>"
        )
