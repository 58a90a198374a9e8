"""Random numbers as a pure function of a key and a counter, so no draw depends on another.

Keys come from SplitMix64 (Steele, Lea and Flood). Draws for every arm use Wellons's 32-bit
lowbias32 mixer, because AVX2 has no 64-bit multiply and twice as many words fit a register.
"""

import enum
from typing import Any, NamedTuple

import numpy as np

from manchot._jit.compilation import Integers, inline, is_record, specialised
from manchot._jit.pointers import local_counter
from manchot.numerics.bits import reinterpret

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ONE_BITS = np.float64(1).view(np.uint64)
_LAST_COUNTER = 2**62
u32, u64 = np.uint32, np.uint64


class Purpose(enum.IntEnum):
    """Each use of randomness in a run has a stream of its own."""

    MEANS = 0
    REWARD = 1
    CHOICE = 2
    ARMS = 3


class Effort(enum.IntEnum):
    """How hard to try for a value. Short of EXACT, code has no loops, so that it vectorises, and
    gives NaN where it cannot finish. Any effort that gives a number gives the same number."""

    QUICK = 0
    RETRY = 1
    EXACT = 2


class Noise(NamedTuple):
    """The randomness of one key in one round."""

    key: np.uint64
    round_key: np.uint64
    effort: Effort


class Sequential(NamedTuple):
    """Noise that never repeats itself, for users' code: a counter used again gets a new key."""

    key: np.uint64
    round_key: np.uint64
    effort: Effort
    keys_used: Integers  # one count each
    next_counter: Integers
    unfinished: Integers  # 1 once a sampler has given a stand-in, for lack of effort


def _advance(noise: Sequential, counter: int) -> np.uint64:
    noise.keys_used[0] += counter < noise.next_counter[0]
    noise.next_counter[0] = max(counter + 1, 0)
    return derive(noise.key, -noise.keys_used[0]) if noise.keys_used[0] else noise.key


def _own_key(noise: Noise, counter: int) -> np.uint64:
    return noise.key


@specialised(lambda noise, counter: _advance if is_record(noise, Sequential) else _own_key)
def _next_key(noise: Noise | Sequential, counter: int) -> np.uint64:
    return _advance(noise, counter) if isinstance(noise, Sequential) else noise.key


@inline
def split_off(noise: Noise) -> Noise:
    """Noise for one sampler. Later draws then do not depend on how many counters it uses."""
    key = _next_key(noise, 0)
    _next_key(noise, _LAST_COUNTER)
    return Noise(key, noise.round_key, noise.effort)


def _mark(noise: Any, unfinished: bool) -> bool:
    noise.unfinished[0] |= unfinished
    return bool(noise.unfinished[0])


def _no_mark(noise: Any, unfinished: bool) -> bool:
    return False


@specialised(lambda noise, unfinished: _mark if is_record(noise, Sequential) else _no_mark)
def leave_open(noise: Noise | Sequential, unfinished: bool) -> bool:
    """Note whether a draw for users' code was left unfinished. True if any has been."""
    return isinstance(noise, Sequential) and _mark(noise, unfinished)


@inline
def sequence(key: np.uint64, round_key: np.uint64, effort: Effort) -> Any:
    return Sequential(key, round_key, effort, local_counter(), local_counter(), local_counter())


def _new_sequence(noise: Any, key: np.uint64, effort: Effort) -> Any:
    return sequence(key, noise.round_key, effort)


def _new_noise(noise: Any, key: np.uint64, effort: Effort) -> Any:
    return Noise(key, noise.round_key, effort)


@specialised(
    lambda noise, key, effort: _new_sequence if is_record(noise, Sequential) else _new_noise
)
def rekeyed(noise: Noise | Sequential, key: np.uint64, effort: Effort) -> Any:
    """Noise of the same kind and round, for another key."""
    return (_new_sequence if isinstance(noise, Sequential) else _new_noise)(noise, key, effort)


@inline
def derive(key: np.uint64, counter: int) -> np.uint64:
    """Output number `counter` of SplitMix64 started at `key`: random bits, or a further key."""
    z = u64(key) + u64(np.int64(counter) + 1) * _GOLDEN
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@inline
def run_key(seed: np.uint64, group: int, run: int) -> np.uint64:
    return derive(derive(derive(seed, 0), group), run)


@inline
def noise_at(key: np.uint64, t: int, effort: Effort) -> Noise:
    return Noise(key, derive(_GOLDEN, t), effort)


@inline
def unit_interval(bits: np.uint64) -> float:
    """The top 52 bits as a number strictly between 0 and 1."""
    from_one_to_two: float = reinterpret((bits >> u64(12)) | _ONE_BITS)
    return from_one_to_two - (1 - 2.0**-53)


@inline
def uniform(noise: Noise, counter: int = 0) -> float:
    """A draw from (0, 1), from a policy's `now.noise`. Each `counter` gives an independent one."""
    return unit_interval(derive(_next_key(noise, counter) ^ noise.round_key, counter))


@inline
def half_word(noise: Noise, counter: int) -> np.uint32:
    """Its top 16 bits are those of `word`. Neighbouring counters use different parts of the key."""
    key = _next_key(noise, counter)
    low, high = u32(key), u32(key >> u64(32))
    part = low if counter % 3 == 0 else high if counter % 3 == 1 else u32(low ^ high)
    x = u32(part + u32(derive(noise.round_key, counter)))
    x = u32(u32(x ^ (x >> u32(16))) * u32(0x7FEB352D))
    return u32(u32(x ^ (x >> u32(15))) * u32(0x846CA68B))


@inline
def word(noise: Noise, counter: int) -> np.int32:
    """32 random bits."""
    x = half_word(noise, counter)
    return np.int32(x ^ (x >> u32(16)))
