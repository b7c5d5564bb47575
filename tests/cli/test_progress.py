from rich.progress import Progress

from interplay._cli import progress


def test_the_time_left_is_not_judged_from_a_burst(monkeypatch):
    display = Progress(disable=True)
    bar = progress._Bar(display)
    shown = []
    for now, done in [(0.6, 5), (0.601, 10), (6.6, 105)]:
        monkeypatch.setattr(progress.time, "monotonic", lambda now=now: now)
        bar.advance("Scanning", done, 1000)
        shown.append(display.tasks[0].fields["remaining"])
    assert shown == ["", "", "0:00:54"]
