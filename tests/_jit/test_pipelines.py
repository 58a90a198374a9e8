"""The short pipeline, which the package's own code gets, gives what Python and Numba's give."""

import functools
import gc
import itertools
import math
import pickle
from typing import NamedTuple

import cloudpickle
import numba
import numpy as np
import pytest

from manchot._jit.calls import address_of, caller
from manchot._jit.compilation import inline, kernel, subroutine
from manchot._jit.signatures import signature


def built_in(function):
    function.__module__ = "manchot._jit"
    return function


class Pair(NamedTuple):
    count: int
    flag: bool
    value: float


@inline
@built_in
def step(pair, scale=2.0):
    if pair.count > 5:
        raise ValueError("too many")
    return Pair(pair.count + 1, not pair.flag, pair.value * scale)


@inline
@built_in
def half(count):
    return None if count % 2 else count // 2


@subroutine
@built_in
def winding(count, value):
    if count > 1:
        late = value**2  # defined on one path only, and before a loop
    total = previous = 0.0
    while count > 0:
        count -= 1
        if count == 2:
            continue
        if value > 1:
            kept = total
        previous, total = total, total + previous + value
        if value > 1:
            total += kept + (late if count > 0 else 0.0)
    return total


@functools.partial(kernel, cache=False)
@built_in
def repeat(count, value):
    pair = Pair(0, False, value)
    for _ in range(count):
        pair = step(pair) if pair.flag else step(pair, scale=3.0)
    halved = half(count)
    return pair.value + winding(count, value) + (-1 if halved is None else halved)


@pytest.mark.parametrize("count", range(7))
@pytest.mark.parametrize("value", [0.5, 3.0])
def test_it_computes_what_python_does(count, value):
    assert repeat(count, value) == repeat.py_func(count, value)


def test_a_kernel_can_be_called_by_name_and_by_address_and_its_errors_pass_through():
    kinds = signature(int, float, returns=float)
    call = caller(kinds)
    by_address = kernel(built_in(lambda at, count: call(at, (count, 3.0))), cache=False)
    by_name = kernel(built_in(lambda _, count: repeat(count, 3.0)), cache=False)
    for outer in by_address, by_name:
        assert outer(address_of(repeat, kinds), 4) == repeat.py_func(4, 3.0)
        with pytest.raises(ValueError, match="too many"):
            outer(address_of(repeat, kinds), 7)


@pytest.mark.parametrize(
    "values", [(1.5, -2.5, math.nan), (np.uint64(3), -2.5), (np.int32(-7), 2**40, True)]
)
def test_min_max_and_int_are_numbas(values):
    def formulas(a, b):
        return min(a, b), max(a, b), max(b, 0, a), min((a, b)), int(a) if a == a else 0

    theirs, ours = numba.njit(formulas), kernel(built_in(formulas), cache=False)
    for pair in itertools.permutations(values, 2):
        assert repr(ours(*pair)) == repr(theirs(*pair))


def test_a_kernel_can_be_sent_to_another_process():
    narrowest = kernel(lambda a, b: min(a, b), cache=False)
    assert pickle.loads(cloudpickle.dumps(narrowest))(3, 2) == 2


def test_a_helper_can_print(capsys):
    show = inline(built_in(lambda value: print("value", value)))
    kernel(built_in(lambda value: show(value)), cache=False)(2.5)
    assert capsys.readouterr().out == "value 2.5\n"


def test_a_users_own_numba_code_can_allocate_and_call_helpers():
    @numba.njit
    def own(count):
        return np.ones(count) * step(Pair(0, False, winding(count, 3.0))).value

    assert own(4).tolist() == own.py_func(4).tolist()


@pytest.mark.parametrize("enabled", [False, True])
def test_the_collector_is_left_as_it_was_even_by_a_failure(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(numba.TypingError):
            kernel(built_in(lambda value: value.missing), cache=False)(1.0)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
