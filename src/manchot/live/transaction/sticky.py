"""Answers a request with an earlier decision: that of its key, or of its sticky unit.

A return visit is no draw. It has a window of its own, and its rewards go to the unit's draw.
That holds for a stand-in too (intention to treat): if those rewards went elsewhere, a paused arm's
visitors would seem to have stopped clicking while the other arms' went on.

Such a visit says nothing of the arm that is out, so each visit notes which arms are. The results
leave it out of every comparison with them, on both sides.
"""

import random

from manchot._jit.compilation import Floats
from manchot.live.requests import Decision, DecisionRequest
from manchot.live.state import ExperimentState
from manchot.live.transaction.log import DecisionLog, Row
from manchot.live.visits import absent_text, first_visit, new_visit

_random = random.SystemRandom()  # it has no state for a fork to copy


def latest_visit(log: DecisionLog, draw: Row) -> Row:
    """The one that its unit was last answered with. The draw stands for it until a return."""
    return log.visit(draw["visit"]) if draw["visit"] else draw


class Repeats:
    def __init__(self, log: DecisionLog, state: ExperimentState, now: float) -> None:
        self.log, self.state, self.now = log, state, now
        self._are_sticky = state.settings.sticky

    def sticks(self, request: DecisionRequest) -> bool:
        return request.unit is not None and (self._are_sticky or request.is_flag)

    def aliases_of(self, request: DecisionRequest) -> tuple[str | None, str | None]:
        return (
            f"key:{request.key}" if request.key else None,
            f"unit:{request.unit}" if self.sticks(request) else None,
        )

    def retried(self, request: DecisionRequest) -> Decision | None:
        """What its key was answered with before. That is no new showing."""
        if not (request.key and (draw := self.log.with_alias(key := f"key:{request.key}"))):
            return None
        return self._answer(self.log.visit_with_alias(key) or draw)

    def returning(self, request: DecisionRequest, eligible: Floats) -> Decision | None:
        """A sticky unit's return visit, which shows an `eligible` arm. None if it must draw."""
        key, unit = self.aliases_of(request)
        draw = self.log.with_alias(unit) if unit else None
        if draw is None or self.state.learner.statuses[draw["arm"]] == "retired":
            return None
        if not draw["visit"]:
            self.log.save_visit(first_visit(draw))
            draw["visit"], draw["returns"] = draw["id"], 0
        elif not latest_visit(self.log, draw)["answered"]:
            self.state.teach_return(draw, self.state.settings.default_reward)
        visit = self._visit(draw, request, eligible)
        self._show(draw, visit)
        if key:
            self.log.add_alias(draw, key, visit["id"])
        return self._answer(visit)

    def keep(self, request: DecisionRequest, drawn: Row) -> None:
        """So that the request's key and its sticky unit lead to this draw."""
        for alias in filter(None, self.aliases_of(request)):
            self.log.add_alias(drawn, alias)

    def _visit(self, draw: Row, request: DecisionRequest, eligible: Floats) -> Row:
        """Its own arm's or else its stand-in's, under the last id while that can take a reward."""
        own, other = latest_visit(self.log, draw), draw["other_visit"]
        stand_in = self.log.visit(other) if other else None
        if stand_in and own["arm"] != draw["arm"]:
            own, stand_in = stand_in, own
        if eligible[own["arm"]]:
            visit, aside = own, stand_in
        elif stand_in and eligible[stand_in["arm"]]:
            visit, aside = stand_in, own
        else:
            visit, aside = self._new_stand_in(draw, request, eligible), own
        draw["other_visit"] = aside and aside["id"]
        absent = absent_text(self.state.arms_out_since(draw["number"]))
        if visit["showings"] and not (visit["absent"] == absent and self._takes_a_reward(visit)):
            visit = self._new_visit(draw, visit["arm"], visit["probability"])
        visit["absent"] = absent
        return visit

    def _takes_a_reward(self, visit: Row) -> bool:
        settings = self.state.settings
        if self.now >= visit["deadline"] or visit["late_reward"] is not None:
            return False
        if visit["reward"] is None:
            return True
        # The range bounds one window's sum, not that of a visitor who keeps the id open for years.
        return bool(
            settings.combine == "sum"
            and self.now < visit["opened"] + settings.reward_window
            and visit["reward"] < self.state.learner.rewards.limits()[1]
        )

    def _new_stand_in(self, draw: Row, request: DecisionRequest, eligible: Floats) -> Row:
        """By a draw's chances, so that a poor arm gets few of them."""
        self.state.see(request.context_json())
        weights = self.state.chances_among(eligible)
        (arm,) = _random.choices(range(len(weights)), weights.tolist())
        return self._new_visit(draw, arm, float(weights[arm] / weights.sum()))

    def _new_visit(self, draw: Row, arm: int, probability: float) -> Row:
        own = self.log.new_id(draw["number"])
        return new_visit(draw, self.now, id=own, arm=arm, probability=probability)

    def _show(self, draw: Row, visit: Row) -> None:
        state = self.state
        deadline = max(visit["deadline"], self.now + state.settings.reward_window)
        visit.update(time=self.now, deadline=deadline, showings=visit["showings"] + 1, answered=0)
        draw.update(visit=visit["id"], returns=draw["returns"] + 1)
        self.log.save_visit(visit)
        self.log.save_draw(draw)
        state.tallies[draw["arm"]].returns += 1
        state.progress.returns += 1

    def _answer(self, row: Row) -> Decision:
        arm = str(self.state.learner.names[row["arm"]])
        return Decision(row["id"], arm, row["probability"], True)
