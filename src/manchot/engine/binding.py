"""Turn a policy's methods into two kernels with one signature, which any loop can call."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from manchot._jit import debugging
from manchot._jit.calls import address_of, caller
from manchot._jit.compilation import inline, kernel, without_width
from manchot._jit.methods import CompileError, self_loader, short_reports, uncompiled_self_loader
from manchot._jit.pointers import bounds_checker
from manchot._jit.signatures import signature, type_of
from manchot._jit.uncompiled import Uncompiled, callback
from manchot.context import ContextShape
from manchot.errors import InputError
from manchot.numerics.best_arm import workspace_size
from manchot.numerics.families import Family
from manchot.numerics.streams import Effort, Noise, derive, noise_at, sequence
from manchot.own_code import (
    assignment_in,
    check_methods,
    draws,
    is_built_in,
    outside_values,
    spans_arms,
)
from manchot.policies.base.armwise import ArmwisePolicy
from manchot.policies.base.block import Block, BlockSpec, cell_key, new_block
from manchot.policies.base.policy import Now, Policy, Rule, Setting, with_noise
from manchot.validation import Spec

BLOCK = type_of(new_block(1, 1, BlockSpec(np.zeros(1), np.zeros(1), np.zeros(1), 0)))
SCORE = signature(BLOCK, int, int, returns=float)  # pulls so far, and how many are pending
UPDATE = signature(BLOCK, int)  # the round in which the pull was made
call_score, call_update = caller(SCORE), caller(UPDATE)
_HORIZON = 0  # its place in `Block.options`; the policy's own options follow
_SCORING, _LEARNING = 1, 2  # each has its own draws; `ArmwisePolicy.learn` has 0
_serial_numbers = itertools.count()

_UNCHECKED = {"sizes", "options", "key_halves", "open_cells", "workspace"}
_REMEDIES = {
    "memory": "; raise `memory_rows`",
    "work": "; raise `work_size`",
    "cache": "; raise `cache_rows`",
}
_OUT_OF_BOUNDS = {
    name: f"the policy used an index outside block.{name}{_REMEDIES.get(name, '')}"
    for name in Block._fields
    if name not in _UNCHECKED
}
_with_bounds = bounds_checker(Block, "sizes", _OUT_OF_BOUNDS, {"state": "scores"})

# Each option with its type or, for a switch, its value: switches are compiled in as constants.
Layout = tuple[tuple[str, type | bool], ...]


class Steps(NamedTuple):
    """An armwise policy's methods as helpers, for a loop that is compiled with them inside."""

    score: Callable[[Block, int, int], float]
    exploration: Callable[[Block, int], float]
    learn_lane: Callable[[Block, int, int, float], float]  # a steady policy gives the new score
    store_lane: Callable[[Block, int, int], None]
    steady: bool
    variant: str  # differs whenever their code does


class BoundPolicy(NamedTuple):
    """A policy ready to play in one setting."""

    score: int  # addresses, for `call_score` and `call_update`
    update: int
    name_best: int  # these two also for `call_score`; 0 where they are not defined or not needed
    chances: int
    rule: Rule
    opens_with_each_arm: bool
    armwise: bool
    one_lane: bool  # it must play one run at a time
    block_spec: BlockSpec
    count_pull: int = 0  # for `call_score`, if it learns at once
    credit: int = 0  # for `call_update`, with the pulls since in place of the round
    steps: "Steps | None" = None  # in place of `score` and `update`, if it was bound `inlined`


def prepare(policy: Policy, setting: Setting) -> Policy:
    """The policy as it will play in `setting`, or an error that says why it cannot."""
    is_own = not is_built_in(type(policy))
    if is_own:
        check_methods(type(policy))
    setting = _as_seen(policy, setting)
    policy.check_fits(setting)
    resolved = policy.resolve(setting)
    if is_own and not hasattr(resolved.fresh_arm(initial_moment(setting)), "_fields"):
        raise InputError("should return a NamedTuple of floats from fresh_arm")
    return resolved


def _as_seen(policy: Policy, setting: Setting) -> Setting:
    if not (is_built_in(type(policy)) and policy.has_shortcut(setting)):
        setting = setting._replace(leaders_only=False)
    if policy.reads_codes:
        return setting
    return setting._replace(context=ContextShape(setting.columns + setting.context.codes))


def _needs_one_lane(kind: type[Policy], block_spec: BlockSpec) -> bool:
    """Beside other runs, its draws would depend on them, and it could stray into their memory."""
    strays = kind.bounds_checks and block_spec.memory_rows > 0
    return block_spec.context.width > 0 or (spans_arms(kind) and (strays or draws(kind)))


