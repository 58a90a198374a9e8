"""Threads, memory and the largest real job, mostly through the command line."""

import os
import signal
import subprocess
import sys
import time

import manchot
from benchmarks.simulation import MEANS
from benchmarks.timing import SHARED, figure, seconds, table

ARMS = f"--bernoulli {','.join(map(str, MEANS))}"


# A child starts with its parent's peak memory, so a small process in between measures it.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / (1e6 if sys.platform == "darwin" else 1e3))
"""


def command(line):
    return [sys.executable, "-m", "manchot", *line.split()]


def run(line, **environment):
    subprocess.run(command(line), env=os.environ | environment, check=True, capture_output=True)


def time_and_memory(line):
    began = time.perf_counter()
    peak = float(subprocess.check_output([sys.executable, "-c", PEAK, *command(line)]))
    return f"{figure(time.perf_counter() - began)} s, {figure(peak)} MB"


def speed_up(policy, runs):
    problem = manchot.problems.Bernoulli(MEANS)
    one, two = (
        seconds(
            lambda n=n: manchot.simulate(problem, policy, runs=runs, threads=n, progress=False), 2
        )
        for n in (1, 2)
    )
    return f"{one / two:.2f}×"


def time_to_stop():
    process = subprocess.Popen(
        command(f"simulate {ARMS} -p thompson --horizon 100000000"), stderr=subprocess.DEVNULL
    )
    time.sleep(4)
    began = time.perf_counter()
    process.send_signal(signal.SIGINT)
    process.wait()
    return time.perf_counter() - began


def rows():
    for policy in "ucb1", "thompson":
        yield f"Two threads against one, {policy}, 1,024 runs", speed_up(policy, 1_024)
    long_runs = f"simulate {ARMS} -p thompson --horizon 1000000 --runs 1000"
    yield "Thompson, 10⁶ rounds × 1,000 runs", time_and_memory(long_runs)
    yield "Ctrl-C to exit", f"{figure(time_to_stop())} s"
    small = f"simulate {ARMS} -p thompson -p ucb1 --horizon 1000 --runs 100"
    yield "`manchot --help`", f"{figure(seconds(lambda: run('--help')))} s"
    yield "A small simulation", f"{figure(seconds(lambda: run(small)))} s"
    if (upworthy := SHARED / "data" / "upworthy_exploratory.csv.gz").exists():
        columns = "--trials impressions --successes clicks --group clickability_test_id"
        counts = f"--counts {os.path.relpath(upworthy)} {columns}"
        line = f"simulate {counts} -p uniform -p thompson -p ucb1 --runs 64"
        yield "Upworthy: 3 policies × 64 runs × 81 million pulls", time_and_memory(line)


def main():
    table("Whole jobs, on every core", ["Job", "Result"], rows())
