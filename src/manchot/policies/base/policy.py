"""What a policy is, for everything that plays one."""

import enum
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, dataclass_transform

import numpy as np
from pydantic import Field

from manchot._jit.compilation import Floats, Integers, inline
from manchot.context import ContextShape
from manchot.errors import InputError
from manchot.numerics.bits import load_record, store_record
from manchot.numerics.families import ALL_FAMILIES, Family
from manchot.numerics.streams import Effort, Noise, rekeyed
from manchot.policies.base.block import Block
from manchot.validation import Spec

_NO_TABLE = np.zeros(0)


class Rule(enum.IntEnum):
    """How scores become a choice."""

    HIGHEST = 0  # evenly among the arms with the highest score
    SAMPLED = 1  # the same, but the scores are random draws
    PROPORTIONAL = 2  # the scores are probabilities


class Setting(NamedTuple):
    """What a policy is told before it plays.

    It sees each reward in standard units, (reward − origin)/unit: bounded rewards in [0, 1],
    normal ones with unit noise.
    """

    family: Family
    arms: int
    horizon: int  # 0 in live use, where it is not known
    origin: float = 0.0
    unit: float = 1.0
    delayed: bool = False
    single_run: bool = False  # played from a `SingleRun`, which needs explicit probabilities
    context: ContextShape = ContextShape()
    default_reward: float | None = None  # of a pull that is never reported, in the rewards' units
    # Only each lane's highest score is used, there is no floor, and every reward comes at once.
    leaders_only: bool = False

    @property
    def columns(self) -> int:
        return self.context.columns

    def standard_default(self) -> float | None:
        """The reward that means "nothing happened", in standard units.

        Unless one is declared, it is 0, or the low end of a range without 0. Normal and
        exponential rewards then have none.
        """
        if self.default_reward is not None:
            return (self.default_reward - self.origin) / self.unit
        if self.family in (Family.NORMAL, Family.EXPONENTIAL):
            return None
        zero = -self.origin / self.unit
        return zero if 0 < zero <= 1 else 0.0


class Now(NamedTuple):
    """The moment at which a policy is asked."""

    t: float  # pulls so far, over all arms
    log_t: float  # ln t, and 0 at the start
    pending: float  # how many of those pulls still wait for a reward
    arms: int
    horizon: float
    family: Family
    delayed: bool
    shared: float  # the value of `ArmwisePolicy.per_round`
    noise: Noise


@inline
def focus(now: Now, shared: float, key: np.uint64, effort: Effort) -> Now:
    """The same moment, as one arm or lane sees it."""
    return with_noise(now, shared, rekeyed(now.noise, key, effort))


@inline
def with_noise(now: Now, shared: float, noise: Any) -> Now:
    return Now(
        now.t, now.log_t, now.pending, now.arms, now.horizon, now.family, now.delayed, shared, noise
    )


