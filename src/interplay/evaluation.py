"""Scores, decisions and comparisons for classifiers that give probabilities (the thesis's chapter 2).

Everything here takes any scikit-learn classifier with ``predict_proba``. `gini` and `lift` take numbers too.
"""

from interplay._validate.ordering import gini, lift
from interplay._validate.resampling import compare, learning_curve, prediction_spread
from interplay._validate.scores import error_rate, information_score, kl_score, least_cost, regret, scorer

__all__ = [
    "compare",
    "error_rate",
    "gini",
    "information_score",
    "kl_score",
    "learning_curve",
    "least_cost",
    "lift",
    "prediction_spread",
    "regret",
    "scorer",
]
