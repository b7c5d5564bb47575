import json
from pathlib import Path

import numpy as np
import pandas as pd

from interplay import TreeAugmentedClassifier

PGMPY = json.loads((Path(__file__).parents[1] / "fixtures" / "tan_pgmpy.json").read_text())
X = pd.DataFrame({name: list(cells) for name, cells in PGMPY["table"].items()})
y = X.pop("y")


def test_tree_and_probabilities_agree_with_pgmpy():
    model = TreeAugmentedClassifier(m=0).fit(X, y)
    assert sorted(map(sorted, model.edges_)) == PGMPY["edges"]
    np.testing.assert_allclose(model.predict_proba(X.head(25)), PGMPY["probabilities"], atol=1e-9)


def test_an_unseen_level_leaves_the_other_column_to_vote_alone():
    model = TreeAugmentedClassifier(m=0).fit(X[["a", "b"]], y)
    found = model.predict_proba(pd.DataFrame({"a": ["new", "1"], "b": ["2", "new"]}))
    expected = [y[rows].value_counts(normalize=True).sort_index() for rows in (X["b"] == "2", X["a"] == "1")]
    np.testing.assert_allclose(found, expected)


def test_column_order_does_not_matter():
    twins = X.assign(twin=X["b"])
    one, other = (TreeAugmentedClassifier().fit(table, y) for table in (twins, twins.iloc[:, ::-1]))
    assert one.edges_ == other.edges_
