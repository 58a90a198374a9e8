"""Thompson sampling (1933)."""

from typing import Any

from manchot.inference import conjugate
from manchot.numerics import best_arm, curves, sampling
from manchot.numerics.families import in_unit_interval
from manchot.policies.base.block import Block
from manchot.policies.base.policy import Now, Rule
from manchot.policies.base.screening import ScreenedPolicy

_MIN_SHAPE = 0.001  # a discounted count can fall below what the quadrature takes


class Thompson(ScreenedPolicy):
    """Draw a mean from each arm's posterior, and pull the arm with the largest."""

    name = "thompson"
    rule = Rule.SAMPLED

    def retries(self) -> bool:
        return True

    def index(self, arm: Any, now: Now) -> float:
        posterior = self.posterior(arm.pulls, arm.total, now)
        first: float = posterior.first
        second: float = posterior.second
        if posterior.kind == conjugate.BETA:
            return sampling.beta_odds(first, second, now.noise)
        if posterior.kind == conjugate.NORMAL:
            return first + second * sampling.normal(now.noise)
        if posterior.kind == conjugate.GAMMA:
            return sampling.gamma(first, now.noise) / second
        return second / sampling.gamma(first, now.noise)

    def curve(self, arm: Any, now: Now) -> curves.Curve:
        pulls = arm.pulls if in_unit_interval(now.family) else max(arm.pulls, _MIN_SHAPE)
        return conjugate.curve(self.posterior(pulls, arm.total, now))

    def chances(self, block: Block, now: Now) -> None:
        self.chances_of_leading(block, now)

    def chances_of_leading(self, block: Block, now: Now) -> bool:
        """False if untried arms go first, in which case the scores share them out."""
        untried = 0
        for arm in range(block.arms):
            untried += self.untried(self.arm_at(block, arm, now), now)
        if untried:
            for arm in range(block.arms):
                block.scores[arm] = self.untried(self.arm_at(block, arm, now), now) / untried
            return False
        for arm in range(block.arms):
            best_arm.place(block.workspace, arm, self.curve(self.arm_at(block, arm, now), now))
        best_arm.find_best(block.workspace, block.arms)
        for arm in range(block.arms):
            block.scores[arm] = best_arm.chance(block.workspace, arm)
        return True
