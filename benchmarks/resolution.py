"""The adult rows of the thesis's Tables 8.1 to 8.4: python -m benchmarks.resolution DATA_FOLDER

The folder holds adult.csv.gz, whose last column is the class. Bins, joins and models are all fitted inside
each of ten folds. The timing needs `lightgbm`. docs/thesis.md discusses the figures.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import sem
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.model_quality import lightgbm
from interplay import Discretizer, InteractionResolver, InteractionSelector, NaiveBayesClassifier, evaluation

FOLDS = 10
LINEAR_PATIENCE = 5  # A candidate costs these learners five fits.
RESOLUTIONS = {
    "redundancy, minimal error (8.2)": {"resolve": "redundancy"},
    "synergy, minimal error (8.3)": {"resolve": "synergy"},
    "synergy, Cartesian product (8.4)": {"resolve": "synergy", "reduction": None},
}
BEYOND_THE_TABLES = {
    "both": {},
    "both, gains above their error": {"accept": "significant"},
    "both, tree": {"reduction": "tree"},
    "both, by quality gain": {"strategy": "quality-gain"},
    "both, all significant": {"strategy": "all-significant"},
}


def pipelines() -> Iterator[tuple[str, str, list]]:
    """A learner, what is done to its columns, and the steps."""
    bayes = NaiveBayesClassifier()
    yield "naive Bayes", "none (8.1)", [bayes]
    yield "naive Bayes", "feature selection", [InteractionSelector(), bayes]
    for title, options in (RESOLUTIONS | BEYOND_THE_TABLES).items():
        yield "naive Bayes", title, [InteractionResolver(**options), bayes]

    one_hot = OneHotEncoder(handle_unknown="ignore")
    logistic, svm = LogisticRegression(solver="liblinear", tol=1e-3), LinearSVC(tol=1e-2)
    for name, judge, final in (
        ("logistic regression", logistic, logistic),
        ("linear SVM", svm, CalibratedClassifierCV(svm, cv=3, ensemble=False)),
    ):
        yield name, "none (8.1)", [Discretizer("mdl"), one_hot, final]
        yield name, "feature selection", [InteractionSelector(), Discretizer("mdl"), one_hot, final]
        for title, options in RESOLUTIONS.items():
            yield (
                name,
                title,
                [InteractionResolver(judge, patience=LINEAR_PATIENCE, **options), one_hot, final],
            )

    text = make_column_selector(dtype_include="category")
    numbers = make_column_transformer((one_hot, text), remainder="passthrough", sparse_threshold=0)
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=50, random_state=0)
    yield "decision tree", "none (8.1)", [numbers, tree]
    yield "timid", "none (8.1)", [DummyClassifier()]


def fit_steps(steps: list, X: pd.DataFrame, y: pd.Series):
    return clone(make_pipeline(*steps)).fit(X, y)


def measure(fit: Callable, X: pd.DataFrame, y: pd.Series) -> str:
    scores = []
    for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y):
        start = time.process_time()
        model = fit(X.iloc[train], y.iloc[train])
        seconds = time.process_time() - start
        answers = y.iloc[test], model.predict_proba(X.iloc[test])
        kl = evaluation.kl_score(*answers, classes=model.classes_)
        scores.append((kl, 100 * evaluation.error_rate(*answers, classes=model.classes_), seconds))
    kl, error, seconds = np.transpose(scores)
    # The median leaves out the first fit's compiling and imports.
    return (
        f"{kl.mean():.4f} ± {sem(kl):.4f} | {error.mean():.2f} ± {sem(error):.2f} | {np.median(seconds):.2f}"
    )


def report(data_folder: Path) -> str:
    table = pd.read_csv(Path(data_folder) / "adult.csv.gz")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    y = y.astype("category").cat.codes  # LightGBM does not encode the labels of its validation rows.
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    fits = [("LightGBM", "none", partial(lightgbm, family=None))]
    fits += [(name, title, partial(fit_steps, steps)) for name, title, steps in pipelines()]
    lines = ["## Chapter 8: resolving interactions on adult", ""]
    lines += ["| learner | resolved (table) | KL, nats | error, % | fit, CPU s |", "|---|---|---|---|---|"]
    with threadpool_limits(1):
        lines += [f"| {name} | {title} | {measure(fit, X, y)} |" for name, title, fit in fits]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.resolution", description=__doc__)
    parser.add_argument("data_folder", type=Path)
    folder = parser.parse_args().data_folder
    if not (folder / "adult.csv.gz").is_file():
        parser.error(f"{folder} has no adult.csv.gz")
    print(report(folder))


if __name__ == "__main__":
    main()
