"""Write the manual's example files into the current folder: python examples/simulate.py

All of them are simulated and seeded, so the findings can be checked against what is planted here.
"""

from pathlib import Path

import numpy as np
import pandas as pd


def loans(rows: int, seed: int) -> pd.DataFrame:
    """Car loans are risky for the young alone. The band repeats the income, and the fee follows a default."""
    random = np.random.default_rng(seed)
    age = random.integers(19, 75, rows)
    purpose = random.choice(["car", "furniture", "education"], rows, p=[0.4, 0.4, 0.2])
    income = random.lognormal(10.4, 0.45, rows).round(2)
    # -1 means no credit file, and -2 that all debts are settled.
    late = random.choice([-1, -2, 0], rows, p=[0.06, 0.06, 0.88])
    late = np.where(late < 0, late, random.geometric(0.15, rows) - 1)
    log_odds = (
        -1.9
        + 2.0 * ((purpose == "car") & (age < 33))
        - 1.5 * (np.log(income) - 10.4)
        + np.select([late == -1, late == -2], [1.5, -1.5], 0.05 * late)
    )
    default = random.logistic(size=rows) < log_odds
    return pd.DataFrame(
        {
            "id": [f"L{seed}{row:05}" for row in range(rows)],
            "opened": pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 730, rows), "D"),
            "age": age,
            "purpose": purpose,
            "income": np.where(random.random(rows) < 0.03, np.nan, income),
            "income_band": np.array(list("DCBA"))[np.digitize(income, [22_000, 33_000, 50_000])],
            "months_late": late,
            "branch": random.choice(["Köln", "München", "Nürnberg", "Lübeck"], rows),
            "currency": "EUR",
            "collection_fee": np.where(default, random.choice([40, 75, 120], rows), 0),
            "default": np.where(default, "yes", "no"),
        }
    )


def write_as_spreadsheet(table: pd.DataFrame, path: str, title: str) -> None:
    """With a title, semicolons, decimal commas, day-first dates and Windows-1252."""
    text = table.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="n/a", index=False)
    Path(path).write_text(f"{title}\n\n{text}", encoding="cp1252")


def policies(rows: int, seed: int) -> pd.DataFrame:
    """Claims rise with youth, power and town life, and more again for the young in fast cars."""
    random = np.random.default_rng(seed)
    seniority = random.normal(size=rows)
    driver = np.digitize(seniority, [-1, 0, 1])
    power = np.digitize(0.5 * seniority + random.normal(size=rows), [-0.5, 0.8])
    area = random.choice(["country", "suburb", "town"], rows)
    years = random.uniform(0.2, 1, rows).round(2)
    rate = 0.1 * np.array([1.8, 1.2, 1, 1.1])[driver] * 1.2**power * np.where(area == "town", 1.4, 1)
    rate *= np.where((driver == 0) & (power == 2), 2, 1)
    return pd.DataFrame(
        {
            "driver": np.array(["18-25", "26-40", "41-60", "61+"])[driver],
            "power": np.array(["low", "medium", "high"])[power],
            "area": area,
            "fuel": random.choice(["petrol", "diesel", "electric"], rows),
            "years": years,
            "claims": random.poisson(rate * years),
        }
    )


def trial(patients: int) -> pd.DataFrame:
    """The drug halves the hazard of those who carry the marker, and does nothing for the others."""
    random = np.random.default_rng(5)
    is_treated, has_marker = random.random((2, patients)) < [[0.5], [0.4]]
    age, stage = random.integers(35, 85, patients), random.integers(0, 3, patients)
    hazard = 0.02 * np.exp(0.02 * (age - 60) + 0.4 * stage) * np.where(is_treated & has_marker, 0.5, 1)
    lived, followed = random.exponential(1 / hazard), random.uniform(24, 60, patients)
    return pd.DataFrame(
        {
            "arm": np.where(is_treated, "drug", "control"),
            "marker": np.where(has_marker, "positive", "negative"),
            "age": age,
            "stage": np.array(["I", "II", "III"])[stage],
            "sex": random.choice(["female", "male"], patients),
            "months": np.ceil(np.minimum(lived, followed)).astype(int),
            "died": (lived <= followed).astype(int),
        }
    )


def write_study(name: str, people: int, seed: int, alleles: str = "A G") -> pd.DataFrame:
    """snp120 and snp870 act only together. Smoking raises the risk by itself. Gives the people's traits."""
    random, snps = np.random.default_rng(seed), 1000
    frequencies = random.uniform(0.01, 0.5, snps)
    frequencies[[120, 870]] = 0.3
    copies = random.binomial(2, frequencies[:, None], (snps, people))  # of A
    smoker = random.integers(0, 2, people)
    log_odds = -1.1 + 1.1 * ((copies[120] > 0) ^ (copies[870] > 0)) + smoker
    status = 1 + (random.logistic(size=people) < log_odds)

    bits = np.array([3, 2, 0])[copies if alleles == "A G" else 2 - copies]  # PLINK's two for each call
    calls = np.where(random.random(copies.shape) < 0.01, 1, bits)
    packed = (calls.reshape(snps, -1, 4) << [0, 2, 4, 6]).sum(axis=2).astype(np.uint8)
    Path(f"{name}.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    markers = (f"{1 + at // 100} snp{at} 0 {(1 + at % 100) * 1_500_000} {alleles}\n" for at in range(snps))
    Path(f"{name}.bim").write_text("".join(markers))
    sex, age = random.integers(1, 3, people), random.integers(18, 70, people)
    lines = (f"F{at} P{at} 0 0 {sex[at]} {status[at]}\n" for at in range(people))
    Path(f"{name}.fam").write_text("".join(lines))
    ids = {"FID": [f"F{at}" for at in range(people)], "IID": [f"P{at}" for at in range(people)]}
    return pd.DataFrame(ids | {"asthma": status, "smoker": smoker, "age": age})


if __name__ == "__main__":
    write_as_spreadsheet(loans(6000, 0), "loans.csv", "Consumer loans (simulated)")
    applicants = loans(5, 1).drop(columns=["collection_fee", "default"])
    write_as_spreadsheet(applicants, "applicants.csv", "Applicants (simulated)")
    policies(60_000, 2).to_csv("policies.csv", index=False)
    policies(60_000, 4).to_csv("next_year.csv", index=False)
    trial(2400).to_csv("trial.csv", index=False)
    traits = write_study("study", 2000, 3)
    traits.drop(columns="age").to_csv("traits.txt", sep=" ", index=False)
    traits.drop(columns="asthma").to_csv("covariates.txt", sep=" ", index=False)
    write_study("second", 1000, 4, alleles="G A")
    print("Wrote loans.csv, applicants.csv, policies.csv, next_year.csv, trial.csv,", end=" ")
    print("traits.txt, covariates.txt, and the filesets study.bed and second.bed.")