def bind(
    policy: Policy, setting: Setting, inlined: bool = False, with_chances: bool = True
) -> BoundPolicy:
    policy, setting = prepare(policy, setting), _as_seen(policy, setting)
    fields = {"setting_horizon": float(setting.horizon), **vars(policy)}
    numbers = {name: value for name, value in fields.items() if isinstance(value, int | float)}
    kind: Any = type(policy)
    layout: Any = tuple(
        (name, value if isinstance(value, bool) else type(value)) for name, value in numbers.items()
    )
    constants = setting.family, setting.delayed, setting.single_run, setting.leaders_only
    debug = debugging()
    kernels = _compile(kind, layout, *constants, inlined, debug, outside_values(kind))
    score, update, name_best, chances, count, credit, steps = kernels
    start = initial_moment(setting)
    block_spec = BlockSpec(
        np.array(list(numbers.values()), float),
        np.ascontiguousarray(policy.table(setting), float).ravel(),
        np.array(policy.fresh_arm(start), float),
        policy.memory_rows(setting),
        setting.context if policy.contextual else ContextShape(),
        policy.work_size(setting),
        policy.cache_rows(setting),
    )
    return BoundPolicy(
        score,
        update,
        name_best,
        chances() if with_chances else 0,
        policy.rule,
        policy.opens_with_each_arm(start),
        isinstance(policy, ArmwisePolicy),
        debug or _needs_one_lane(kind, block_spec),
        block_spec,
        count,
        credit,
        steps,
    )


def initial_moment(setting: Setting) -> Now:
    """The moment before the first pull, for the methods that Python calls."""
    noise = Noise(np.uint64(0), np.uint64(0), Effort.EXACT)
    return Now(0, 0, 0, setting.arms, setting.horizon, setting.family, setting.delayed, 0, noise)


@inline
def _now(t: int, pending: int, arms: int, horizon: float, family: Family, delayed: bool) -> Now:
    log_t, noise = math.log(max(t, 1)), noise_at(np.uint64(0), t, Effort.EXACT)
    return Now(float(t), log_t, float(pending), arms, horizon, family, delayed, 0.0, noise)


@inline
def _unchanged(block: Block) -> Block:
    return block


@inline
def _without_sequence(now: Now, block: Block, purpose: int) -> Now:
    return now


@inline
def _with_sequence(now: Now, block: Block, purpose: int) -> Now:
    key = derive(cell_key(block, 0), purpose)
    return with_noise(now, 0.0, sequence(key, now.noise.round_key, Effort.EXACT))


