"""``interplay demo``: a simulated table whose structure is known, to check the findings against."""

from typing import TYPE_CHECKING, Annotated

import interplay
from interplay._cli import terminal
from interplay._cli.analyze import present
from interplay._cli.arguments import REPORT, check_destination
from interplay._cli.progress import showing_progress

if TYPE_CHECKING:
    import pandas as pd

TARGET = "cancelled"
STORY = (
    "Simulated data: which customers of a phone company cancel?",
    "Two interactions are planted. Heavy users leave the metered plan, and light users the flat one. A high "
    "fee drives away new customers most, though the counts of that pair show just an overlap, since new "
    "customers also pay more. Support calls add the same to everyone's log odds, loyalty_tier only follows "
    "months_as_customer, and region and age are noise.",
)


def demo(*, report: Annotated[str, REPORT] = "interplay-demo.html") -> None:
    """Analyze a simulated table of customers, and write a report."""
    check_destination("--report", report)
    with showing_progress() as progress:
        progress.advance("Simulating", 0, 0)
        result = interplay.analyze(customers(), TARGET)
    terminal.show([STORY, []])
    present(result, report=report)
    terminal.note("Next, your own table: interplay analyze FILE --target COL --report OUT.html")


def customers() -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    rows = 5000
    random = np.random.default_rng(1)
    metered = random.random(rows) < 0.5
    usage = random.normal(size=rows)
    months = random.integers(1, 97, rows)
    tier = np.digitize(months + random.normal(0, 4, rows), [24, 48, 72])
    calls = random.poisson(1.5, rows).clip(max=6)
    newness = (96 - months) / 95
    fee = (30 + 25 * newness + random.normal(0, 6, rows)).round()
    log_odds = -2.4 + 0.7 * np.where(metered, usage, -usage) + 0.55 * (calls - 1.5)
    log_odds += newness * (1.5 + 0.22 * (fee - 42))
    return pd.DataFrame(
        {
            "plan": np.where(metered, "metered", "flat"),
            "data_gb": np.exp(2 + 0.7 * usage).round(1),
            "months_as_customer": months,
            "loyalty_tier": np.array(["new", "bronze", "silver", "gold"])[tier],
            "monthly_fee": fee,
            "support_calls": calls,
            "region": random.choice(["north", "east", "south", "west"], rows),
            "age": random.integers(18, 80, rows),
            TARGET: np.where(random.logistic(size=rows) < log_odds, "yes", "no"),
        }
    )
