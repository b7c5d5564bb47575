"""Our clusterings beside the stored output of R's package `cluster`: python -m benchmarks.clusterings"""

import json
from pathlib import Path

import numpy as np
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from interplay._scan.clusters import LINKAGES
from interplay._stats import clustering

STORED = Path(__file__).parents[1] / "tests" / "fixtures" / "clusterings_r.json"


def misplaced(ours: np.ndarray, theirs: list[float]) -> int:
    """The pairs that one clustering has together, and the other apart."""
    return int((np.equal.outer(ours, ours) != np.equal.outer(theirs, theirs)).sum() // 2)


def differences(case: dict) -> dict[str, float]:
    distances, count = squareform(case["distances"]), case["clusters"]
    labels, merges = clustering.around_medoids(distances, count), clustering.divisive_merges(distances)
    ours, theirs = clustering.fuzzy_memberships(distances, labels), np.reshape(case["fanny"], (-1, count))
    matched = linear_sum_assignment(ours.T @ theirs, maximize=True)[1]
    trees = (hierarchy.linkage(case["distances"], linkage) for linkage in LINKAGES)
    found = {
        "pam, pairs misplaced": misplaced(labels, case["pam"]),
        "pam, silhouettes": clustering.silhouettes(distances, labels) - case["pam_silhouettes"],
        "diana, pairs misplaced": misplaced(hierarchy.fcluster(merges, count, "maxclust"), case["diana"]),
        "diana, heights": merges[:, 2] - case["diana_heights"],
        "divisive coefficient": clustering.tree_coefficient(merges) - case["divisive_coefficient"][0],
        "fanny, memberships": ours - theirs[:, matched],
        "agglomerative coefficients": [
            clustering.tree_coefficient(tree) - case[linkage][0]
            for tree, linkage in zip(trees, LINKAGES, strict=True)
        ],
    }
    return {name: float(np.abs(difference).max()) for name, difference in found.items()}


def main() -> None:
    cases = [differences(case) for case in json.loads(STORED.read_text(encoding="utf-8"))]
    print(f"The largest difference over {len(cases)} matrices:")
    for name in cases[0]:
        print(f"- {name}: {max(case[name] for case in cases):.2g}")


if __name__ == "__main__":
    main()
