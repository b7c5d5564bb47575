"""Numbers and sentences that printed text, figures and the page have in common."""

import math
from collections.abc import Sequence

import pandas as pd

from interplay._scan.effects.subgroups import Forest
from interplay._scan.findings import Advice, Findings
from interplay._stats.families import FAMILIES

NAMES_SHOWN, NAMES_HELD = 8, 60  # The second is for a page, where a list can be unfolded.
ADDING_UP = "Causes that add up show a synergy too: each is easier to see once the other is known."
_AXES = {"identity": "", "logit": " on this axis of log odds", "log": " on this logarithmic axis"}
_SCALES = {"identity": "the target's own scale", "logit": "the log odds", "log": "the log of the mean"}
_SCORE_HEADINGS = {
    "kl": "KL (nats)",
    "error_rate": "error rate",
    "information_score": "information (bits)",
    "deviance": "mean deviance",
    "absolute_error": "mean absolute error",
    "gini": "Gini",
    "lift": "lift",
}


def bits(value: float, *, signed: bool = False) -> str:
    """Write bits to four decimals, or to two digits where that would show only zeros."""
    sign = "+" if signed and value else ""
    return f"{value:{sign}.1e}" if 1e-12 < abs(value) < 5e-5 else f"{value:{sign}z.4f}"


def number(value: float, digits: int = 3) -> str:
    """Write so many significant digits, or all before the point, with no exponent unless it is extreme."""
    if value and not 1e-9 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value) or 1)), 0)
    written = f"{value:z,.{decimals}f}" if abs(value) >= 1e4 else f"{value:z.{decimals}f}"
    return written.rstrip("0").rstrip(".") if decimals else written


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """Write "1 pair" or "1,770 pairs"."""
    return f"{amount(number)} {noun if number == 1 else plural or noun + 's'}"


def amount(number: float) -> str:
    """Write a count, which weights may have made fractional."""
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def some_names(names: Sequence[str]) -> str:
    rest = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + rest


def more_warnings(count: int, columns: Sequence[str]) -> str:
    return f"{count:,} more of this kind{f', about {some_names(columns)}' if columns else ''}"


def q_value(q: float) -> str:
    """Write a q-value. Far out in a tail, its digits say more than the approximation behind it can."""
    if q < 1e-9:
        return "<1e-09"
    return f"{q:.0e}" if q < 0.001 else f"{q:#.2g}"


def plain_q(q: float) -> str:
    """Write a q-value for readers who may not know the exponent form."""
    return "<0.0001" if q < 1e-4 else f"{q:.2g}"


def strength(q: float) -> str:
    """Put a q-value into words."""
    if q <= 0.01:
        return "very strong" if q <= 0.001 else "strong"
    return "moderate" if q <= 0.05 else "weak"


def percent(share: float) -> str:
    """Write a share so that neither a rare class nor a rare exception is rounded away."""
    if 0.995 <= share < 1 - 1e-9:
        return ">99%"
    if share < 1e-4:
        return "<0.01%" if share > 1e-9 else "0%"
    share += 1e-12  # Halves go up, as in the page's script.
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def explained(share: float) -> str:
    """Write a share of the target's uncertainty, finely enough for small differences to show."""
    return percent(share) if share < 0.01 else f"{share:.1%}".replace("100.0", "100")


def interval(estimate: float, low: float, high: float, *, is_ratio: bool) -> str:
    """Write "0.45 (0.33 to 0.61)", with the decimals that the interval's width calls for."""
    if math.isnan(estimate):
        return "not estimable"
    size = min(high - low, estimate or 1) if is_ratio else high - low
    if not 1e-9 < size < 1e15 or high > 1e4 * size:
        ends = [number(own, 3 if size > 1e-3 * abs(estimate) else 7) for own in (estimate, low, high)]
    else:
        decimals = max(1 - math.floor(math.log10(size)), 2 * is_ratio, 0)
        ends = [f"{own:z,.{decimals}f}" for own in (estimate, low, high)]
    return ends[0] if math.isnan(size) else f"{ends[0]} ({ends[1]} to {ends[2]})"


