"""The scan of a fileset, measured: python -m benchmarks.epistasis null tail planted plink speed memory

`--data` is a folder with genotypes/eur-chr22.bed and genotypes/mice.bed. `plink` and `speed` need PLINK 1.9.
"""

import argparse
import resource
import subprocess
import sys
import time
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

import interplay
from benchmarks import genotypes
from benchmarks.peers import PLINK
from interplay._scan.epistasis import structure

analyze = partial(interplay.analyze, threads=1)


def leads(result):
    return result.interactions.query("q <= 0.05")


def common(calls, random, count, least=0.1):
    frequencies = calls.mean(axis=0) / 2
    return random.choice(
        np.flatnonzero(np.minimum(frequencies, 1 - frequencies) >= least), count, replace=False
    )


def scaled(values, share):
    """With this variance."""
    return (values - values.mean()) * np.sqrt(share) / values.std()


def cases(random, scores):
    return (random.random(len(scores)) < expit(scores)).astype(int)


class Studies:
    """Each method gives the arguments of one run. Genotypes are made once, and the traits anew."""

    def __init__(self, folder, data):
        source = data and Path(data) / "genotypes"
        self.folder, self.source = folder, source
        self.mixed = cache(lambda: genotypes.two_ancestries(folder / "mixed.bed", 2000, 600))
        self.sexed = cache(lambda: genotypes.with_x(folder / "x.bed", 2000, 200, 100))
        self.eur = cache(
            lambda: genotypes.real(folder / "eur.bed", source / "eur-chr22.bed", slice(0, None, 8))
        )
        self.mosaic = cache(
            lambda: genotypes.real(folder / "mosaic.bed", source / "eur-chr22.bed", slice(0, 8000, 5), 2000)
        )
        self.mice = cache(lambda: genotypes.real(folder / "mice.bed", source / "mice.bed")[0])
        self.rare = cache(lambda: genotypes.independent(folder / "rare.bed", 1500, 2000, 0.01, gaps=0.01))

    def ancestry_cases(self, random):
        panel, ancestry = self.mixed()
        return panel.bed, cases(random, 1.5 * ancestry - 1), {"covariates": ancestry}

    def ancestry_numbers(self, random):
        """The smaller ancestry has more noise, and a SNP that acts in it alone."""
        panel, ancestry = self.mixed()
        trait = ancestry * (1 + 0.5 * panel.calls[:, random.integers(600)]) + random.normal(
            0, 1 + ancestry / 2
        )
        return panel.bed, trait, {"covariates": ancestry}

    def ancestry_unnamed(self, random):
        return *self.ancestry_cases(random)[:2], {}

    def x_cases(self, random):
        panel = self.sexed()
        return panel.bed, cases(random, np.where(panel.sexes == 1, 0.4, -1.7)), {}

    def x_numbers(self, random):
        """One SNP on X and one elsewhere act in males alone."""
        panel = self.sexed()
        effects = 1 + 0.4 * panel.calls[:, [random.integers(100), random.integers(100, 200)]].sum(axis=1)
        return panel.bed, (panel.sexes == 1) * effects + random.normal(size=2000), {}

    def _additive(self, random, panel, calls):
        effects = sum(scaled(calls[:, snp] * 1.0, 0.15) for snp in common(calls, random, 3))
        return panel.bed, effects + random.normal(0, np.sqrt(0.55), len(calls)), {}

    def linkage_typed(self, random):
        return self._additive(random, self.eur()[0], self.eur()[0].calls)

    def linkage_untyped(self, random):
        return self._additive(random, *self.eur())

    def linkage_untyped_2000(self, random):
        panel, hidden = self.mosaic()
        return self._additive(random, panel, hidden[:, :6400])

    def mice_unnamed(self, random):
        panel = self.mice()
        polygenic = scaled(panel.standardized() @ random.normal(size=len(panel.names)), 0.5)
        return panel.bed, polygenic + random.normal(0, np.sqrt(0.5), len(polygenic)), {}

    def mice_kinship(self, random):
        bed, trait, _ = self.mice_unnamed(random)
        return interplay.read_plink(bed, kinship=True), trait, {}

    def mice_kinship_cases(self, random):
        source, trait, _ = self.mice_kinship(random)
        return source, (trait > 0.8).astype(int), {}

    def tail_normal(self, random):
        return self.rare().bed, random.normal(size=1500), {}

    def tail_lognormal(self, random):
        return self.rare().bed, random.lognormal(size=1500), {}

    def tail_student(self, random):
        return self.rare().bed, random.standard_t(3, 1500), {}

    def tail_variance_effects(self, random):
        panel = self.rare()
        spread = 1.4 ** panel.calls[:, random.choice(2000, 5)].sum(axis=1)
        return panel.bed, random.normal(0, spread), {}

    def tail_balanced(self, random):
        return self.rare().bed, cases(random, np.zeros(1500)), {}

    def tail_few_cases(self, random):
        age = random.normal(size=1500)
        return self.rare().bed, cases(random, age - 3.3), {"covariates": age}


