"""What the keys of a design must satisfy together."""

import itertools
import math

import numpy as np

from manchot.engine.binding import prepare
from manchot.errors import unknown, within
from manchot.policies.base.policy import Policy
from manchot.trials.design_keys import DesignKeys
from manchot.trials.sections import EVERY_ARM, Scenario
from manchot.validation import refuse_repeats

MAX_STRATA, MAX_SPENDING_LOOKS, _LEAST_GAP = 200, 50, 0.001


def check_design(design: DesignKeys) -> None:
    """Raises the first fault."""
    _check_arms_and_looks(design)
    _check_timing(design)
    _check_outcome(design)
    for name, scenario in design.scenarios.items():
        check = _check_levels if design.outcome == "ordinal" else _check_means
        check(design, f"scenario {name!r}", scenario)
    _check_stopping(design)
    _check_tests(design)
    _check_platform(design)
    _check_baseline(design)
    _check_allocation(design)


def _check_arms_and_looks(design: DesignKeys) -> None:
    refuse_repeats("arm", design.arms)
    if design.control is not None and design.control not in design.arms:
        raise unknown("control arm", design.control, design.arms)
    for arm in design.codes.arm.values():
        if arm not in design.arms:
            raise unknown("arm in [codes]", arm, design.arms)
    if any(early >= late for early, late in itertools.pairwise(design.looks)):
        counted = "events" if design.is_survival else "patients with an outcome"
        raise ValueError(f"looks should rise: each counts all {counted} so far")
    if (randomised := design.randomised) is not None:
        if design.lag is not None:
            raise ValueError("give randomised or lag, not both")
        if len(randomised) != len(design.looks):
            raise ValueError(
                f"randomised needs one number for each of the {len(design.looks)} looks"
            )
        rising = all(early <= late for early, late in itertools.pairwise(randomised))
        if not rising or any(r < look for r, look in zip(randomised, design.looks, strict=True)):
            raise ValueError("randomised should never fall, nor be below the look's own number")


def _check_timing(design: DesignKeys) -> None:
    accrual = design.accrual
    dropout = accrual.dropout if accrual else None
    if (design.randomised or design.lag) and (accrual or design.is_survival):
        raise ValueError(
            "[accrual] sets how many patients wait for an outcome, so leave out randomised and lag"
        )
    if design.is_survival:
        if design.patients is None:
            raise ValueError("a survival outcome needs patients, since its looks count events")
        if design.patients < design.looks[-1]:
            raise ValueError(
                f"{design.patients:,} patients cannot have {design.looks[-1]:,} events"
            )
        if accrual and accrual.delay:
            raise ValueError("a survival outcome is known when it happens, so it takes no delay")
        if dropout and dropout.by is None:
            raise ValueError("dropout needs by, the time within which it has that probability")
    elif design.patients not in (None, design.size):
        raise ValueError(
            f"patients is {design.patients:,}, but the looks end at {design.size:,}; only a"
            " survival trial needs that key, so leave it out, or change the looks"
        )
    elif accrual and dropout and dropout.by and not accrual.delay:
        raise ValueError(
            "dropout has the key 'by', so accrual needs the key 'delay', the time to an outcome;"
            " or leave 'by' out, and its probability is then the share of outcomes that are lost"
        )


def _check_outcome(design: DesignKeys) -> None:
    is_normal = design.outcome == "normal"
    if is_normal != (design.sd is not None):
        raise ValueError("a normal outcome needs sd, its spread between patients; others take none")
    if (design.outcome == "ordinal") != (design.levels is not None):
        raise ValueError("an ordinal outcome needs levels, from low to high; others take none")
    refuse_repeats("level", (str(level).strip().casefold() for level in design.levels or ()))
    numbers = [level for level in design.levels or () if isinstance(level, int)]
    if numbers != sorted(numbers):
        raise ValueError("levels should go from low to high; better says which end is good")
    if (ends := design.outcome_range) and (not is_normal or ends[0] >= ends[1]):
        raise ValueError("outcome_range is for a normal outcome, and goes from low to high")
    given = design.prior.model_dump(exclude_none=True)
    if given and not design.has_means:
        raise ValueError(f"[prior] is for a binary or normal outcome, not for {design.outcome}")
    wanted = {"alpha", "beta"} if design.is_binary else {"mean", "sd"}
    if given and given.keys() != wanted:
        raise ValueError(
            f"the prior of a {design.outcome} outcome takes {' and '.join(sorted(wanted))}"
        )
    for name, values in given.items():
        if len(values) not in (1, len(design.arms)):
            raise ValueError(f"prior {name} has {len(values)} values for {len(design.arms)} arms")


