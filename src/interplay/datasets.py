"""Tables whose true structure is known: the thesis's artificial domain, parity and its worked examples."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from interplay._arrays import Floats, Integers
from interplay._checks import whole_number
from interplay._errors import InputError

__all__ = ["Dataset", "artificial", "parity", "tuberculosis", "worked_example"]

_Groups = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table, and the truth about how it was made.

    Attributes
    ----------
    data : pandas.DataFrame
        The columns, the target among them.
    target : str
        The target's name.
    structure : tuple of tuples of str
        The hierarchy: a group of columns for each sub-problem. Every column but the target and the
        frequency is in one group.
    synergies, redundancies : tuple of tuples of str
        The columns that were made to tell more, or less, together than the sum of their parts.
    frequency : str or None
        The column that says how many cases a row stands for, if there is one.
    """

    data: pd.DataFrame
    target: str
    structure: _Groups
    synergies: _Groups = ()
    redundancies: _Groups = ()
    frequency: str | None = None

    @property
    def X(self) -> pd.DataFrame:
        """The columns to predict from."""
        return self.data.drop(columns=[name for name in (self.target, self.frequency) if name is not None])

    @property
    def y(self) -> "pd.Series[int]":
        """The target's values."""
        return self.data[self.target]


def artificial(rows: int, seed: int = 0) -> Dataset:
    """The artificial domain of chapter 6, which holds each kind of interaction once.

    The class is a fair coin, and the sub-problems are independent given it. The thesis describes the
    domain without its probabilities, so these are ours.

    - ``xor_1``, ``xor_2``, ``xor_3``: their parity is the class in 85% of rows. No pair tells anything.
    - ``or_1``, ``or_2``: the class is 1 in 65% of the rows where either is 1, and in 5% of the rest.
    - ``noisy_1``, ``noisy_2``: each is 90% right about a hidden bit, which is 80% right about the class.
    - ``exclusive_1``, ``exclusive_2``: opposite events, of which the first is 70% right.
    - ``trigger``: 0 to 3, and useless alone.
    - ``dependent``: where the trigger is 0 or 1, the XOR of the two is 85% right. Elsewhere it is 65% right.
    - ``relevant``: 75% right where the trigger is odd, and noise elsewhere.
    - ``random_1``, ``random_2``: noise.

    Examples
    --------
    >>> domain = artificial(1000)
    >>> domain.data.shape, domain.target, domain.redundancies
    ((1000, 15), 'class', (('noisy_1', 'noisy_2'), ('exclusive_1', 'exclusive_2')))
    """
    whole_number("rows", rows, 1)
    rng = np.random.default_rng(seed)

    def coin() -> Integers:
        return rng.integers(0, 2, rows)

    def copy(bits: Integers, right: float | Floats) -> Integers:
        return bits ^ (rng.random(rows) >= right)

    y, first, second, trigger = coin(), coin(), coin(), rng.integers(0, 4, rows)
    # By Bayes's rule, with the four cells equally likely and an even class.
    either = np.where(rng.random(rows) < np.where(y == 1, 0.05, 0.95) / 2, 0, rng.integers(1, 4, rows))
    hidden, event = copy(y, 0.8), copy(y, 0.7)
    columns = {
        "xor_1": first,
        "xor_2": second,
        "xor_3": first ^ second ^ copy(y, 0.85),
        "or_1": either >> 1,
        "or_2": either & 1,
        "noisy_1": copy(hidden, 0.9),
        "noisy_2": copy(hidden, 0.9),
        "exclusive_1": event,
        "exclusive_2": 1 - event,
        "trigger": trigger,
        "dependent": np.where(trigger < 2, trigger ^ copy(y, 0.85), copy(y, 0.65)),
        "relevant": copy(y, np.where(trigger % 2 == 1, 0.75, 0.5)),
        "random_1": coin(),
        "random_2": coin(),
        "class": y,
    }
    synergies = (("xor_1", "xor_2", "xor_3"), ("or_1", "or_2"))
    redundancies = (("noisy_1", "noisy_2"), ("exclusive_1", "exclusive_2"))
    return Dataset(
        pd.DataFrame(columns),
        "class",
        (*synergies, *redundancies, ("trigger", "dependent", "relevant"), ("random_1",), ("random_2",)),
        (*synergies, ("trigger", "dependent"), ("trigger", "relevant")),
        redundancies,
    )