NULLS = [name for name in vars(Studies) if name.startswith(("ancestry", "x_", "linkage", "mice"))]
TAILS = [name for name in vars(Studies) if name.startswith("tail")]


def runs_of(studies, names, options):
    for name in names:
        if not options.only or any(part in name for part in options.only):
            randoms = (np.random.default_rng([options.seed, run]) for run in range(options.runs))
            drawn = map(getattr(studies, name), randoms)
            yield name, (analyze(source, trait, top=100, **more) for source, trait, more in drawn)


def null(studies, options):
    for name, results in runs_of(studies, NULLS, options):
        start, found = time.process_time(), [len(leads(result)) > 0 for result in results]
        print(f"{name}: a finding in {sum(found)} of {len(found)} runs, {time.process_time() - start:.0f} s")


def tail(studies, options):
    for name, results in runs_of(studies, TAILS, options):
        frames = [result.interactions for result in results]
        p, tests = pd.concat(frames)["p"], len(frames) * 2000 * 1999 / 2
        counts = [
            f"{(p < level).sum()} for {tests * level:.3g} at {level:g}" for level in (1e-5, 1e-6, 1e-7, 1e-8)
        ]
        found = sum((frame["q"] <= 0.05).any() for frame in frames)
        print(f"{name}: a finding in {found} of {len(frames)} runs; p-values: {', '.join(counts)}")


def planted(studies, options):
    """A pair at least 5 Mb apart, typed or not. A lead is right within 1 Mb of both, or for mice 10 Mb."""
    for name, share in (("eur", 0.2), ("mosaic", 0.08), ("mosaic untyped", 0.2), ("mice", 0.05)):
        panel = studies.mice() if name == "mice" else getattr(studies, name.split()[0])()[0]
        window, right, others = 1e7 if name == "mice" else 1e6, 0, 0
        for run in range(options.runs):
            random = np.random.default_rng([options.seed, run])
            while np.ptp(panel.positions[pair := common(panel.calls, random, 2, 0.2)]) < 5e6:
                pass
            trait = scaled(panel.standardized(pair).prod(axis=1), share)
            source, rest, _ = studies.mice_kinship(random) if name == "mice" else (panel.bed, None, None)
            trait += np.sqrt(1 - share) * (random.normal(size=len(trait)) if rest is None else rest)
            ignore = [panel.names[snp] for snp in pair] if "untyped" in name else []
            found = leads(analyze(source, trait, top=100, ignore=ignore))
            places = np.sort(found[["position_a", "position_b"]].to_numpy(), axis=1)
            near = (abs(places - np.sort(panel.positions[pair])) <= window).all(axis=1)
            right, others = right + (1 <= near.sum() <= 2), others + (~near).any()
        print(f"{name}: one or two right leads in {right} of {options.runs} runs, another lead in {others}")


def run_plink(bed, *flags):
    stem = bed.with_suffix("")
    command = [PLINK, "--bfile", stem, "--out", stem, "--epistasis", "--allow-no-sex", "--threads", "1"]
    subprocess.run([*command, "--memory", "1000", *flags], check=True, capture_output=True)