def who_benefits(forest: Forest) -> list[str]:
    """The overall effect, whether any column changes it, and how far to trust that."""
    overall, measure = forest.overall, forest.overall.attrs["measure"]
    sizes = [
        f"{interval(*ends, is_ratio=measure != 'difference')} {'for ' * (' vs ' in contrast)}{contrast}"
        for contrast, *ends in overall[["contrast", "estimate", "low", "high"]].to_numpy()[:NAMES_SHOWN]
    ]
    sentences = [f"Over all rows, the {measure} is {listed(sizes)}."]
    if notes := overall["note"].dropna().tolist():
        sentences.append(f"It is {notes[0]}.")
    if forest.found:
        caution = overstated("holdout_estimate" in overall)
        sentences.append(f"The effect of {forest.of} depends on {some_names(forest.found)}. {caution}")
    elif forest.is_searched:
        sentences.append(
            "No column is found to change that effect, so the overall figure is the best guess for each "
            "group. A difference too small to show in these rows is not ruled out."
        )
    return sentences


def overstated(is_held: bool) -> str:
    remedy = "The held-out figures are fair." if is_held else "A holdout gives a fair figure."
    return f"Groups that a search picks out look further apart than they are. {remedy}"


def no_finding(a: str, b: str) -> str:
    return f"{a!r} with {b!r} is no finding, so the groups of its term may well be chance."


def of_forest(*, is_held: bool) -> str:
    return (
        "Each group's effect with the other columns allowed for, and its 95% interval"
        f"{'; hollow points are the held-out rows alone' * is_held}. Only q tells whether groups differ: "
        "that one interval reaches the solid line and another does not is no evidence. Groups that a search "
        "picks out look further apart than they are."
    )


def on_the_holdout(gain: float, low: float, high: float) -> str:
    if math.isnan(gain):
        return "The held-out rows have none of its levels."
    verdict = "confirm it" if low > 0 else "refute it" if high < 0 else "neither confirm nor refute it"
    removed = interval(gain, low, high, is_ratio=False)
    return f"The held-out rows {verdict}: there it removes a deviance of {removed}."


def none_stands_out(findings: Findings) -> str:
    if not findings.tuples_scanned:
        return "Nothing found: a pair needs two columns that can be analyzed."
    terms = "pair or triple" if findings.triples_scanned else "pair"
    return f"Nothing found: no {terms}{searched(findings)} stands out from chance."


def searched(findings: Findings) -> str:
    """Say which terms were, unless all. Of the rest, nothing is known."""
    if findings.settings.get("pairs"):
        return " that was asked for"
    involved = findings.settings.get("involving")
    return f" with {listed(involved, 'or') if len(involved) <= 3 else 'a named column'}" if involved else ""


def not_ruled_out(rows: float) -> str:
    return f"An interaction too weak to show in {counted(rows, 'row')} is not ruled out."


def none_interacts(findings: Findings) -> str:
    scope = searched(findings)
    claim = (
        f"No pair{scope} is found to interact" if scope else "No column is found to change another's effect"
    )
    return (
        f"{claim} on {scale(findings)}, once {allowed_for(findings)} are allowed for. "
        f"{not_ruled_out(findings.rows)}"
    )


def how_many(findings: Findings, count: int) -> str:
    """Count the interactions found. Where they fill the frame, `top` may have cut others off."""
    is_cut = count == len(findings.interactions) < findings.tuples_scanned + findings.triples_scanned
    return f"{count:,} or more" if is_cut else f"{count:,}"


def scale(findings: Findings) -> str:
    """Name the scale on which the family's main effects add up."""
    return "the log hazard" if findings.family == "cox" else _SCALES[FAMILIES[findings.family].scale]


def allowed_for(findings: Findings) -> str:
    """Name what each term was tested on top of."""
    return listed(["the main effects", *_given(findings)])


