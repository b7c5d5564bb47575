"""How far the scale of `sample_weight` moves held-out loss: python -m benchmarks.weights DATA_FOLDER

Each estimator learns from half of a table, at most 500 rows. A transformer is followed by naive Bayes.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight

import interplay
from benchmarks.model_quality import read

TABLES = ("bank", "credit-g", "vote")
SCALES = (1e-4, 1e4)
WEIGHTS = {
    "0.5 to 1.5": lambda rng, y: rng.uniform(0.5, 1.5, len(y)),
    "survey": lambda rng, y: rng.lognormal(7, 0.7, len(y)).round(),
    "1, 2 or 3": lambda rng, y: rng.integers(1, 4, len(y)),
    "balanced": lambda rng, y: compute_sample_weight("balanced", y),
}
ESTIMATORS = [
    interplay.InteractionClassifier(),
    interplay.InteractionRegressor(),
    interplay.NaiveBayesClassifier(),
    interplay.TreeAugmentedClassifier(),
    interplay.HintClassifier(),
    interplay.Discretizer(),
    interplay.InteractionSelector(),
    interplay.InteractionResolver(),
]


def loss(estimator, learning, held, weights):
    model, options = clone(estimator), {"sample_weight": weights}
    if hasattr(model, "transform"):
        model = Pipeline([("first", model), ("vote", interplay.NaiveBayesClassifier())])
        options = {"first__sample_weight": weights, "vote__sample_weight": weights}
    model.fit(*learning, **options)
    if hasattr(model, "predict_proba"):
        return log_loss(held[1], model.predict_proba(held[0]))
    return mean_squared_error(held[1], model.predict(held[0]))


def main(folder):
    rng, records = np.random.default_rng(0), []
    for name in TABLES:
        X, labels, _ = read(Path(folder) / f"{name}.csv.gz")
        y, order = pd.factorize(labels)[0], rng.permutation(len(X))
        learning, held = ((X.iloc[rows], y[rows]) for rows in np.split(order, [min(len(X) // 2, 500)]))
        for kind, make in WEIGHTS.items():
            weights = make(rng, learning[1])
            for estimator in ESTIMATORS:
                plain, *scaled = (loss(estimator, learning, held, weights * scale) for scale in (1, *SCALES))
                records.append((type(estimator).__name__, kind, 100 * max(abs(np.array(scaled) / plain - 1))))
    moves = pd.DataFrame(records, columns=["estimator", "weights", "move"])
    print("The largest move, in per cent")
    print(moves.pivot_table("move", "estimator", "weights", "max").round(4).to_string())


if __name__ == "__main__":
    main(sys.argv[1])