def parity(rows: int, bits: int = 3, *, irrelevant: int = 0, noise: float = 0.0, seed: int = 0) -> Dataset:
    """Random bits whose sum modulo 2 is the class, so that no fewer than all of them tell anything.

    Parameters
    ----------
    rows, bits : int
        The table's length, and how many columns decide the class. Two bits give XOR.
    irrelevant : int
        How many columns of noise to add.
    noise : float
        The chance that a row's class is flipped.
    seed : int

    Examples
    --------
    >>> parity(100, 2, irrelevant=1).structure
    (('bit_1', 'bit_2'), ('random_1',))
    """
    whole_number("rows", rows, 1)
    whole_number("bits", bits, 2)
    whole_number("irrelevant", irrelevant, 0)
    if not 0 <= noise <= 1:
        raise InputError(f"noise is {noise!r}. Give a probability, from 0 to 1.")
    rng = np.random.default_rng(seed)
    deciding = tuple(f"bit_{place + 1}" for place in range(bits))
    others = [f"random_{place + 1}" for place in range(irrelevant)]
    values = rng.integers(0, 2, (rows, bits + irrelevant))
    data = pd.DataFrame(values, columns=[*deciding, *others])
    data["class"] = (values[:, :bits].sum(axis=1) + (rng.random(rows) < noise)) % 2
    return Dataset(data, "class", (deciding, *((name,) for name in others)), (deciding,))


def worked_example(name: Literal["xor", "or", "ordinary", "duplicate", "exclusive", "trigger"]) -> Dataset:
    """A table of section 4.4, with rows repeated so that its probabilities are exactly the thesis's.

    ``"xor"``, ``"or"`` and ``"ordinary"`` are the true interactions of 4.4.1. ``"duplicate"`` and
    ``"exclusive"`` are the false ones of 4.4.2. ``"trigger"`` is the conditional one of 4.4.3, with half
    of its rows on each side of the trigger. The target is ``C``, where 0 is the thesis's c0.

    Examples
    --------
    >>> worked_example("or").data.to_numpy().tolist()
    [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]]
    """
    # Each cell has its number of rows of class 0 and of class 1.
    pairs = {
        "xor": [(1, 0), (0, 1), (0, 1), (1, 0)],
        "or": [(1, 0), (0, 1), (0, 1), (0, 1)],
        "ordinary": [(0, 10), (2, 8), (5, 5), (10, 0)],
    }
    square = list(product((0, 1), repeat=2))
    if name in pairs:
        data = _repeated(("A", "B"), dict(zip(square, pairs[name], strict=True)))
        return Dataset(data, "C", (("A", "B"),), synergies=(("A", "B"),))
    if name in ("duplicate", "exclusive"):
        counts = zip(square, [(1, 6), (3, 2), (2, 3), (6, 1)], strict=True)
        cells = {(a, a if name == "duplicate" else 1 - a, b): pair for (a, b), pair in counts}
        data = _repeated(("A1", "A2", "B"), cells)
        return Dataset(data, "C", (("A1", "A2"), ("B",)), redundancies=(("A1", "A2"),))
    if name == "trigger":
        names = ("A1", "A2", "A3")
        by_parity = [(0, 15) if sum(cell) % 2 else (15, 0) for cell in product((0, 1), repeat=3)]
        independent = [(1, 24), (2, 12), (3, 8), (6, 4), (4, 6), (8, 3), (12, 2), (24, 1)]
        data = _repeated(
            names, dict(zip(product(range(4), (0, 1), (0, 1)), by_parity + independent, strict=True))
        )
        return Dataset(data, "C", (names,), synergies=(names,))
    raise InputError(
        f"There is no example {name!r}. Choose xor, or, ordinary, duplicate, exclusive or trigger."
    )


def tuberculosis() -> Dataset:
    """Deaths from tuberculosis in two cities (Table 3.1), a case of Simpson's paradox.

    Richmond's death rate is the higher overall, and the lower within each group. The counts are those of
    the two strata, which the table's own total of Richmond's survivors exceeds by 54.

    Examples
    --------
    >>> table = tuberculosis()
    >>> int(table.data[table.frequency].sum())
    4894511
    """
    cells = product(("New York", "Richmond"), ("white", "non-white"), (0, 1))
    data = pd.DataFrame(list(cells), columns=["location", "race", "died"])
    data["people"] = [4_666_809, 8_365, 91_196, 513, 80_764, 131, 46_578, 155]
    return Dataset(data, "died", (("location", "race"),), frequency="people")


def _repeated(names: tuple[str, ...], cells: Mapping[Any, tuple[int, int]]) -> pd.DataFrame:
    rows = [
        (*cell, label) for cell, counts in cells.items() for label in (0, 1) for _ in range(counts[label])
    ]
    return pd.DataFrame(rows, columns=[*names, "C"])
