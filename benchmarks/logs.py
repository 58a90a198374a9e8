"""Walking a policy along a log, and reading Vowpal Wabbit's formats."""

import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import manchot
from benchmarks.timing import seconds, table
from manchot.files.sources import read_table

ROWS, ARMS, ON_OFFER = 100_000, 10, 5
CONTEXT = ["age", "x", "y", "city"]


def made_up_log(rows):
    random = np.random.default_rng(0)
    arm, x = random.integers(ARMS, size=rows), random.normal(size=rows).round(4)
    return pl.DataFrame(
        {
            "arm": arm,
            "reward": 1 * (random.random(rows) < 0.1 + 0.01 * arm + 0.05 * x * (arm % 2)),
            "propensity": 1 / ARMS,
            "age": random.integers(18, 80, rows),
            "x": x,
            "y": random.random(rows).round(3),
            "city": [f"c{city}" for city in random.integers(12, size=rows)],
        }
    )


def walks():
    log = made_up_log(ROWS)
    for policy in "ucb1", "exp3", "thompson", "linucb":
        options = {"context": CONTEXT if policy == "linucb" else (), "folds": 1}
        jobs = manchot.evaluate, manchot.train
        yield (
            policy,
            *(
                1e6 / ROWS * seconds(lambda j=job, p=policy, o=options: j(log, p, **o))
                for job in jobs
            ),
        )


def _offered(row):
    return [(row["arm"] + step) % ARMS for step in range(ON_OFFER)]


def _features(row):
    return "|User age:{age} city={city} x:{x} |Page y:{y} home".format(**row)


def cb(row):
    return f"{row['arm'] + 1}:{-row['reward']}:{row['propensity']} {_features(row)}\n"


def cb_adf(row):
    lines = "".join(f"|Item id={arm} price:{arm % 7}\n" for arm in _offered(row))
    return f"shared {_features(row)}\n0:{-row['reward']}:{1 / ON_OFFER} {lines}\n"


def dsjson(row):
    actions = [{"_tag": f"item{arm}", "j": [{"price": arm % 7}]} for arm in _offered(row)]
    event = {"_label_cost": -row["reward"], "_label_Action": 1, "_labelIndex": 0}
    event |= {"a": list(range(1, ON_OFFER + 1)), "p": [1 / ON_OFFER] * ON_OFFER}
    context = {"User": {name: row[name] for name in CONTEXT}, "_multi": actions}
    return json.dumps(event | {"c": context}) + "\n"


def formats(path):
    rows, needed = made_up_log(ROWS).to_dicts(), ["arm", "reward", "propensity"]
    for form in cb, cb_adf, dsjson:
        path.write_text("".join(map(form, rows)))
        asked = ["among"], ["among", "candidates", "context"]
        times = (seconds(lambda o=each: read_table(path, needed, optional=o)) for each in asked)
        yield form.__name__, *(1e6 / ROWS * each for each in times)


def main():
    header = ["Policy", "`evaluate` by replay", "`train`"]
    table(f"µs a row, on {ROWS:,} rows with {ARMS} arms and one fold", header, walks())
    with tempfile.TemporaryDirectory() as folder:
        header = ["Format", "Without features", "With"]
        table(f"µs to read each of {ROWS:,} decisions", header, formats(Path(folder, "log")))
