"""Compare the probes, as in chapter 6 of the thesis: python -m benchmarks.probe_comparison DATA_FOLDER

The folder holds car.csv.gz and nursery.csv.gz. docs/thesis.md discusses the figures.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from interplay import datasets, probes

CAR = (("buying", "maint"), (("doors", "persons", "lug_boot"), "safety"))
NURSERY = (("parents", "has_nurs"), (("form", "children"), "housing", "finance"), ("social", "health"))
# The experts' hierarchy, and the thesis's share of rows and number of samples.
DOMAINS = {"car": (CAR, 0.2, 20), "nursery": (NURSERY, 0.08, 25)}
ARTIFICIAL_ROWS, ARTIFICIAL_SAMPLES = 2000, 5
PROBES = {
    "quality gain": probes.quality_gain,
    "quality gain, adding": partial(probes.quality_gain, add=True),
    "quality gain, myopic": partial(probes.quality_gain, myopic=True),
    "quality gain, myopic, no folds": partial(probes.quality_gain, myopic=True, folds=None),
    "interaction gain": probes.interaction_gain,
    "conditional information": probes.conditional_information,
    "Cochran-Mantel-Haenszel": probes.cochran_mantel_haenszel,
    "semi-naive Bayes": probes.semi_naive_bayes,
    "minimal error": probes.minimal_error,
    "minimal complexity": probes.minimal_complexity,
}
NAMED_PAIRS = [
    ("or_1", "or_2"),
    ("trigger", "dependent"),
    ("trigger", "relevant"),
    ("noisy_1", "noisy_2"),
    ("exclusive_1", "exclusive_2"),
    ("xor_1", "xor_2"),
    ("random_1", "random_2"),
]


def mean_scores(samples: list[pd.DataFrame]) -> pd.DataFrame:
    """A row for each pair and a column for each probe."""

    def mean(probe) -> pd.Series:
        frames = pd.concat(probe(sample, "class", nominal=True) for sample in samples)
        return frames.groupby(["a", "b"])["score"].mean()

    return pd.DataFrame({name: mean(probe) for name, probe in PROBES.items()})


def markdown(corner: str, frame: pd.DataFrame, style: str) -> str:
    lines = [[corner, *frame.columns], ["---"] * (frame.shape[1] + 1)]
    lines += [[name, *(format(value, style) for value in row)] for name, row in frame.iterrows()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def likeness(scores: pd.DataFrame) -> dict[str, float]:
    compared = [("quality gain", name) for name in PROBES if name != "quality gain"]
    compared += [("interaction gain", "quality gain, myopic, no folds")]
    compared += [("conditional information", "semi-naive Bayes")]
    return {f"{one} with {other}": scores[one].corr(scores[other]) for one, other in compared}


def counts(scores: pd.DataFrame) -> dict[str, int]:
    return {
        "all": len(scores),
        "interaction gain below -0.001 bits": (scores["interaction gain"] < -0.001).sum(),
        "replacing helps": (scores["quality gain"] > 0).sum(),
        "adding beats replacing": (scores["quality gain, adding"] > scores["quality gain"]).sum(),
        "myopic gain without folds is positive": (scores["quality gain, myopic, no folds"] > 0).sum(),
    }


def report(data_folder) -> str:
    scores, hierarchies = {}, {}
    for name, (hierarchies[name], share, repeats) in DOMAINS.items():
        table = pd.read_csv(Path(data_folder) / f"{name}.csv.gz", dtype="category")
        scores[name] = mean_scores([table.sample(frac=share, random_state=seed) for seed in range(repeats)])
    made = [datasets.artificial(ARTIFICIAL_ROWS, seed) for seed in range(ARTIFICIAL_SAMPLES)]
    scores["artificial"], hierarchies["artificial"] = (
        mean_scores([one.data for one in made]),
        made[0].structure,
    )

    agreement = {
        name: {
            probe: probes.agreement(own[probe].reset_index(name="score"), hierarchies[name]) for probe in own
        }
        for name, own in scores.items()
    }
    named = scores["artificial"][["interaction gain", "quality gain", "minimal error"]].loc[NAMED_PAIRS]
    triple = [
        probes.pragmatic_test(one.data, one.target, groups=one.synergies[:1])["score"][0] for one in made
    ]
    return "\n\n".join(
        [
            "## Chapter 6: the probes compared",
            markdown("pair of the artificial domain", named.set_axis(named.index.map(", ".join)), "+.4f"),
            f"The pragmatic test gives the three XOR columns together {np.mean(triple):+.3f} nats.",
            markdown("pairs", pd.DataFrame({name: counts(own) for name, own in scores.items()}), "d"),
            markdown("correlation", pd.DataFrame({n: likeness(own) for n, own in scores.items()}), ".2f"),
            markdown("agreement with the hierarchy", pd.DataFrame(agreement), ".2f"),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.probe_comparison", description=__doc__)
    parser.add_argument("data_folder", type=Path)
    folder = parser.parse_args().data_folder
    for name in DOMAINS:
        if not (folder / f"{name}.csv.gz").is_file():
            parser.error(f"{folder} has no {name}.csv.gz")
    print(report(folder))


if __name__ == "__main__":
    main()
