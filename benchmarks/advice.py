"""What following the advice costs LightGBM: python -m benchmarks.advice DATA_FOLDER [NAME ...]

Over five shuffled folds, the advice is made from the training rows alone, and LightGBM is fitted to all
columns and to the kept ones. The error is the held-out RMSE or log loss. DATA_FOLDER has files NAME.csv.gz of
classes and numbers/NAME.csv.gz of numbers, with the target last. LightGBM comes with the extra `bench`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

import interplay
from benchmarks.model_quality import lightgbm, loss, read, text_columns

WIDE_TABLES = ["ames", "compactiv", "spambase", "splice", "soybean"]


def table(folder, name):
    if not (path := folder / "numbers" / f"{name}.csv.gz").exists():
        X, labels, _ = read(folder / f"{name}.csv.gz")
        return X, labels, None
    X = pd.read_csv(path, keep_default_na=False, na_values=[""])
    y = X.pop(X.columns[-1]).to_numpy(float)
    return X, np.log(y) if name == "ames" else y, "gaussian"


def error(X, y, family, train, test):
    X = X.astype(dict.fromkeys(text_columns(X), "category"))
    y = y if family else np.unique(y, return_inverse=True)[1]
    X = X.set_axis([f"x{at}" for at in range(X.shape[1])], axis=1)  # It refuses some characters in names.
    # Which rows stop the boosting moves a log loss by several percent, so three draws are averaged.
    orders = (np.random.default_rng(seed).permutation(train) for seed in range(3))
    losses = [loss(lightgbm(X.iloc[rows], y[rows], family), X.iloc[test], y[test], family) for rows in orders]
    return np.mean(np.sqrt(losses) if family else losses)


def measure(X, y, family):
    """The means over the folds: columns kept, the two errors, and CPU seconds for the advice."""
    results = []
    for train, test in (KFold if family else StratifiedKFold)(5, shuffle=True, random_state=0).split(X, y):
        result = interplay.analyze(X.iloc[train], y[train], family=family or "auto", threads=1)
        start = time.process_time()
        keep = X.columns.isin(result.advice.query("keep")["name"])
        seconds = time.process_time() - start
        errors = [error(own, y, family, train, test) for own in (X, X.loc[:, keep])]
        results.append((keep.sum(), *errors, seconds))
    return np.mean(results, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=WIDE_TABLES)
    arguments = parser.parse_args()
    print("| table | columns | dropped | error, all | error, kept | change | seconds |\n" + "|---" * 7 + "|")
    shares = []
    for name in arguments.names:
        X, y, family = table(arguments.data, name)
        kept, of_all, of_kept, seconds = measure(X, y, family)
        dropped, change = 1 - kept / X.shape[1], of_kept / of_all - 1
        shares.append((dropped, change))
        cells = f"{X.shape[1]} | {dropped:.0%} | {of_all:.4f} | {of_kept:.4f} | {change:+.1%} | {seconds:.1f}"
        print(f"| {name} | {cells} |", flush=True)
    dropped, change = np.mean(shares, axis=0)
    print(f"| mean | | {dropped:.0%} | | | {change:+.1%} | |")


if __name__ == "__main__":
    main()
