"""The switch model beside naive Bayes: python -m benchmarks.switch DATA_FOLDER

Log-loss, error and CPU seconds per fit over three shuffled folds: on simulated tables with a trigger and
without one, and on the folder's files NAME.csv.gz, whose last column is the label.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from benchmarks.model_quality import read
from interplay import NaiveBayesClassifier, SwitchClassifier

LEARNERS = {
    "naive Bayes": NaiveBayesClassifier(),
    "one branch": SwitchClassifier(max_branches=1),
    "switch": SwitchClassifier(),
}
RUNS = 40


def simulated(rows: int, seed: int, *, has_trigger: bool = True):
    """Six regions in two groups, in which four of ten columns vote opposite ways, and a fifth only in one."""
    rng = np.random.default_rng(seed)
    region, votes = rng.integers(0, 6, rows), rng.choice([-1, 0, 1], (rows, 10))
    usual = votes[:, :6].sum(axis=1)
    other = votes[:, 5] - votes[:, :4].sum(axis=1) if has_trigger else usual
    chance = expit(0.8 * np.where(region % 2, other, usual))
    X = pd.DataFrame(votes).add_prefix("x").assign(region=np.take(list("abcdef"), region))
    return X, rng.random(rows) < chance, chance


def measure(learner, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    scores = []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        start = time.process_time()
        model = clone(learner).fit(X.iloc[train], y[train])
        seconds, found = time.process_time() - start, model.predict_proba(X.iloc[test])
        error = np.mean(model.classes_[found.argmax(axis=1)] != y[test])
        has_switch = getattr(model, "trigger_", None) is not None
        scores.append([log_loss(y[test], found, labels=model.classes_), 100 * error, seconds, has_switch])
    return np.mean(scores, axis=0)


def row(name: str, scores: np.ndarray) -> str:
    cells = [f"{loss:.3f}, {error:.1f}%, {seconds:.2f} s" for loss, error, seconds, _ in scores]
    return f"| {name} | {' | '.join(cells)} | {3 * scores[-1, -1]:.0f} |"


def simulations() -> None:
    X, y, chance = simulated(3000, 0)
    print(row("simulated", np.array([measure(learner, X, y) for learner in LEARNERS.values()])))
    print(f"\nThe true probabilities have a log-loss of {log_loss(y, chance):.3f}.")
    for has_trigger in (True, False):
        tables = (simulated(1000, seed, has_trigger=has_trigger)[:2] for seed in range(RUNS))
        models = [SwitchClassifier().fit(X, y) for X, y in tables]
        exact = sum(list(model.branches_["levels"]) == [tuple("ace"), tuple("bdf")] for model in models)
        print(
            f"Of {RUNS} tables of 1,000 rows {'with' if has_trigger else 'without'} a trigger, "
            f"{sum(model.trigger_ is not None for model in models)} get a switch, and {exact} the two groups."
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.switch", description=__doc__)
    parser.add_argument("data_folder", type=Path)
    paths = sorted(parser.parse_args().data_folder.glob("*.csv.gz"))
    if not paths:
        parser.error("the folder has no file NAME.csv.gz")
    SwitchClassifier().fit(*simulated(300, 0)[:2])  # The kernels are loaded before anything is timed.
    print(f"| table | {' | '.join(LEARNERS)} | folds with a switch |\n|---|---|---|---|---|")
    tables = []
    for path in paths:
        X, y, _ = read(path)
        tables.append(np.array([measure(learner, X, y) for learner in LEARNERS.values()]))
        print(row(path.name.removesuffix(".csv.gz"), tables[-1]), flush=True)
    simulations()
    losses, errors = np.array(tables)[..., 0] + 0.01, np.array(tables)[..., 1]
    for place, name in enumerate(LEARNERS):
        ratios = losses[:, place] / losses[:, 0]
        print(
            f"{name}: {np.exp(np.log(ratios).mean()):.3f} of naive Bayes's loss, higher on "
            f"{(ratios > 1).sum()} of {len(ratios)} tables; mean error {errors[:, place].mean():.1f}%."
        )


if __name__ == "__main__":
    main()
