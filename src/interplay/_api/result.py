"""The result of `analyze`: its frames, with the layers that draw and cluster them offered as methods."""

import json
import os
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import pandas as pd

from interplay._checks import is_list
from interplay._errors import InputError
from interplay._files import write_whole
from interplay._scan.findings import Cost, Findings
from interplay._scan.selection import as_records, class_place
from interplay._stats.families import FAMILIES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from interplay._models.term import InteractionTerm


class Result:
    """What `analyze` found. `interactions` is the main answer; the other frames are in bits.

    Attributes
    ----------
    target : str
    family : str
        The family of the regression in which `interactions` were tested.
    classes : tuple of str
        The target's classes. A number is cut into some for the figures in bits alone.
    rows : int
        The rows analyzed, counting frequencies.
    interactions : DataFrame
        Which columns change each other's effect, once every main effect, the covariates and the other
        findings are allowed for. The findings, which have ``q <= alpha``, come first, the strongest
        first; the other terms that were kept follow by ``p``.

        - ``a``, ``b``, ``c``: the term's columns. ``c`` is None for a pair.
        - ``deviance``, ``df``, ``share``: the deviance that the term removes, its parameters, and its
          share of the deviance that the main effects leave.
        - ``p``, ``q``: its test given the findings, and the false-discovery rate over all terms scanned.
        - ``echo_of``: for a term that passed until a finding was allowed for, that finding.
        - ``removable_by``: a scale, "log", "sqrt" or "identity", on which a finding all but vanishes.
        - ``summary``: one sentence, which for a finding gives its sharpest contrast in the data's units.
        - For a fileset, ``beta`` and ``se``: the coefficient of the product of the two SNPs' copies;
          ``p_additive``, ``p_genotypic``: the two tests that ``p`` joins; ``r2``; and for each SNP its
          ``chromosome_``, ``position_``, counted ``allele_``, ``other_allele_`` and ``frequency_``.
        - With a holdout, for each finding, ``holdout_gain``: the deviance that it removes from those rows,
          as fitted to the others; and its 95% interval, from ``holdout_low`` to ``holdout_high``.
    columns : DataFrame
        Each analyzed column, the most informative first: its ``name``, ``type`` and number of ``levels``;
        its ``information`` about the target as counted; its ``adjusted_information``, which leaves out
        what chance would give; the ``p`` and ``q`` of that; and ``read_as``: how and why it was typed.
    pairs : DataFrame
        The pairs that were kept, supported or not, by ``adjusted_gain`` from the highest, or with
        ``by="nonadditive"`` by ``nonadditive_p`` from the lowest.

        - ``a``, ``b``, ``rows``: the two columns, and the rows counted.
        - ``gain``: I(AB;Y) - I(A;Y) - I(B;Y), as counted.
        - ``joint_information``, ``dependence``, ``conditional_dependence``: I(AB;Y), I(A;B), I(A;B|Y).
        - ``adjusted_gain``, ``gain_low``, ``gain_high``: the gain less what chance would give, and its
          95% interval.
        - ``gain_p``, ``gain_q``: is the gain more than chance? ``q`` answers for every pair scanned.
        - ``kind``: "synergy" (more together than apart), "redundancy" (the same information twice), or
          "none" where ``gain_q > alpha``.
        - ``nonadditive``, ``df``: what a logistic model of these two columns gains from their term.
        - ``nonadditive_p``, ``nonadditive_q``: the ``p`` and ``q`` of `interactions`. Only they show that
          one column's effect depends on the other: causes that merely add up have a synergy too.
        - For a PLINK fileset only, ``chromosome_a``, ``position_a``, ``chromosome_b``, ``position_b``:
          where the two SNPs lie; and ``r_squared``: the squared correlation of their allele counts.
    triples : DataFrame
        The triples that were kept, with ``order=3``. Their one test is that of `interactions`.
    skipped : DataFrame
        The ``name`` of each column that was set aside, and the ``reason``.
    warnings : DataFrame
        The ``kind``, ``columns`` and ``message`` of each thing that a reader should know. Kind "leak" is
        a column or pair that all but determines the target, and "simpson" an association that reverses
        within the levels of another column.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.target = findings.target
        self.classes = findings.classes
        self.rows = findings.rows
        self.family = findings.family
        # Copies, so that sorting or editing a frame cannot change the figures and the report.
        self.interactions = findings.interactions.copy()
        self.columns = findings.columns.copy()
        self.triples = findings.triples.copy()
        self.skipped = findings.skipped.copy()
        self.warnings = findings.warnings.copy()

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The pairs that were kept. A fileset's are scanned for their gains when they are first asked for."""
        return self._findings.pairs.copy()

    @cached_property
    def advice(self) -> pd.DataFrame:
        """For each analyzed column, its ``name``, whether to ``keep`` it, and the ``reason``.

        A column of a finding is kept. The others are taken out of a regression, the weakest first, for as
        long as that loses next to nothing on held-out rows. The kept ones come first. This goes over the rows
        again when it is first asked for.
        """
        return self._findings.advice().columns[["name", "keep", "reason"]].copy()

    @property
    def advice_cost(self) -> Cost | None:
        """What dropping all that `advice` drops loses on held-out rows, or None if they are too few.

        ``estimate``, with the 95% interval from ``low`` to ``high``, is a share of the deviance of a model
        with no columns. ``explained`` is the share that the kept columns remove: for "gaussian", R squared.
        """
        return self._findings.advice().cost

    @property
    def inflation(self) -> float | None:
        """For a fileset, the median additive x additive statistic of a sample of pairs, over that of chance.

        It is None for other tables, and for fewer than 100 pairs.
        """
        return self._findings.genome.chance.inflation if self._findings.genome else None

    def table(self, a: str, b: str) -> pd.DataFrame:
        """The counts of two columns: a row for each pair of their levels, and a column for each class."""
        return self._findings.table(a, b)

    def effect(
        self, of: str, by: str | None = None, *, reference: object = None, target_class: object = None
    ) -> pd.DataFrame:
        """The adjusted effect of one column in each group of another, with 95% intervals.

        The regression has the effect in each group, every other column's main effect, and the findings that
        do not hold `of`. Nothing is shrunk, and weights and clusters are those of the analysis.

        Parameters
        ----------
        of : str
            Each of its levels is set against the first. A number has a slope, for each unit.
        by : str
            The groups are its levels, or a number's bins. Without it there is one group, of all rows.
        reference
            The level of `of` to set the others against.
        target_class
            As in `plot_interaction`.

        Returns
        -------
        DataFrame
            ``group``, ``contrast``, ``estimate``, ``low``, ``high``, ``rows`` and ``note``. An estimate is a
            difference for "gaussian", and otherwise a ratio of odds, rates, means or hazards. One that the
            rows cannot tell is NaN, and its note says why. With a holdout, ``holdout_estimate``,
            ``holdout_low`` and ``holdout_high`` come from the same regression on those rows alone. ``attrs``
            has the ``measure``, the ``quantity``, and the right-hand side of a ``formula`` for statsmodels.
        """
        from interplay._scan.effects.subgroups import effect

        return effect(self._findings, of, by, reference, self._label(target_class))

    def term(
        self, a: str, b: str, groups: int | None = None, min_rows: int | None = None
    ) -> "InteractionTerm":
        """The interaction of two columns as a fitted transformer, for a Pipeline, a GLM or a rating engine.

        It is a few groups of their cells, chosen to tell the most beside the main effects. A number is cut
        wherever that tells most, or else at the `bins` that were given for it. A pair that is no finding
        gets a warning.

        Parameters
        ----------
        a, b : str
        groups : int
            At most so many groups, from 2 to 12. By default there are as many as the rows support, or, if
            that does as well, the term is the product of a number with the other column.
        min_rows : int
            The fewest rows in a group. By default one in 200, from 10 to 200.
        """
        from interplay._models.term import InteractionTerm
        from interplay._render.wording import no_finding
        from interplay._scan.effects.term import term_definition

        definition = term_definition(self._findings, a, b, groups, min_rows)
        if not definition["is_finding"]:
            warnings.warn(no_finding(a, b), stacklevel=2)
        return InteractionTerm(definition)

    def dissimilarity(self, *, cutoff: float | None = None) -> pd.DataFrame:
        """The thesis's eq. 7.1 between columns: the more information two share, the closer they are.

        By default a pair of ``kind`` "redundancy" lies at -1 / ``adjusted_gain``, capped at 1,000, where
        all other pairs lie. A `cutoff` in bits (the thesis has 0.001) uses the gain as counted and no test:
        pairs within it lie at 1 / `cutoff`, and synergies at the mean of the other distances.
        """
        from interplay._scan import clusters

        return clusters.dissimilarity(self._findings, cutoff=cutoff)

    def clusters(
        self,
        *,
        method: str = "hierarchical",
        linkage: str = "ward",
        n_clusters: int | None = None,
        cutoff: float | None = None,
    ) -> pd.DataFrame:
        """Group the columns that say the same thing, in part or in whole.

        Parameters
        ----------
        method : "hierarchical", "divisive", "pam" or "fuzzy"
            Cut the dendrogram; split from the top (DIANA); group around medoids; or give each column a
            membership of every cluster (FANNY), starting from the medoids' clusters.
        linkage : "ward", "average", "complete", "single" or "weighted"
            For "hierarchical".
        n_clusters : int
            By default, of the clusterings in which every pair in a cluster is redundant, the one with the
            best silhouette in shares of information.
        cutoff : float
            As in `dissimilarity`.

        Returns
        -------
        DataFrame
            ``name``, ``cluster``, ``keep``, ``information``, ``adjusted_information``, the ``silhouette`` by
            `dissimilarity`, and for "fuzzy" ``membership_1`` and so on. ``keep`` is that of `advice`: several
            columns of a cluster may each add something, or none. ``attrs`` has the mean ``silhouette``, and a
            tree's ``agglomerative_coefficient`` or ``divisive_coefficient``.
        """
        from interplay._scan import clusters

        return clusters.clusters(
            self._findings, method=method, linkage=linkage, n_clusters=n_clusters, cutoff=cutoff
        )

    def plot_interaction(
        self, a: str, b: str, *, ax: "Axes | None" = None, target_class: object = None
    ) -> "Figure":
        """Draw the target's adjusted means by two columns, with 95% intervals and the density of rows.

        `a` goes across, unless only `b` is a number, and each group of the other column has a line or a
        series of points. The other columns and findings are held at their average, and a rate is for one
        unit of exposure. Any two columns will do: if they are no finding, their term is fitted first.

        `target_class` is one of `classes`. By default it is the one that the finding's sentence names, or
        else the modelled one of two, or the commonest of more.
        """
        from interplay._render.figures.interaction import draw_interaction

        profile = self._findings.profiles.of_pair(a, b, self._label(target_class))
        return draw_interaction(profile, ax=ax).captioned()

    def plot_effects(
        self,
        of: str,
        by: str | Sequence[str] | None = None,
        *,
        reference: object = None,
        target_class: object = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw a forest plot: the `effect` of a column over all rows, and in the groups of each of `by`.

        By default those are up to 12 other columns, in the order of `interactions`, each with its ``q``.
        """
        from interplay._render.figures.forest import draw_effects
        from interplay._scan.effects.subgroups import forest

        names = None if by is None else list(map(str, by if is_list(by) else [by]))
        found = forest(self._findings, of, names, reference, self._label(target_class))
        return draw_effects(found, ax=ax).captioned()

    def plot_dendrogram(
        self, *, ax: "Axes | None" = None, linkage: str = "ward", cutoff: float | None = None
    ) -> "Figure":
        """Draw the tree of supported redundancies. `cutoff` is as in `dissimilarity`."""
        from interplay._render.figures.dendrogram import draw_dendrogram

        return draw_dendrogram(self._findings, ax=ax, linkage=linkage, cutoff=cutoff).captioned()

    def plot_map(self, *, ax: "Axes | None" = None, cutoff: float | None = None) -> "Figure":
        """Draw the columns that have a redundancy on a plane, by multidimensional scaling of `dissimilarity`.

        The closer two lie, the more they share. `cutoff` is as in `dissimilarity`.
        """
        from interplay._render.figures.column_map import draw_map

        return draw_map(self._findings, ax=ax, cutoff=cutoff).captioned()

    def plot_graph(
        self, *, ax: "Axes | None" = None, cutoff: Literal["knee"] | float | pd.DataFrame | None = None
    ) -> "Figure":
        """Draw the supported synergies with their adjusted gains, and supported triples as junctions.

        A `cutoff` chooses by the gain as counted, with no test: "knee", as in the thesis; a number of
        bits; or a frame from `interplay.probes`, such as the pragmatic test's, which keeps the positive
        gains of the pairs that it scores above zero. Triples are then left out.
        """
        from interplay._render.figures.graph import draw_graph

        return draw_graph(self._findings, ax=ax, cutoff=cutoff).captioned()

    def plot_matrix(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the adjusted gain of every supported pair, with the columns in the dendrogram's order.

        A dot marks each pair in which one column's effect depends on the other.
        """
        from interplay._render.figures.matrix import draw_matrix

        return draw_matrix(self._findings, ax=ax).captioned()

    def plot_pair(self, a: str, b: str, *, ax: "Axes | None" = None, target_class: object = None) -> "Figure":
        """Draw a class's rate in each cell of two columns, beside what main effects alone would give.

        The levels of `a` go down and those of `b` across; the pair's information diagram follows.
        `target_class` is one of `classes`. By default it is the rarer of two, or of more the one that
        departs most from the main effects.
        """
        from interplay._render.figures.pair import draw_pair

        return draw_pair(self._findings, a, b, ax=ax, target_class=target_class).captioned()

    def plot_qq(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw a fileset's p-values against those of chance, with the inflation factor."""
        from interplay._render.figures.genome import draw_qq

        return draw_qq(self._findings, ax=ax).captioned()

    def plot_genome(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw a fileset's best pairs as arcs between their SNPs, each as high as its p-value is small."""
        from interplay._render.figures.genome import draw_genome

        return draw_genome(self._findings, ax=ax).captioned()

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report, one file that needs no network."""
        from interplay._render import pages

        write_whole(path, pages.render(self._findings))

    def to_graphml(self, path: str | os.PathLike[str]) -> None:
        """Write the supported findings as a graph, for Gephi, Cytoscape or networkx.

        Each column is a node, and each pair that passes either test an edge, with their rows of `columns`
        and `pairs` as attributes. A supported triple is a node of ``kind`` "triple", joined to its columns.
        """
        from interplay._render.graphml import as_graphml

        write_whole(path, as_graphml(self._findings))

    def to_json(self) -> str:
        """Strict JSON with ``rows``, ``target``, ``family``, and each frame as a list of records."""
        names = ("interactions", "columns", "skipped", "warnings", "pairs", "triples")
        frames = {name: as_records(getattr(self._findings, name)) for name in names}
        document = {"rows": self.rows, "target": self.target, "family": self.family, **frames}
        return json.dumps(document, allow_nan=False)

    def _label(self, target_class: object) -> int | None:
        if target_class is None:
            return None
        if not FAMILIES[self.family].has_classes:
            raise InputError(
                f"target_class is for classes, and the family is {self.family}. Leave it out.",
                option="target_class",
            )
        return class_place(self._findings, target_class)

    def _repr_html_(self) -> str:
        from interplay._render import pages

        return pages.notebook_view(self._findings)

    def __repr__(self) -> str:
        kept = len(self.interactions if self._findings.genome else self.pairs)
        return (
            f"<interplay.Result for {self.target!r}: {self.rows:,} rows, {len(self.columns):,} columns, "
            f"{kept:,} of {self._findings.tuples_scanned:,} pairs kept>"
        )
