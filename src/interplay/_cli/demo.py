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
    "Planted in it are one interaction (heavy users leave the metered plan and light users the flat one, so "
    "plan and data_gb tell little apart) and two redundancies (loyalty_tier follows months_as_customer, and "
    "support_minutes follows support_calls). Region and age are noise.",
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
    random = np.random.default_rng(0)
    metered = random.random(rows) < 0.5
    usage = random.normal(size=rows)
    months = random.integers(1, 97, rows)
    tier = np.digitize(months + random.normal(0, 4, rows), [24, 48, 72])
    calls = random.poisson(1.5, rows).clip(max=6)
    log_odds = -1.0 + 1.3 * np.where(metered, usage, -usage) - 0.03 * (months - 48) + 0.55 * (calls - 1.5)
    return pd.DataFrame(
        {
            "plan": np.where(metered, "metered", "flat"),
            "data_gb": np.exp(2 + 0.7 * usage).round(1),
            "months_as_customer": months,
            "loyalty_tier": np.array(["new", "bronze", "silver", "gold"])[tier],
            "support_calls": calls,
            "support_minutes": (calls * random.lognormal(2, 0.25, rows)).round(),
            "region": random.choice(["north", "east", "south", "west"], rows),
            "age": random.integers(18, 80, rows),
            TARGET: np.where(random.logistic(size=rows) < log_odds, "yes", "no"),
        }
    )
