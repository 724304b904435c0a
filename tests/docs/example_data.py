"""Simulate the data of the manual's examples: python -m tests.docs.example_data

Each function returns one table, which is written to configs/ under the name in `SIMULATORS`. The
files are committed, because NumPy does not promise the same random stream in every release.
"""

import sqlite3
from contextlib import closing
from itertools import permutations, product

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.support import CONFIGS


def simulate_costs(rng, row_count=300):
    """Simulate gamma-distributed hospital costs."""
    surgery = rng.choice(["open", "keyhole"], row_count)
    age, diabetes = rng.integers(30, 86, row_count), rng.random(row_count) < 0.25
    mean = np.exp(8 + 0.01 * age + 0.3 * diabetes - 0.25 * (surgery == "keyhole"))
    return pd.DataFrame(
        {
            "surgery": surgery,
            "age": age,
            "diabetes": np.where(diabetes, "yes", "no"),
            "cost": rng.gamma(4, mean / 4).round().astype(int),
        }
    )


def simulate_trade(rng, country_count=30):
    """Simulate trade flows between all ordered pairs of countries, with some zeros."""
    origin, destination = np.array(list(permutations(range(country_count), 2))).T
    position, size = rng.uniform(0, 5000, (country_count, 2)), rng.normal(0, 0.6, country_count)
    distance = 200 + np.linalg.norm(position[origin] - position[destination], axis=1)
    bloc = rng.integers(3, size=country_count)
    agreement = (bloc[origin] == bloc[destination]).astype(int)
    mean = np.exp(9.5 + size[origin] + size[destination] - 0.9 * np.log(distance) + 0.4 * agreement)
    return pd.DataFrame(
        {
            "exporter": [f"C{index + 1:02}" for index in origin],
            "importer": [f"C{index + 1:02}" for index in destination],
            "distance": distance.round().astype(int),
            "agreement": agreement,
            "flow": (rng.gamma(5, mean / 5) * (rng.random(len(mean)) > 0.08)).round(1),
        }
    )


def simulate_relapses(rng, row_count=300):
    """Simulate censored times to relapse, with proportional hazards."""
    arm, age = rng.choice(["standard", "new"], row_count), rng.integers(35, 81, row_count)
    stage = rng.integers(3, size=row_count)
    hazard = np.exp(0.02 * (age - 58) + 0.45 * stage - 0.5 * (arm == "new")) / 36
    event_time, censoring_time = rng.exponential(1 / hazard), rng.uniform(18, 60, row_count)
    return pd.DataFrame(
        {
            "arm": arm,
            "age": age,
            "stage": np.array(["I", "II", "III"])[stage],
            "months": np.minimum(event_time, censoring_time).round(1).clip(0.1),
            "relapse": (event_time <= censoring_time).astype(int),
        }
    )


def simulate_pain(rng, row_count=300):
    """Simulate a graded outcome with proportional odds."""
    arm, age = rng.choice(["placebo", "drug"], row_count), rng.integers(20, 81, row_count)
    latent = 0.025 * (age - 50) - 0.9 * (arm == "drug") + rng.logistic(size=row_count)
    grades = np.array(["none", "mild", "moderate", "severe"])
    return pd.DataFrame(
        {"arm": arm, "age": age, "pain": grades[np.digitize(latent, [-1.6, -0.2, 1.2])]}
    )


def simulate_commutes(rng, row_count=600):
    """Simulate a choice among three modes of travel."""
    distance, has_children = rng.uniform(1, 20, row_count).round(1), rng.random(row_count) < 0.4
    utilities = np.column_stack(
        [
            np.zeros(row_count),
            0.4 - 0.03 * distance - 0.7 * has_children,
            1.8 - 0.25 * distance - 0.8 * has_children,
        ]
    )
    choice = (utilities + rng.gumbel(size=utilities.shape)).argmax(axis=1)
    return pd.DataFrame(
        {
            "distance": distance,
            "children": np.where(has_children, "yes", "no"),
            "mode": np.array(["car", "bus", "bicycle"])[choice],
        }
    )


