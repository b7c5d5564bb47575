"""``interplay demo``."""

from typing import Annotated

import interplay
from interplay._cli import terminal
from interplay._cli.analyze import present
from interplay._cli.arguments import REPORT
from interplay._cli.destination import check_destination
from interplay._cli.progress import showing_progress


def demo(*, report: Annotated[str, REPORT] = "interplay-demo.html") -> None:
    """Analyze a simulated table of customers, and write a report."""
    check_destination("--report", report)
    with showing_progress() as progress:
        progress.advance("Simulating", 0, 0)
        from interplay._cli import demo_data

        result = interplay.analyze(demo_data.customers(), demo_data.TARGET)
    terminal.show([demo_data.STORY, []])
    present(result, report=report)
    terminal.note("Next, your own table: interplay analyze FILE --target COL --report OUT.html")
