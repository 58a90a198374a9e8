import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from manchot._jit import on_demand as module
from manchot._jit.compilation import kernel
from manchot._jit.on_demand import on_demand
from manchot._jit.pointers import with_pointers
from manchot._jit.references import by_reference, by_value


@with_pointers
class Inner(NamedTuple):
    scale: float
    values: np.ndarray


class Outer(NamedTuple):
    is_on: bool
    inner: Inner
    count: int
    totals: np.ndarray


@pytest.fixture(autouse=True)
def uncached(monkeypatch):
    monkeypatch.setattr(module, "kernel", lambda function: kernel(function, cache=False))
    monkeypatch.setattr(module, "_kernels", dict(module._kernels))


def test_a_kernel_reads_every_kind_of_field_through_a_reference():
    def whole(inner):
        return inner.scale * inner.values[1]

    whole = kernel(whole, cache=False)

    def add(outer):
        outer.totals[3] += outer.count if outer.is_on else -outer.count
        return outer.inner.scale + outer.inner.values[0], whole(by_value(outer.inner))

    add, totals = kernel(add, cache=False), np.zeros((2, 2), np.int64)
    inner = Inner(np.float64(0.5), np.array([2.0, 8.0]))
    assert add(*by_reference(Outer(True, inner, -(2**40), totals))) == (2.5, 4.0)
    add(*by_reference(Outer(np.False_, inner, np.int64(7), totals)))
    assert totals.tolist() == [[0, 0], [0, -(2**40) - 7]]
    assert len(add.signatures) == 1


def test_a_branch_is_compiled_when_it_is_first_taken_and_its_errors_pass_through(monkeypatch):
    global halves, refuses, broken

    compiled, address_of = [], module.address_of

    def noting(kernel, signature):
        compiled.append(kernel.py_func)
        return address_of(kernel, signature)

    monkeypatch.setattr(module, "address_of", noting)

    @on_demand
    def halves(value: float) -> tuple[float, float]:
        return value / 2, value / 4

    @on_demand
    def refuses(value: int) -> None:
        raise ValueError("refused")

    @on_demand
    def broken(value: int) -> None:
        value.no_such_field  # noqa: B018

    def choose(branch):
        if branch == 1:
            refuses(branch)
        elif branch == 2:
            broken(branch)
        return halves(6)[0] + halves(branch + 2.0)[1]

    choose = kernel(choose, cache=False)
    assert choose(0) == 3.5
    assert set(compiled) == {halves}
    with pytest.raises(ValueError, match="refused"):
        choose(1)
    with pytest.raises(Exception, match="no_such_field"):
        choose(2)
    assert choose(4) == 4.5


_TRIALS = """
import manchot
from manchot._jit import on_demand
from manchot.trials.tasks import compile_ahead

asked, address_of = set(), on_demand.address_of
on_demand.address_of = lambda code, of: asked.add((code, of.args)) or address_of(code, of)

def loaded():
    return {kernel.__name__ for kernel, _ in asked}

def play(**keys):
    keys |= {"scenarios": {"some": [0.3, 0.5]}}
    manchot.simulate_trial(manchot.Design(["a", "b"], "binary", "higher", [9, 20], **keys), runs=9)

play()
assert "take_outcomes" in loaded()
assert not loaded() & {"rank", "add_scores", "draw_events", "restart_run"}, loaded()
compile_ahead()
assert len(asked) == len(on_demand._kernels)
play(allocation={"rule": "ucb1"}, stopping={"superiority": 0.9})
assert len(asked) == len(on_demand._kernels)
"""


def test_a_design_loads_only_its_own_parts_unless_all_are_compiled_ahead():
    subprocess.run([sys.executable, "-c", _TRIALS], check=True)
