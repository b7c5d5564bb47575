"""Function decomposition on small samples and on noisy tables: python -m benchmarks.decomposition DATA_FOLDER

The folder holds car.csv.gz and nursery.csv.gz, and perhaps adult and splice. The last column is the class.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from interplay import HintClassifier, NaiveBayesClassifier

# The share of rows to learn from, and the number of random splits.
SAMPLES = {"car": (0.2, 50), "nursery": (0.08, 50), "adult": (0.7, 1), "splice": (0.7, 1)}
NOISY = {"adult", "splice"}
LEARNERS = {
    "HINT, minimal complexity": HintClassifier(),
    "HINT, minimal error": HintClassifier(reduction="min-error"),
    "naive Bayes": NaiveBayesClassifier(),
    "timid": DummyClassifier(),
}
TREE = make_pipeline(
    OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier(criterion="entropy", random_state=0)
)


def measure(learner, X: pd.DataFrame, y: pd.Series, share: float, splits: int) -> str:
    accuracies, losses, seconds = [], [], []
    for train, test in ShuffleSplit(splits, train_size=share, random_state=0).split(X):
        start = time.process_time()
        model = clone(learner).fit(X.iloc[train], y.iloc[train])
        seconds.append(time.process_time() - start)
        probabilities, truth = model.predict_proba(X.iloc[test]), y.iloc[test].to_numpy()
        accuracies.append(100 * np.mean(model.classes_[probabilities.argmax(axis=1)] == truth))
        # A small sample can miss a rare class, whose rows then cost the floor.
        given = (probabilities * (model.classes_ == truth[:, None])).sum(axis=1)
        losses.append(-np.log2(given.clip(1e-6)).mean())
    error = f" ± {np.std(accuracies, ddof=1) / np.sqrt(splits):.1f}" if splits > 1 else ""
    return f"{np.mean(accuracies):.1f}{error} | {np.mean(losses):.3f} | {np.median(seconds):.2f}"


def report(data_folder: Path) -> str:
    lines = ["## Function decomposition", "", "| table | learner | accuracy, % | KL, bits | fit, CPU s |"]
    lines.append("|---|---|---|---|---|")
    hierarchies = []
    for name, (share, splits) in SAMPLES.items():
        path = Path(data_folder) / f"{name}.csv.gz"
        if name in NOISY and not path.exists():
            continue
        table = pd.read_csv(path)
        table = table[table.groupby(table.columns[-1]).transform("size") > 2]  # Nursery has a class of two.
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
        for title, learner in (LEARNERS | ({} if name in NOISY else {"decision tree": TREE})).items():
            lines.append(f"| {name}, {share:.0%} | {title} | {measure(learner, X, y, share, splits)} |")
        if name not in NOISY:
            hierarchies.append(f"- {name}, from all rows: `{HintClassifier().fit(X, y).hierarchy_}`")
    return "\n".join([*lines, "", *hierarchies])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decomposition", description=__doc__)
    parser.add_argument("data_folder", type=Path)
    print(report(parser.parse_args().data_folder))


if __name__ == "__main__":
    main()
