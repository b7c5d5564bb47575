"""Write the choice of columns as the result's frame, with a reason for each."""

from functools import cached_property

import pandas as pd

from interplay._scan.advice.choice import Choice, Scanned, choose
from interplay._scan.findings import Advice
from interplay._threads import one_blas_thread

_ADDS = "It adds to what the other kept columns tell."
_POOLED = "It is one of many weak columns that add something together, though none is sure alone."
_UNJUDGED = "Too few rows bear on the target to show that it adds nothing."
_SILENT = "No effect of it was found, alone or in an interaction."
_LEAK = " It all but determines the target: if that is a leak, leave it out and ask again."


class Adviser:
    """`columns`, `pairs` and `warnings` are the frames of the findings, which the reasons draw on."""

    def __init__(
        self,
        scanned: Scanned,
        columns: pd.DataFrame,
        pairs: pd.DataFrame,
        warnings: pd.DataFrame,
        alpha: float,
    ) -> None:
        self._scanned, self._names = scanned, scanned.predictors.table.schema.names
        self._columns, self._pairs, self._warnings, self._alpha = columns, pairs, warnings, alpha

    def advice(self) -> Advice:
        return self._advice

    @cached_property
    def _advice(self) -> Advice:
        with one_blas_thread():
            choice = choose(self._scanned)
        kept = self._kept(choice)
        leaks = self._warnings.loc[self._warnings["kind"] == "leak", "columns"]
        leaking = {names[0] for names in leaks if len(names) == 1}
        rows = [(name, True, why + _LEAK * (name in leaking), kind) for name, (why, kind) in kept.items()]
        stand_ins, covered = self._stand_ins(set(kept)), self._covered(any_kept=bool(kept))
        originals = {self._names[copy]: self._names[original] for copy, original in choice.copies.items()}
        trifles = {self._names[column] for column in choice.trifles}
        has_prediction = self._scanned.regression.response.prediction is not None  # It may hold any effect.
        for name, q in self._columns[["name", "q"]].to_numpy():
            if originals.get(name) in kept:
                rows.append((name, False, f"It only recodes {originals[name]!r}.", "covered"))
            elif name in stand_ins:
                rows.append((name, False, f"{covered} It overlaps most with {stand_ins[name]!r}.", "covered"))
            elif name not in kept:
                tells = q <= self._alpha or name in trifles or has_prediction
                rows.append((name, False, covered, "covered") if tells else (name, False, _SILENT, "silent"))
        frame = pd.DataFrame(rows, columns=["name", "keep", "reason", "kind"], dtype=object)
        return Advice(frame.astype({"keep": bool}), choice.cost)

    def _kept(self, choice: Choice) -> dict[str, tuple[str, str]]:
        names, kept = self._names, {}
        for column in choice.in_findings:
            strongest = next(columns for columns in self._scanned.findings if column in columns)
            partners = " and ".join(repr(names[other]) for other in strongest if other != column)
            kept[names[column]] = f"It interacts with {partners}.", "finding"
        kept |= {names[column]: (_ADDS if choice.cost else _UNJUDGED, "adds") for column in choice.adding}
        return kept | {names[column]: (_POOLED, "pooled") for column in choice.pooled}

    def _stand_ins(self, kept: set[str]) -> dict[str, str]:
        """For a dropped column, the kept one with which it is most redundant."""
        pairs = self._pairs.loc[self._pairs["kind"] == "redundancy", ["adjusted_gain", "a", "b"]].to_numpy()
        overlaps = [
            (round(gain, 12), partner, name)
            for gain, a, b in pairs
            for name, partner in ((a, b), (b, a))
            if partner in kept and name not in kept
        ]
        return {name: partner for _, partner, name in sorted(overlaps, reverse=True)}

    def _covered(self, *, any_kept: bool) -> str:
        response = self._scanned.predictors.response
        given = {
            "the kept columns": any_kept,
            "the covariates": bool(self._scanned.predictors.covariates),
            "the offset or exposure": response.offset is not None,
            "your model's prediction": response.prediction is not None,
        }
        beside = " and ".join(name for name, is_given in given.items() if is_given)
        return f"On held-out rows it adds next to nothing{f' beside {beside}' if beside else ''}."