def plink(studies, options):
    """PLINK's own model, with effects that give it a power of about a half."""
    for kind, size in (("qt", 0.245), ("cc", 0.53)):
        rows = []
        for run in range(options.runs):
            random = np.random.default_rng([options.seed, run])
            calls = genotypes.drawn(random, random.uniform(0.2, 0.45, 4), 2500)
            a, b = (calls[:, :2] - calls[:, :2].mean(axis=0)).T
            scores = 0.1 * (a + b) + size * a * b
            trait = scores + random.normal(size=2500) if kind == "qt" else 1 + cases(random, scores)
            bed = genotypes.written(studies.folder / "pair.bed", calls, trait=trait, gaps=0.01).bed
            run_plink(bed, "--epi1", "1")
            theirs = pd.read_csv(bed.with_suffix(f".epi.{kind}"), sep=r"\s+").iloc[0]
            beta = theirs["BETA_INT"] if kind == "qt" else np.log(theirs["OR_INT"])
            ours = analyze(bed, "phenotype", pairs=[("s0", "s1")]).interactions.iloc[0]
            errors = ours["beta"] / beta - 1, ours["se"] / abs(beta) * np.sqrt(theirs["STAT"]) - 1
            rows.append([*map(abs, errors), ours["p"] < 1e-7, theirs["P"] < 1e-7])
        (beta, se, *_), (*_, ours, theirs) = np.max(rows, axis=0), np.sum(rows, axis=0)
        print(
            f"{kind}: beta within {beta:.1e}, se within {se:.1e}; p < 1e-7 in {ours:.0f} of {len(rows)}, "
            f"PLINK in {theirs:.0f}: {ours / theirs:.0%}"
        )


def timed_study(folder, people, snps):
    random = np.random.default_rng(1)
    covariates = random.normal(size=(people, 10))
    trait, sexes = covariates.sum(axis=1) / 5 + random.normal(size=people), random.integers(1, 3, people)
    bed = genotypes.independent(folder / "timed.bed", people, snps, trait=trait, sexes=sexes).bed
    frame = pd.DataFrame(covariates).add_prefix("c")
    ids = [f"p{at}" for at in range(people)]
    pd.concat([pd.DataFrame({"FID": ids, "IID": ids}), frame], axis=1).to_csv(
        bed.with_suffix(".cov"), sep=" ", index=False
    )
    return bed


def speed(studies, options):
    """CPU seconds, in turns."""
    bed = timed_study(studies.folder, 4000, 2000)
    scan = partial(analyze, bed, "phenotype", covariates=bed.with_suffix(".cov"))
    scan()
    seconds = []
    for _ in range(3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run_plink(bed)
        start = time.process_time()
        result, middle = scan(), time.process_time()
        assert len(result.pairs)
        theirs = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        seconds.append([middle - start, time.process_time() - middle, theirs])
    ours, gains, theirs = np.median(seconds, axis=0)
    print(f"interplay {ours:.2f} s, PLINK {theirs:.2f} s: {theirs / ours:.1f} times as fast")
    print(f"result.pairs takes {gains:.2f} s more")


_MEASURED = """
import re, sys, time, interplay
def scan(**more):
    interplay.analyze(sys.argv[1] + ".bed", "phenotype", covariates=sys.argv[1] + ".cov", threads=1, **more)
scan(ignore=[f"s{at}" for at in range(1000, int(sys.argv[2]))])
start = time.process_time()
scan()
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(f"{time.process_time() - start:.1f} s, {peak:.0f} MB at the peak")
"""


def memory(studies, options):
    for people, snps in ((4000, 2000), (4000, 8000), (16_000, 2000)):
        stem = timed_study(studies.folder, people, snps).with_suffix("")
        print(f"{people:,} people, {snps:,} SNPs: ", end="", flush=True)
        subprocess.run([sys.executable, "-c", _MEASURED, stem, str(snps)], check=True)


def share_decompositions():
    """Every run on the mice has the same kinship, so its eigenvectors are found once."""
    decompose, known = structure.eigh, {}

    def remembered(matrix, **options):
        if (key := matrix[0].tobytes()) not in known:
            known[key] = decompose(matrix, **options)
        return known[key]

    structure.eigh = remembered


def main():
    parts = {own.__name__: own for own in (null, tail, planted, plink, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data")
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="*", help="parts of the names of null studies")
    options = parser.parse_args()
    share_decompositions()
    with TemporaryDirectory() as folder:
        studies = Studies(Path(folder), options.data)
        for part in options.parts:
            parts[part](studies, options)


if __name__ == "__main__":
    main()