def how_tested(findings: Findings) -> str:
    tested = listed(["the main effects", *_given(findings), "the other findings"])
    return (
        f"Each is tested on {scale(findings)}, on top of {tested}. Its share is the part that it explains "
        f"of the deviance left by {allowed_for(findings)}."
    )


def adjusted_means(scale: str) -> str:
    return (
        "Means with the other columns held at their average, and 95% intervals. Without an interaction, the "
        f"gaps between groups would stay the same{_AXES[scale]}. Bars show where the rows are; the far tails "
        "are left out."
    )


def on_another_scale(findings: Findings, removable_by: str) -> str:
    """Say what it means that a change of scale removes a finding."""
    family = FAMILIES[findings.family]
    mean = "probability" if family.has_classes else "mean"
    if removable_by == "identity":
        return f"Their effects add to the {mean}, so a model with an identity link hardly needs this term."
    if removable_by == "log":
        return f"Their effects multiply the {mean}, so a model on the log scale hardly needs this term."
    return f"A model of the {removable_by} of the target hardly needs this term."


def how_counted(findings: Findings) -> list[str]:
    """Say what the figures in bits leave out that the test of interactions does not."""
    sentences = []
    if findings.family == "cox" and findings.classes == ("0", "1"):
        sentences.append("They take the target as whether the event happened, however late.")
    elif not FAMILIES[findings.family].has_classes:
        sentences.append(f"They take the target as {counted(len(findings.classes), 'class', 'classes')}.")
    if given := _given(findings):
        sentences.append(f"They do not allow for {listed(given, 'or')}.")
    return sentences


def cost_of_dropping(advice: Advice) -> str:
    dropped, cost = int((~advice.columns["keep"]).sum()), advice.cost
    if cost is None:
        return "The rows are too few to tell whether any column can go."
    if not dropped:
        return "No column can go without a loss on held-out rows."
    digits = 1 if cost.explained >= 0.1 else 2  # Counts and rare events are mostly noise.
    lost, low, high, kept = (round(100 * share, digits) for share in cost)
    points = [f"{figure:z.{digits}f}" for figure in (lost, low, high)]
    whole, left = (f"{figure:z.{digits}f}%" for figure in (kept + lost, kept))
    return (
        f"Dropping {counted(dropped, 'column')} takes the deviance explained on held-out rows from {whole} "
        f"to {left}: a cost of {points[0]} points (95% interval {points[1]} to {points[2]})."
    )


def listed(words: Sequence[str], joint: str = "and") -> str:
    """Write "a and b" or "a, b and c"."""
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else words[0]


def _given(findings: Findings) -> list[str]:
    options = ("covariates", "exposure", "offset", "prediction")
    return [f"the {option}" for option in options if findings.settings.get(option) not in (None, [])]


def score_columns(scores: pd.DataFrame, plus_minus: str) -> dict[str, list[str]]:
    """Write each cross-validated score with its standard error, under its heading."""
    columns = {}
    for score, heading in _SCORE_HEADINGS.items():
        if score in scores:
            digits = 3 if "kl" in scores else _decimals(scores[score].min())
            digits = {"gini": 3, "lift": 2}.get(score, digits)
            figures = zip(scores[score], scores[f"{score}_se"], strict=True)
            columns[heading] = [f"{mean:z,.{digits}f} {plus_minus} {se:,.{digits}f}" for mean, se in figures]
    return columns


def scores_legend(scores: pd.DataFrame) -> str:
    lower = "KL and error rate" if "kl" in scores else "deviance and error"
    lift = ""
    if "lift" in scores:
        what = "share of the rarer class" if "kl" in scores else "mean"
        lift = f" The lift is the {what} in the tenth that is predicted highest, over that in all rows."
    return (
        f"Each score is for rows that the model did not learn from, with its standard error. Lower {lower} "
        f"are better; for the rest, higher is.{lift} The timid model ignores every column."
    )


def _decimals(size: float) -> int:
    """Enough for four digits, since a regressor's scores are in the target's own unit."""
    return min(max(3 - math.floor(math.log10(size)), 0), 12) if 0 < size < math.inf else 3
