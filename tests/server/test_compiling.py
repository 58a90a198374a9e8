"""A real service whose cache holds no policy, and whose compilers start only when they are let."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
from support.serving import KEY, PATIENCE, eventually, serving

import manchot
from manchot._jit.cache import current_folder
from manchot.precompilation.live_calls import OF_EVERY_STORE

# Every process of the service runs this first.
SITE = """
import pathlib, sys, time
here = pathlib.Path(__file__).parent

def note(name, line):
    with open(here / name, "a") as file:
        print(line, file=file)

if "precompilation.compilers" in " ".join(sys.orig_argv):
    note("compilers", "started")
    while (here / "hold").exists():
        time.sleep(0.05)
else:
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, happening):
            note("compiled", happening.data["dispatcher"].py_func.__name__)

        def on_end(self, happening):
            pass

    event.register("numba:compile", Listener())
"""
OWN = """
from manchot.numerics import inline
from manchot.policies import IndexPolicy


@inline
def opposite(mean):
    return -mean


class Contrary(IndexPolicy):
    name = "contrary"

    def index(self, arm, now):
        return opposite(arm.mean)


class Refused(IndexPolicy):
    name = "refused"

    def index(self, arm, now):
        return float(len({"a": arm.mean, "b": "text"}))


class Telling(IndexPolicy):
    name = "telling"

    def index(self, arm, now):
        # Compiled, an integer's power is an integer. So the choice tells which code is running.
        return arm.mean if 2 ** -int(now.arms) > 0 else -arm.mean
"""
PAST = {"a": (100, 30), "b": (100, 34)}


class Held(NamedTuple):
    folder: object
    store: manchot.Store  # through the service
    outside: manchot.Store  # as another machine has it, with a cache of its own

    def compilers(self):
        return len((self.folder / "compilers").read_text().split())

    def let_go(self):
        (self.folder / "hold").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiling")
    for work in OF_EVERY_STORE:
        work()
    shutil.copytree(
        current_folder(),
        folder / "cache" / current_folder().name,
        ignore=shutil.ignore_patterns("manchot.engine.binding.*", "manchot.[rt]*"),
    )
    for name, text in ("sitecustomize.py", SITE), ("own.py", OWN), ("compiled", ""):
        (folder / name).write_text(text)
    names = "Contrary", "Refused", "Telling"
    own = [word for name in names for word in ("--policy", f"{folder / 'own.py'}:{name}")]
    scope = {"__name__": "own"}
    exec(OWN, scope)
    with manchot.connect(folder / "store.db", policies=[scope["Telling"]]) as outside:
        outside.create("steady", ["a", "b"], policy="uniform")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MANCHOT_CACHE_DIR", str(folder / "cache"))
            patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
            running = serving(folder / "store.db", *own)
            url = running.__enter__().url
        try:
            with manchot.connect(url, api_key=KEY, timeout=PATIENCE, retries=0) as store:
                yield Held(folder, store, outside)
        finally:
            running.__exit__(None, None, None)


@pytest.fixture
def held(service):
    (service.folder / "hold").touch()
    yield service
    service.let_go()
    assert (service.folder / "compiled").read_text() == ""


def test_the_policies_in_use_are_compiled_before_it_listens(held):
    before = held.compilers()
    assert list((held.folder / "cache").glob("*/*Uniform*"))
    steady = held.store.experiment("steady")
    assert steady.reward(steady.decide().id, 1) == "recorded"
    assert steady.results()["arms"]
    assert held.compilers() == before


def test_creation_and_a_change_of_policy_wait_while_decisions_go_on(held):
    before, steady = held.compilers(), held.store.experiment("steady")
    changing = held.store.create("changing", ["a", "b"], policy="uniform", counts=PAST, floor=0)
    with ThreadPoolExecutor() as threads:
        try:
            creation = threads.submit(held.store.create, "new", ["a", "b"], policy="ucb1")
            change = threads.submit(changing.change, policy="contrary")
            eventually(lambda: held.compilers() == before + 2)
            assert [each.decide().probability for each in (steady, changing)] == [0.5, 0.5]
            held.store.create("quick", ["a", "b"], policy="uniform").pause_arm("a")
            assert [creation.done(), change.done(), "new" in held.store.experiments()] == [0, 0, 0]
        finally:
            held.let_go()
        assert creation.result().decide().arm in "ab"
        change.result()
    assert changing.probabilities() == {"a": 1, "b": 0}
    assert held.compilers() == before + 2


@pytest.mark.parametrize("policy", ["thompson", "auto", "kernel-ucb"])
def test_an_experiment_from_outside_is_played_at_once(held, policy):
    """This process has the policy compiled, so its chances are the ones to meet."""
    counts, before = None if policy == "kernel-ucb" else PAST, held.compilers()
    compiled = held.outside.create(policy, ["a", "b"], policy=policy, counts=counts)
    served = held.store.experiment(policy)
    for _ in range(3):
        chances, decision = compiled.probabilities(), served.decide()
        assert decision.probability == pytest.approx(chances[decision.arm], abs=1e-6)
        assert served.reward(decision.id, 1) == "recorded"
    served.add_arm("c")
    assert served.probabilities() == pytest.approx(compiled.probabilities(), abs=1e-6)
    assert compiled.log()["reward"].to_list() == [1, 1, 1]
    assert served.results()["arms"]
    eventually(lambda: held.compilers() == before + 1)
    if policy == "auto":  # a first ranking makes it a catalogue
        held.outside.create("shop", ["a", "b", "c"])
        slots = (shop := held.store.experiment("shop")).rank(2)
        assert shop.reward(slots[0].id, 1) == "recorded"
        assert shop.status()["catalogue"]


def test_compiled_code_takes_over_with_all_that_was_learnt(held):
    held.outside.create("telling", ["a", "b"], policy="telling", counts=PAST, floor=0)
    served = held.store.experiment("telling")
    assert served.reward((decision := served.decide()).id, 1) == "recorded"
    assert decision.arm == "b"
    held.let_go()
    eventually(lambda: served.decide().arm == "a")
    assert served.log()["reward"][0] == 1


def test_a_policy_that_cannot_be_compiled_is_refused_each_time(held):
    held.let_go()
    for _ in range(2):
        with pytest.raises(manchot.InputError, match=r"^policy 'refused' could not be compiled"):
            held.store.create("refused", ["a", "b"], policy="refused")
    assert "refused" not in held.store.experiments()