@dataclass_transform(kw_only_default=True, eq_default=False)
class Policy(Spec):
    """Frozen options, plus the methods `score` and `update`, which are compiled.

    In a compiled method, `self` offers the numeric options and the other methods, and nothing
    else. All that a policy learns lives in the block, as one record of floats per arm, so an arm
    is added by appending a `fresh_arm`.
    """

    name: ClassVar[str]
    rule: ClassVar[Rule] = Rule.HIGHEST
    families: ClassVar[frozenset[Family]] = ALL_FAMILIES
    contextual: ClassVar[bool] = False
    # Without these, each category is a column of 0 or 1, and live there are `max_columns`.
    reads_codes: ClassVar[bool] = False
    max_columns: ClassVar[int] = 64
    bounds_checks: ClassVar[bool] = True  # on users' code; built-in policies have none
    needs: ClassVar[str] = ""  # why it fits those families only
    by_position: ClassVar[bool] = False
    # It has `count` and `credit`, so a reward need not wait for those of earlier pulls.
    learns_at_once: ClassVar[bool] = False

    if TYPE_CHECKING:  # for a subclass that has no options

        def __init__(self) -> None: ...

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            raise InputError(
                f"{cls.__name__} cannot have an __init__; declare each option in the class, as in"
                " `hope: float = 1.0`"
            )

    def resolve(self, setting: Setting) -> Self:
        """This policy with every option as the number that its kernels use in `setting`."""
        return self

    def table(self, setting: Setting) -> Floats:
        """Values worked out beforehand, which the kernels find in `block.table`."""
        return _NO_TABLE

    def memory_rows(self, setting: Setting) -> int:
        """How many values each lane keeps in `block.memory`. They start at 0."""
        return 0

    def changed_cells(self, before: Floats, after: Floats) -> Integers | None:
        """Where one lane's memory may differ from an earlier copy. None has a store compare all."""
        return None

    def cache_rows(self, setting: Setting) -> int:
        """How many values each lane has in `block.cache`, which `score` may write."""
        return 0

    def own_floor(self, arms: int) -> float:
        """The chance that each arm keeps, unless the user sets a floor."""
        return 0.0

    def work_size(self, setting: Setting) -> int:
        """How many values it needs in `block.work`, which last for one call."""
        return 0

    def has_shortcut(self, setting: Setting) -> bool:
        """Whether it has a `score_leaders` that pays in `setting`."""
        return type(self).score_leaders is not Policy.score_leaders

    def effort(self, setting: Setting) -> int:
        """About how many simple scores one of its scores costs, for cutting work into tasks."""
        return 1

    def opens_with_each_arm(self, now: Now) -> bool:
        """Whether, given its rewards at once, it starts with each arm once, in random order."""
        return False

    def fresh_arm(self, now: Now) -> Any:
        """A named tuple of floats: the state of an arm that was never pulled."""
        raise NotImplementedError

    def score(self, block: Block, now: Now) -> float:
        """Fill `block.scores`, and return the chance of taking any arm at random instead.

        It must leave the state alone: a caller may ask twice, or ask and not pull. It returns
        NaN if a score could not be computed.
        """
        raise NotImplementedError

    def score_leaders(self, block: Block, now: Now) -> float:
        """`score`, for a setting that is `leaders_only`. The same arms must have the highest score.

        Any other arm may get any lower score. Users' subclasses do not inherit such a shortcut.
        """
        return self.score(block, now)

    def update(self, block: Block, now: Now) -> None:
        """Learn that the cells `block.pulled`, chosen at `now.t`, paid `block.reward`."""
        raise NotImplementedError

    def count(self, block: Block, now: Now) -> bool:
        """If it `learns_at_once`: note that `block.pulled` were pulled. True if chances moved."""
        raise NotImplementedError

    def credit(self, block: Block, since: int, now: Now) -> None:
        """`update`, for pulls that were counted `since` pulls ago; negative if that is unknown."""
        raise NotImplementedError

    def name_best(self, block: Block, now: Now) -> None:
        """Score highest the arm believed best. Without this, the most pulled arm is named."""

    def chances(self, block: Block, now: Now) -> None:
        """For `Rule.SAMPLED`: score each arm of one lane by its chance of being pulled."""
        raise NotImplementedError

    def newcomer(self, others: Sequence[Any], now: Now) -> Any:
        """The state of an arm that joins `others` part-way."""
        return self.fresh_arm(now)

    def summarised(self, pulls: float, total: float, now: Now) -> Any:
        """The state of an arm after `pulls` rewards that sum to `total`."""
        raise NotImplementedError

    def opening_memory(self, arms: Sequence[Any], setting: Setting) -> Floats:
        """The start of `block.memory` for live arms in these states; the rest is 0."""
        return _NO_TABLE

    def note_new_arms(self, memory: Floats) -> None:
        """Change the memory, if need be, because an arm joins, leaves or comes back."""

    def withdraw(self, memory: Floats, arm: int, amount: float, since: int) -> None:
        """Undo `credit` for a reward that was `amount` above the default, in standard units."""

    def is_sound(self, learnt: Mapping[str, Any]) -> bool:
        """Whether a saved state's `arms` and `memory` are safe for the kernels to follow."""
        return True

    def follows_from_counts(self) -> bool:
        """Whether its state depends on each arm's counts alone, not on their order."""
        return self.takes_counts()

    def takes_counts(self) -> bool:
        """Whether it can start from counts, through `summarised`."""
        return type(self).summarised is not Policy.summarised

    def arm_at(self, block: Block, cell: int, now: Now) -> Any:
        """The state of one arm in one lane."""
        return load_record(self.fresh_arm(now), block.state, cell, block.stride)

    def set_arm(self, block: Block, cell: int, arm: Any) -> None:
        """Replace the state of one arm in one lane."""
        store_record(arm, block.state, cell, block.stride)

    def check_fits(self, setting: Setting) -> None:
        """Raise an `InputError` if it cannot play in `setting`."""
        if setting.family not in self.families:
            fitting = " or ".join(family.label for family in sorted(self.families))
            raise InputError(
                f"does not fit {setting.family.label} rewards, only {fitting} ones"
                + (f": {self.needs}" if self.needs else "")
            )

    def __str__(self) -> str:
        """The text that names this policy, such as `epsilon-greedy:epsilon=0.05`."""
        changed = self.model_dump(exclude_defaults=True)
        options = ",".join(f"{name}={value}" for name, value in changed.items())
        name = vars(type(self)).get("name", type(self).__name__)
        return f"{name}:{options}" if options else name


class PlansAhead(Policy):
    """A policy that uses the horizon."""

    horizon: int = Field(
        0, ge=0, le=10**12, description="the rounds to plan for; the true number if 0"
    )

    def resolve(self, setting: Setting) -> Self:
        if not (self.horizon or setting.horizon) and self.needs_horizon():
            raise InputError(f"plans ahead, so give it a horizon, as in {self.name}:horizon=10000")
        return self.model_copy(update={"horizon": self.horizon or setting.horizon})

    def needs_horizon(self) -> bool:
        return True

    def rounds_left(self, now: Now) -> float:
        """Once its horizon has proved too short, it expects as many rounds again."""
        return self.horizon - now.t if now.t < self.horizon else now.t
