"""Time per pull through `manchot.simulate` on one thread, beside the yardstick and the peers."""

import functools
import os
import platform
import runpy
import subprocess
import sys

import manchot
from benchmarks import peers
from benchmarks.timing import SHARED, figure, seconds, table
from manchot.engine.registry import registered
from manchot.policies import Family

MEANS = [0.7, 0.8, 0.6, 0.8, 0.9, 0.6, 0.7, 0.8, 0.6, 0.7]
POLICIES = ["epsilon-greedy", "ucb1", "thompson", "kl-ucb", "bayes-ucb"]
STANDARD = (MEANS, 10_000, 1_024)
SHAPES = {
    "10 arms, 10,000 rounds, 1,024 runs": STANDARD,
    "3 arms": ([0.9, 0.8, 0.6], 10_000, 1_024),
    "40 arms": ([0.9 - 0.01 * arm for arm in range(40)], 10_000, 1_024),
    "Rates near 1%": ([mean / 70 for mean in MEANS], 10_000, 1_024),
    "100 rounds": (MEANS, 100, 1_024),
    "8 runs": (MEANS, 10_000, 8),
    "1 run": (MEANS, 10_000, 1),
    "1 run of 1,000,000 rounds": (MEANS, 1_000_000, 1),
    "10,000 arms, 11,000 rounds, 1 run": ([0.1 + arm / 12_500 for arm in range(10_000)], 11_000, 1),
}
AVX2_ALONE = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2"}


def ours(policy, means, horizon, runs, problem=manchot.problems.Bernoulli):
    def work(runs=runs):
        manchot.simulate(
            problem(means), [policy], horizon=horizon, runs=runs, threads=1, progress=False
        ).summary()

    work(runs=min(runs, 8))  # a single run has a kernel of its own
    return seconds(work, warm=False) / horizon / runs * 1e9


@functools.cache
def yardstick():
    path = SHARED / "yardstick.py"
    return runpy.run_path(str(path))["regrets"] if path.exists() else None


def baseline(policy, means, horizon):
    """The yardstick's time per pull; river's for Bayes-UCB, which the yardstick lacks."""
    if policy == "bayes-ucb":
        shape_is_small = len(means) * horizon <= 10**6
        return peer("river", policy, means, horizon) if shape_is_small else None
    if yardstick() is None:
        return None
    horizon = min(horizon, 100_000)  # its cost a pull has settled by then
    runs = max(1, 500_000 // horizon // len(means))
    yardstick()(policy, means, 1, 1)
    return (
        seconds(lambda: yardstick()(policy, means, horizon, runs), warm=False)
        / horizon
        / runs
        * 1e9
    )


def peer(name, policy, means, horizon):
    play, offered = peers.SIMULATORS[name]
    if policy not in offered:
        return None
    play(policy, means, 20)
    return seconds(lambda: play(policy, means, horizon), warm=False) / horizon * 1e9


def beside(other, own):
    return f"{figure(own)} ({figure(other / own)}×)" if other else figure(own)


def ratios(name, shape):
    return [name, *(beside(baseline(p, *shape[:2]), ours(p, *shape)) for p in POLICIES)]


def against_peers():
    own = {policy: ours(policy, *STANDARD) for policy in POLICIES}
    yield ["manchot", *own.values()]
    for name in peers.SIMULATORS:
        times = {policy: peer(name, policy, *STANDARD[:2]) for policy in POLICIES}
        yield [
            name,
            *(f"{figure(t)} ({figure(t / own[p])}×)" if t else "" for p, t in times.items()),
        ]


def every_policy():
    yield ["bayes-optimal (2 arms, 100 rounds)", ours("bayes-optimal", MEANS[:2], 100, 100_000)]
    for name, kind in registered().items():
        if name == "bayes-optimal" or kind.contextual:
            continue
        fits = Family.BERNOULLI in kind.families
        yield [
            name,
            ours(
                name, *STANDARD, manchot.problems.Bernoulli if fits else manchot.problems.Gaussian
            ),
        ]
    yield ["a user's own", ours("examples/own_policy.py:Hopeful", *STANDARD)]


def against_yardstick(target):
    title = f"{target}: ns per pull (and times faster than the yardstick; Bayes-UCB, than river)"
    table(title, ["Shape", *POLICIES], (ratios(*shape) for shape in SHAPES.items()))


def main():
    if yardstick() is None:
        print(f"There is no {SHARED / 'yardstick.py'}, so the ratios to it are left out.")
    if platform.machine().lower() in ("x86_64", "amd64"):
        subprocess.run([sys.executable, "-m", __name__], env=os.environ | AVX2_ALONE, check=True)
    against_yardstick("This processor")
    table("Peers: ns per pull (and times slower)", ["Tool", *POLICIES], against_peers())
    table("Every policy", ["Policy", "ns per pull"], every_policy())


if __name__ == "__main__":
    against_yardstick("AVX2 alone")
