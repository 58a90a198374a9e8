"""The study behind docs/reference/which-policy.md. Its figures depend on the seed alone."""

import numpy as np

import manchot
from benchmarks.timing import SHARED, table
from manchot import problems
from manchot.engine.registry import registered
from manchot.reports.layout import with_error

RATIOS = (0.7, 1, 1.5, 2)
LOOSE, STICKY = ([[[1 - up, up], [up * r, 1 - up * r]] for r in RATIOS] for up in (0.2, 0.01))
LURE = np.array([[0.6, 0.3, 0.2]] * 2_000 + [[0.4, 0.3, 0.9]] * 8_000)
COLUMNS = {
    "Short": (problems.RandomBernoulli(10), {"horizon": 1_000}),
    "Long": (problems.RandomBernoulli(10), {"horizon": 100_000, "runs": 256}),
    "Clicks": (problems.RandomBernoulli(5, 0.01, 0.03), {"horizon": 20_000, "batch": 200}),
    "Normal": (problems.RandomGaussian(10), {"horizon": 1_000}),
    "Abrupt": (
        problems.Abrupt(
            [[0.7, 0.5, 0.3, 0.4], [0.4, 0.5, 0.3, 0.8], [0.4, 0.5, 0.9, 0.6], [0.6, 0.5, 0.2, 0.3]]
        ),
        {"horizon": 20_000},
    ),
    "Drift": (problems.RandomWalk(5, 0.003), {"horizon": 20_000}),
    "Rested": (problems.RestedMarkov(LOOSE, [[0, 1]] * 4), {}),
    "Restless": (problems.RestlessMarkov(STICKY, [[0, 1]] * 4), {}),
    "Table": (problems.RewardTable(np.random.default_rng(0).random(LURE.shape) < LURE), {}),
    "Wrong arm": (problems.Bernoulli([0.5, 0.45, 0.42, 0.4] + [0.3] * 12), {"horizon": 3_000}),
}
PLANNERS = ["thompson", "gittins", "finite-horizon-gittins"]


def summary(problem, policies, **options):
    return manchot.simulate(
        problem, policies, **{"runs": 1_024, "progress": False} | options
    ).summary()


def cell(policy, column):
    problem, options = COLUMNS[column]
    try:
        row = summary(problem, policy, **options).row(0, named=True)
    except manchot.InputError:
        return ""
    return (
        f"{row['wrong_arm']:.0%}"
        if column == "Wrong arm"
        else with_error(row["regret"], row["regret_se"], 0)
    )


def unlucky(name, problem, policies, **options):
    rows = summary(problem, policies, **options).to_dicts()
    for row in rows:
        mean = f"{row['regret']:.2f} ± {row['regret_se']:.2f}"
        spread = [row[f"regret_{name}"] for name in ("median", "q95", "q99")]
        yield [
            name,
            f"`{row['policy']}`",
            mean,
            f"{row['regret'] / rows[0]['regret']:.3f}",
            *spread,
        ]


def planning():
    random, size = problems.RandomBernoulli(10), {"horizon": 1_000, "runs": 100_000}
    wrong = [f"{name}:horizon={guess}" for name in PLANNERS[1:] for guess in (100, 10_000)]
    yield from unlucky("10 random arms", random, [*PLANNERS, *wrong], **size)
    for batch in 10, 100:
        yield from unlucky(f"The same, batches of {batch}", random, PLANNERS, batch=batch, **size)
    two = problems.RandomBernoulli(2)
    yield from unlucky(
        "2 random arms, 200 rounds", two, [*PLANNERS, "bayes-optimal"], horizon=200, runs=400_000
    )
    if (path := SHARED / "data" / "upworthy_exploratory.csv.gz").exists():
        tests = manchot.read_counts(
            path, trials="impressions", successes="clicks", group="clickability_test_id"
        )
        held_out = np.isin(tests.groups, list(dict.fromkeys(tests.groups))[1::2])
        half = problems.Counts(
            *(np.array(c)[held_out] for c in (tests.trials, tests.successes, tests.groups))
        )
        yield from unlucky("Upworthy, all tests", tests, PLANNERS, runs=32)
        wrong = [f"{PLANNERS[2]}:horizon={guess}" for guess in (1_660, 166_000)]
        yield from unlucky("Upworthy, held-out half", half, [*PLANNERS, *wrong], runs=32)
        yield from unlucky("The same, batches of 500", half, PLANNERS, runs=32, batch=500)


def main():
    rows = (
        [f"`{name}`", *(cell(name, column) for column in COLUMNS)]
        for name, kind in registered().items()
        if not kind.contextual
    )
    table(
        "Regret of every policy, at its defaults",
        ["Policy", *COLUMNS],
        (r for r in rows if any(r[1:])),
    )
    table(
        "Planning ahead",
        ["Problem", "Policy", "Regret", "To Thompson's", "Median", "95%", "99%"],
        planning(),
    )