def _check_means(design: DesignKeys, name: str, scenario: Scenario) -> None:
    if scenario.probabilities or scenario.odds_ratios:
        raise ValueError(f"{name} should have one number per arm, as the outcome is not ordinal")
    if len(scenario.means) != len(design.arms):
        raise ValueError(f"{name} has {len(scenario.means)} values for {len(design.arms)} arms")
    shifts = (0.0, *scenario.drift) if len(scenario.drift) == 1 else scenario.drift
    low, high = min(scenario.means) + min(shifts), max(scenario.means) + max(shifts)
    if design.is_binary and not -1e-12 <= low <= high <= 1 + 1e-12:
        raise ValueError(f"{name} has a rate of {low if low < 0 else high:g}, outside 0 to 1")
    if design.is_survival and min(scenario.means) <= 0:
        raise ValueError(f"{name} gives median times, which should be above 0")
    if design.is_survival and max(map(abs, shifts)) > 5:
        raise ValueError(f"{name}: a drift adds to the log of the medians, so it is at most 5")


def _check_levels(design: DesignKeys, name: str, scenario: Scenario) -> None:
    rows, ratios, arms = scenario.probabilities, scenario.odds_ratios, len(design.arms)
    if scenario.means or (len(rows), len(ratios)) not in ((arms, 0), (1, arms), (1, 0)):
        raise ValueError(
            f"{name} needs each level's probability: a list for each of the {arms} arms, or"
            " { probabilities = [...], odds_ratios = [...] } with a ratio for each arm"
        )
    for row in rows:
        if len(row) != len(design.levels or ()) or abs(sum(row) - 1) > 0.021:
            raise ValueError(
                f"{name} needs {len(design.levels or ())} probabilities that add up to 1; got"
                f" {len(row)} that add up to {sum(row):g}"
            )


def _check_stopping(design: DesignKeys) -> None:
    stopping, arms = design.stopping, len(design.arms)
    if design.control is None:
        if stopping.futility or stopping.futility_z:
            raise ValueError("futility is judged against a control, and the design names none")
        if (stopping.inferiority or 0) * arms >= 1:
            raise ValueError(f"without a control, inferiority should be below 1/{arms}")
    for rule in stopping.equivalence, stopping.futility:
        if rule:
            _check_margin(design, rule.margin)
    interim = len(design.looks) - 1
    if stopping.futility_z is not None and (
        not interim or len(stopping.futility_z) not in (1, interim)
    ):
        raise ValueError(
            f"futility_z is for the looks before the last, of which there are {interim}: give one"
            " number, or one for each"
        )


def _check_margin(design: DesignKeys, margin: float) -> None:
    if design.is_binary and margin >= 1:
        raise ValueError(f"margins are rates: write {margin:g}% as {margin / 100:g}")
    if not design.has_means and margin < 1:
        ratio = "hazard" if design.is_survival else "odds"
        raise ValueError(f"margins are {ratio} ratios of 1 or more, such as 1.3; got {margin:g}")