@functools.cache
def _compile(
    kind: Any,
    layout: Layout,
    family: Family,
    delayed: bool,
    single_run: bool,
    leaders_only: bool,
    inlined: bool,
    debug: bool,
    outside: Hashable,
) -> tuple[int, int, int, Callable[[], int], int, int, Steps | None]:
    """`family` and `delayed` are constants here, so the branches for other settings vanish."""
    # A user's code may change in ways that no key would see, so it is never stored.
    built_in = is_built_in(kind)
    if debug:
        python = Uncompiled()
        methods = {name: python.function(method) for name, method in _methods(kind).items()}
        load_self = uncompiled_self_loader(kind.__name__, dict(layout), methods)
    else:
        load_self = _self_loader(kind, layout, outside)
    view = _with_bounds if spans_arms(kind) and kind.bounds_checks else _unchanged
    seeded = _without_sequence if built_in else _with_sequence

    def score(block: Block, t: int, pending: int) -> Any:
        now = _now(t, pending, block.arms, block.options[_HORIZON], family, delayed)
        own = seeded(now, block, _SCORING)
        return load_self(block.options).score(view(block), own)

    def score_leaders(block: Block, t: int, pending: int) -> Any:
        now = _now(t, pending, block.arms, block.options[_HORIZON], family, delayed)
        return load_self(block.options).score_leaders(block, now)

    def update(block: Block, t: int) -> None:
        now = _now(t, 0, block.arms, block.options[_HORIZON], family, delayed)
        own = seeded(now, block, _LEARNING)
        load_self(block.options).update(view(block), own)

    def name_best(block: Block, t: int, pending: int) -> float:
        now = _now(t, pending, block.arms, block.options[_HORIZON], family, delayed)
        own = seeded(now, block, _SCORING)
        load_self(block.options).name_best(view(block), own)
        return 0.0

    def chances(block: Block, t: int, pending: int) -> float:
        now = _now(t, pending, block.arms, block.options[_HORIZON], family, delayed)
        own = seeded(now, block, _SCORING)
        load_self(block.options).chances(view(block), own)
        return 0.0

    def count(block: Block, t: int, pending: int) -> float:
        now = _now(t, pending, block.arms, block.options[_HORIZON], family, delayed)
        return 1.0 if load_self(block.options).count(view(block), now) else 0.0

    def credit(block: Block, since: int) -> None:
        now = _now(0, 0, block.arms, block.options[_HORIZON], family, delayed)
        load_self(block.options).credit(view(block), since, now)

    def exploration(block: Block, t: int) -> Any:
        now = _now(t, 0, block.arms, block.options[_HORIZON], family, delayed)
        return load_self(block.options).exploration(now)

    def learn_lane(block: Block, t: int, lane: int, reward: float) -> Any:
        now = _now(t, 0, block.arms, block.options[_HORIZON], family, delayed)
        arm = load_self(block.options).learn_lane(block, lane, reward, now)
        return load_self(block.options).index(arm, now) if steady else 0.0

    def store_lane(block: Block, t: int, lane: int) -> None:
        now = _now(t, 0, block.arms, block.options[_HORIZON], family, delayed)
        load_self(block.options).store_lane(block, lane, now)

    def if_defined(function: Callable[..., Any], wanted: bool) -> int:
        inherited = getattr(kind, function.__name__) is getattr(Policy, function.__name__)
        return address(function, SCORE) if wanted and not inherited else 0

    def address(function: Callable[..., Any], kinds: Any) -> int:
        if debug:
            sizes = functools.partial(_sizes, options=len(layout), workspace=function is chances)
            return callback(python.function(function), kinds, sizes)
        function.__name__ = function.__qualname__ = f"{function.__name__}_{variant}"
        with short_reports():
            return address_of(kernel(function, cache=built_in), kinds)

    variant = f"{_type_name(kind, layout)}_{family.name}_{delayed:d}"
    scoring = score_leaders if leaders_only else score
    steady, steps = inlined and kind.index_is_steady, None
    if inlined:
        helpers: Any = map(inline, (scoring, exploration, learn_lane, store_lane))
        steps = Steps._make((*helpers, steady, variant))
    counts_pulls = kind.learns_at_once and (delayed or single_run)
    chances_address = functools.cache(lambda: if_defined(chances, single_run))
    try:
        if not built_in:
            chances_address()  # now, so that a fault is explained below
        return (
            0 if inlined else address(scoring, SCORE),
            0 if inlined else address(update, UPDATE),
            if_defined(name_best, not single_run),
            chances_address,
            address(count, SCORE) if counts_pulls else 0,
            address(credit, UPDATE) if counts_pulls else 0,
            steps,
        )
    except CompileError as error:
        if built_in:
            raise
        if place := assignment_in(kind):
            raise InputError(
                f"({place}) assigns to an option or to an arm's field, which are read-only;"
                " return a new state from `learn`"
            ) from error
        raise InputError(
            f"could not be compiled: {error}. It may use arithmetic, `math`, its numeric options,"
            " its own methods and functions marked `@manchot.numerics.inline`. With"
            " MANCHOT_DEBUG=1 it runs uncompiled"
        ) from error


def _type_name(kind: type[Policy], layout: Layout) -> str:
    initials = (getattr(field, "__name__", str(field))[0] for _, field in layout)
    return f"{kind.__name__}_{''.join(initials)}"


def _sizes(block: Block, options: int, workspace: bool) -> list[int]:
    """The length of each array, with those that `Block.sizes` leaves out."""
    sizes = dict(zip(Block._fields, map(int, block.sizes[: len(Block._fields)]), strict=True))
    sizes |= {
        "sizes": len(sizes),
        "options": options,
        "key_halves": 2 * sizes["key_halves"],
        "workspace": workspace_size(block.arms) if workspace else 0,
    }
    return list(sizes.values())


def _always(self: Any) -> bool:
    return True


def _methods(kind: type[Policy]) -> dict[str, Any]:
    members = inspect.getmembers_static(kind, inspect.isfunction)
    return {name: method for name, method in members if not hasattr(Spec, name)}


@functools.cache
def _self_loader(kind: type[Policy], layout: Layout, _outside: Hashable) -> Callable[..., Any]:
    """Compiled code's `self`: a named tuple of the options, with the methods of `kind`."""
    methods, built_in = _methods(kind), is_built_in(kind)
    name = _type_name(kind, layout) + ("" if built_in else f"_{next(_serial_numbers)}")
    checked = [key for key in methods if kind.bounds_checks and not is_built_in(methods[key])]
    if not built_in and methods.get("retries") is ArmwisePolicy.retries and draws(kind):
        methods["retries"] = _always  # a beta or gamma draw often needs a second try
    if not built_in:
        methods = {key: without_width(method) for key, method in methods.items()}
    return self_loader(name, dict(layout), methods, checked)