def simulate_reading_scores(rng, pupil_count=30, term_count=6):
    """Simulate growth curves, with a random intercept and slope for each pupil."""
    pupil, term = np.divmod(np.arange(pupil_count * term_count), term_count)
    intercepts, slopes = rng.normal(50, 8, pupil_count), rng.normal(4, 1.5, pupil_count)
    score = intercepts[pupil] + slopes[pupil] * term + rng.normal(0, 3, len(pupil))
    return pd.DataFrame({"pupil": pupil + 1, "term": term, "score": score.round(1)})


def simulate_infections(rng, hospital_count=30, patient_count=20):
    """Simulate a binary outcome, with a random intercept for each hospital."""
    hospital = np.repeat(np.arange(hospital_count), patient_count)
    dressing = rng.choice(["gauze", "film"], len(hospital))
    log_odds = rng.normal(-0.7, 0.9, hospital_count)[hospital] - 0.7 * (dressing == "film")
    is_infected = rng.random(len(hospital)) < expit(log_odds)
    return pd.DataFrame(
        {
            "hospital": hospital + 1,
            "dressing": dressing,
            "infection": np.where(is_infected, "yes", "no"),
        }
    )


def simulate_visits(rng, subject_count=100):
    """Simulate a trial with four visits, in which a high score makes dropout more likely."""
    weeks, records = np.array([2, 4, 8, 12]), []
    sds = np.array([3.5, 4, 4.5, 5])
    covariance = np.outer(sds, sds) * 0.7 ** np.abs(np.subtract.outer(range(4), range(4)))
    for subject in range(1, subject_count + 1):
        arm, baseline = ("placebo", "drug")[subject % 2], round(rng.normal(26, 4))
        means = 7 + 0.7 * baseline - weeks * (0.65 if arm == "drug" else 0.3)
        for week, score in zip(weeks, rng.multivariate_normal(means, covariance), strict=True):
            records.append((subject, arm, baseline, f"week {week}", round(score)))
            if rng.random() < expit((score - 34) / 5):
                break
    return pd.DataFrame(records, columns=["id", "arm", "baseline", "visit", "depression"])