def _check_tests(design: DesignKeys) -> None:
    stopping = design.stopping
    if design.alpha and design.control is None:
        test = "final_test" if design.final_test else "spending"
        raise ValueError(f"{test} compares with a control, and the design names none")
    if stopping.spending:
        if design.final_test:
            raise ValueError("spending includes the test at the last look: leave out [final_test]")
        if len(design.looks) > MAX_SPENDING_LOOKS:
            raise ValueError(f"spending takes at most {MAX_SPENDING_LOOKS} looks")
        if np.diff(design.looks).min(initial=design.looks[-1]) < _LEAST_GAP * design.looks[-1]:
            raise ValueError("spending needs looks that are at least 0.1% of the trial apart")
    if design.non_inferiority:
        _check_margin(design, design.non_inferiority)
        if not design.alpha or stopping.superiority:
            raise ValueError(
                "non_inferiority is tested by a [final_test] or by spending, with no superiority"
                " threshold"
            )


def _check_platform(design: DesignKeys) -> None:
    if not design.opens:
        return
    for arm, patients in design.opens.items():
        if arm not in design.arms:
            raise unknown("arm in opens", arm, design.arms)
        most = design.size if design.is_survival else design.looks[-1]
        if patients >= most:
            raise ValueError(f"{arm} opens after {patients:,} patients, of only {most:,}")
    if design.control in (None, *design.opens) or len(design.arms) - len(design.opens) < 2:
        raise ValueError("opens needs a control and another arm that are open from the start")
    if design.analysis == "pooled":
        raise ValueError(
            "a pooled analysis would compare a late arm with controls from before it opened: leave"
            " out analysis"
        )
    if design.correction == "dunnett":
        raise ValueError(
            "Dunnett's test needs arms that share all their controls; with opens, leave out"
            " correction to use Bonferroni's"
        )
    if isinstance(design.allocation.rule, Policy):
        raise ValueError('a policy cannot take an arm that opens later; rule = "thompson" can')


def _check_baseline(design: DesignKeys) -> None:
    refuse_repeats("baseline column", [*design.strata, *design.covariates])
    count = math.prod(len(factor.levels or "x") for factor in design.strata.values())
    if count > MAX_STRATA:
        raise ValueError(f"the factors make {count:,} strata; at most {MAX_STRATA} are allowed")
    baseline = [*design.strata.values(), *design.covariates.values()]
    if sum(each.correlation**2 for each in baseline) >= 1:
        raise ValueError("the squares of the baseline's correlations should add up to less than 1")
    if design.allocation.rule == "minimisation" and not design.strata:
        raise ValueError("minimisation balances the factors in strata, and the design has none")


def _check_allocation(design: DesignKeys) -> None:
    allocation, arms = design.allocation, len(design.arms)
    for arm in {*allocation.minimum, *allocation.maximum} - {EVERY_ARM} | set(allocation.fixed):
        if arm not in design.arms:
            raise unknown("arm in [allocation]", arm, design.arms)
    if allocation.rule == "play-the-winner" and not design.is_binary:
        raise ValueError("play-the-winner needs a binary outcome")
    if allocation.ratio is not None and len(allocation.ratio) != arms:
        raise ValueError(f"ratio has {len(allocation.ratio)} values for {arms} arms")
    if design.block % sum(design.ratio):
        parts = "sum of the ratio" if allocation.ratio else "number of arms"
        raise ValueError(f"block should be a multiple of the {parts}, {sum(design.ratio)}")
    if isinstance(allocation.rule, Policy):
        if not design.has_means:
            raise ValueError(
                'a policy needs a binary or normal outcome; rule = "thompson" takes any'
            )
        with within(f"policy '{allocation.rule}'"):
            prepare(allocation.rule, design.setting())
    if allocation.control_share and design.control in (None, *allocation.fixed):
        raise ValueError("control_share needs a control that has no fixed share")
    fixed = design.fixed_shares()
    low, high = (
        np.where(np.isnan(fixed), design.per_arm(given, default), fixed)
        for given, default in ((allocation.minimum, 0), (allocation.maximum, 1))
    )
    if (low > high).any() or low.sum() > 1 + 1e-9 or high.sum() < 1 - 1e-9:
        raise ValueError(
            "no shares can meet the limits: the least that they allow adds up to"
            f" {low.sum():.3g}, and the most to {high.sum():.3g}"
        )
