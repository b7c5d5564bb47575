"""The orders in which changes are tried."""

from collections.abc import Callable, Iterable, Iterator

from interplay._models.resolver.search import Pair, Search, Trial


def by_interaction_gain(search: Search) -> None:
    """Fig. 8.2. The two kinds share one order, so a weak join cannot use up a strong pair's column."""
    _in_turn(search, search.pairs)


def by_quality_gain(search: Search) -> None:
    _in_turn(search, [pair for pair, _, _ in _tested_alone(search)])


def all_significant(search: Search) -> None:
    """Each pair is tested among the plain columns. A join of more than two is new, and is tested again."""
    for trial in _joins(search, [pair for pair, _, significant in _tested_alone(search) if significant]):
        as_tested = all(len(part.columns) == 1 for part in trial.parts)
        search.record(trial, accept=as_tested or trial.significant)


def forward(search: Search) -> None:
    """Pazzani's FSSJ: add an unused column, alone or joined to an attribute in use."""

    def steps() -> Iterator[Trial]:
        used = {column for own in search.attributes for column in own.columns}
        for column, own in search.columns.items():
            if column not in used:
                yield search.try_change("add", (own,), own)
        yield from _joins(search, [pair for pair in search.pairs if (pair.a in used) != (pair.b in used)])

    search.start_from([])
    search.record(max(steps(), key=_gain), accept=True)  # A classifier needs at least one column.
    _hill_climb(search, steps)


def backward(search: Search) -> None:
    """Pazzani's BSEJ: drop an attribute, or join two."""

    def steps() -> Iterator[Trial]:
        used = {column for own in search.attributes for column in own.columns}
        if len(search.attributes) > 1:
            yield from (search.try_change("drop", (own,), None) for own in search.attributes)
        yield from _joins(search, [pair for pair in search.pairs if pair.a in used and pair.b in used])

    _hill_climb(search, steps)


STRATEGIES = {
    "interaction-gain": by_interaction_gain,
    "quality-gain": by_quality_gain,
    "all-significant": all_significant,
    "fssj": forward,
    "bsej": backward,
}


def _in_turn(search: Search, pairs: Iterable[Pair]) -> None:
    """Each kind has its own count of failures."""
    failures = dict.fromkeys(search.settings.kinds, 0)
    for trial in _joins(search, (pair for pair in pairs if failures[pair.kind] < search.settings.patience)):
        accept = search.passes(trial)
        search.record(trial, accept=accept)
        if trial.pair:
            failures[trial.pair.kind] = 0 if accept else failures[trial.pair.kind] + 1


def _joins(search: Search, pairs: Iterable[Pair]) -> Iterator[Trial]:
    """Several pairs of columns may lead to the same two attributes, which are tried only once."""
    tried = set()
    for pair in pairs:
        parts = frozenset(search.descendant(column) or column for column in (pair.a, pair.b))
        if parts not in tried and (trial := search.try_pair(pair)):
            yield trial
        tried.add(parts)


def _tested_alone(search: Search) -> list[tuple[Pair, float, bool]]:
    trials = ((pair, search.try_pair(pair)) for pair in search.pairs)
    tested = [(pair, trial.gain, trial.significant) for pair, trial in trials if trial]
    return sorted(tested, key=lambda entry: -entry[1])


def _hill_climb(search: Search, steps: Callable[[], Iterator[Trial]]) -> None:
    """Take the best step until none passes. Only each round's best is recorded."""
    while best := max(steps(), key=lambda trial: (search.passes(trial), trial.gain), default=None):
        search.record(best, accept=search.passes(best))
        if not search.passes(best):
            return


def _gain(trial: Trial) -> float:
    return trial.gain