def simulate_health_survey(rng, stratum_count=15, person_count=16):
    """Simulate a stratified sample with three clusters in each stratum and unequal weights."""
    cluster = np.repeat(np.arange(3 * stratum_count), person_count)
    age, is_rural = rng.integers(18, 81, len(cluster)), cluster % 3 == 0
    log_odds = rng.normal(-0.6, 0.5, 3 * stratum_count)[cluster] + 0.04 * (age - 50)
    has_hypertension = rng.random(len(cluster)) < expit(log_odds + 0.8 * is_rural)
    weight = rng.uniform(300, 1500, stratum_count)[cluster // 3] * np.where(age < 40, 2, 1)
    return pd.DataFrame(
        {
            "stratum": cluster // 3 + 1,
            "psu": cluster % 3 + 1,
            "weight": weight.round().astype(int),
            "age": age,
            "area": np.where(is_rural, "rural", "urban"),
            "hypertension": np.where(has_hypertension, "yes", "no"),
        }
    )


def simulate_demand(rng, row_count=200):
    """Simulate markets whose price responds to demand, and whose price elasticity is −1.2."""
    tax, freight = rng.uniform(5, 30, row_count), rng.uniform(10, 50, row_count)
    log_income, demand_shock = rng.normal(3.5, 0.25, row_count), rng.normal(0, 0.15, row_count)
    log_price = 1 + 0.012 * tax + 0.005 * freight + 0.5 * demand_shock
    log_price += rng.normal(0, 0.06, row_count)
    return pd.DataFrame(
        {
            "tax": tax.round(1),
            "freight": freight.round(1),
            "income": np.exp(log_income).round(1),
            "price": np.exp(log_price).round(2),
            "sales": np.exp(5 - 1.2 * log_price + 0.5 * log_income + demand_shock).round(1),
        }
    )


def simulate_coaching(rng, row_count=200):
    """Simulate an intervention that acts through two mediators."""
    is_coached = rng.permutation(row_count) % 2
    confidence = 4 + 0.8 * is_coached + rng.normal(size=row_count)
    practice = 5 + 0.9 * is_coached + 0.3 * confidence + rng.normal(0, 1.8, row_count)
    grade = 35 + is_coached + 3 * confidence + 1.5 * practice + rng.normal(0, 7, row_count)
    return pd.DataFrame(
        {
            "group": np.where(is_coached, "coaching", "control"),
            "confidence": confidence.round(1),
            "practice": practice.round(1),
            "grade": grade.round().astype(int),
        }
    )


def simulate_cohort(rng, row_count=300):
    """Simulate a cohort in which `bmi` is missing more often at a high blood pressure."""
    age, smokes = rng.integers(30, 76, row_count), rng.random(row_count) < 0.3
    bmi = rng.normal(24 + 0.05 * age, 4)
    sbp = 75 + 0.5 * age + 1.1 * bmi + 5 * smokes + rng.normal(0, 10, row_count)
    is_bmi_missing = rng.random(row_count) < expit((sbp - 145) / 8)
    return pd.DataFrame(
        {
            "age": age,
            "bmi": np.where(is_bmi_missing, np.nan, bmi.round(1)),
            "waist": rng.normal(25 + 2.4 * bmi, 6).round().astype(int),
            "smoker": np.where(rng.random(row_count) < 0.08, None, np.where(smokes, "yes", "no")),
            "sbp": sbp.round().astype(int),
        }
    )


def simulate_stability(rng):
    """Simulate the loss of potency in three batches of a drug."""
    table = pd.DataFrame(product("abc", [0, 3, 6, 9, 12, 18, 24, 36]), columns=["batch", "months"])
    mean = table["batch"].map({"a": 101.5, "b": 100.8, "c": 100}) - 0.18 * table["months"]
    return table.assign(potency=rng.normal(mean, 0.5).round(1))


def simulate_factorial(rng):
    """Simulate an unreplicated 2⁴ factorial with three active effects."""
    codes = np.array(list(product([-1, 1], repeat=4)))[rng.permutation(16)]
    heat, time, _, catalyst = codes.T
    strength = 60 + 6 * heat + 4 * catalyst + 3 * heat * catalyst + 0.4 * time
    settings = [170, 30, 4, 2] + codes * [10, 10, 1, 1]
    table = pd.DataFrame(settings, columns=["heat", "time", "pressure", "catalyst"])
    return table.assign(strength=rng.normal(strength, 1.5).round(1))


SIMULATORS = {
    "costs": simulate_costs,
    "trade": simulate_trade,
    "relapse": simulate_relapses,
    "pain": simulate_pain,
    "commute": simulate_commutes,
    "reading": simulate_reading_scores,
    "infections": simulate_infections,
    "visits": simulate_visits,
    "health-survey": simulate_health_survey,
    "demand": simulate_demand,
    "coaching": simulate_coaching,
    "cohort": simulate_cohort,
    "stability": simulate_stability,
    "factorial": simulate_factorial,
}


def write_database(path):
    """Write a SQLite file at `path`, whose table `sales` is a copy of prices.csv."""
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        pd.read_csv(CONFIGS / "prices.csv").to_sql("sales", connection, index=False)


def main():
    for seed, (name, simulate) in enumerate(SIMULATORS.items()):
        table = simulate(np.random.default_rng(seed))
        table.to_csv(CONFIGS / f"{name}.csv", index=False, lineterminator="\n")
    write_database(CONFIGS / "shop.db")


if __name__ == "__main__":
    main()
