"""A design in sentences, as a protocol would state it."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from manchot.numerics.shares import share_out_arrays
from manchot.policies.base.policy import Policy
from manchot.trials.boundaries import level_per_arm
from manchot.trials.design import Design
from manchot.trials.inflation import inflation_range
from manchot.trials.periods import adaptation_remedy, periods_of
from manchot.trials.plan import Scale, plan_of
from manchot.trials.sections import EVERY_ARM, Margin, Prior, Scenario, Stopping
from manchot.trials.shares import MINIMISING_CHANCE

_MAX_LOOKS_LISTED = 12
MEASURES = {"binary": "rate", "normal": "mean", "ordinal": "distribution", "survival": "median"}
_SCORES = {
    "binary": "Mantel–Haenszel score",
    "normal": "score for the difference in means",
    "ordinal": "proportional-odds (Wilcoxon) score",
    "survival": "log-rank score",
}


def _shown(item: object) -> str:
    return format(item, {int: ",", float: "g"}.get(type(item), ""))


def listed(items: Iterable[object]) -> str:
    *first, last = map(_shown, items)
    return f"{', '.join(first)} and {last}" if first else last


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def _levels_in_words(design: Design, scenario: Scenario) -> str:
    rows = ["/".join(f"{chance:g}" for chance in row) for row in scenario.probabilities]
    if len(set(rows)) > 1:
        pairs = zip(design.arms, rows, strict=True)
        return "level probabilities of " + listed(f"{row} on {arm}" for arm, row in pairs)
    if set(scenario.odds_ratios) <= {1}:
        return f"level probabilities of {rows[0]} on every arm"
    ratios = zip(design.arms, scenario.odds_ratios, strict=True)
    return f"level probabilities of {rows[0]}, with odds ratios of " + listed(
        f"{ratio:g} on {arm}" for arm, ratio in ratios
    )


def scenario_in_words(design: Design, scenario: Scenario) -> str:
    figure = MEASURES[design.outcome]
    if design.levels:
        words = _levels_in_words(design, scenario)
    elif scenario.is_null():
        words = f"a {figure} of {scenario.means[0]:g} on every arm"
    else:
        pairs = zip(design.arms, scenario.means, strict=True)
        words = f"{figure}s of " + listed(f"{mean:g} on {arm}" for arm, mean in pairs)
    if scenario.is_steady():
        return words
    low, high = min(scenario.drift), max(scenario.drift)
    if design.is_survival:
        factors = dict.fromkeys(f"{math.exp(shift):.3g}" for shift in (low, high))
        return f"{words}, multiplied by {' to '.join(factors)} over the enrolment"
    unit = " in log-odds" * (design.outcome == "ordinal")
    if len(scenario.drift) == 1:
        change = f"{'rising' if low > 0 else 'falling'} by {abs(low):.3g}{unit}"
        return f"{words}, {change} during enrolment"
    return f"{words}, shifted during enrolment by {low:.3g} to {high:.3g}{unit}"


def _arms(design: Design) -> str:
    control = f"; {design.control} is the control" if design.control else ", with no control"
    outcome, better = "binary", f"{design.better} {MEASURES[design.outcome]}"
    if design.sd:
        outcome = f"normal, with an expected standard deviation of {design.sd:g}"
    elif design.levels:
        outcome = f"ordinal, with the levels {listed(design.levels)} from low to high"
        better = f"{design.better} level"
    elif design.is_survival:
        outcome = "the time to an event"
        better = "longer time" if design.better == "higher" else "shorter time"
    late = "".join(
        f" {arm} opens after {patients:,} patients, and is compared with concurrent controls only."
        for arm, patients in design.opens.items()
    )
    return (
        f"The arms are {listed(design.arms)}{control}.{late} The outcome is {outcome}, and a"
        f" {better} is better."
    )


def _accrual(design: Design) -> str:
    if not (accrual := design.accrual):
        return ""
    words = f"Patients are assumed to come evenly, {accrual.rate:g} to a unit of time"
    if design.is_survival:
        words += ", and their times to be exponential"
    elif accrual.delay:
        words += f", and each outcome to be known after {accrual.delay:g}"
    if dropout := accrual.dropout:
        by = f" within a time of {dropout.by:g}" if dropout.by else ""
        words += (
            f". Each has a chance of {percent(dropout.probability)} of dropping out{by}, whatever"
            " the outcome"
        )
        words += "" if design.is_survival else "; a lost outcome counts towards the looks"
    return f"{words}."


def _looks(design: Design) -> str:
    looks, few = design.looks, len(design.looks) <= _MAX_LOOKS_LISTED
    when = listed(looks) if few else f"{looks[0]:,}, {looks[1]:,}, {looks[2]:,}, … {looks[-1]:,}"
    words = f"Up to {design.size:,} patients are enrolled. The data are analysed"
    if not few:
        is_even = len(set(np.diff(looks[:-1]))) == 1
        words += f" {len(looks):,} times{'' if is_even else ', at uneven steps'},"
    if design.is_survival:
        return f"{words} at {when} events; if too few can occur, when follow-up is complete."
    words += f" when {when} have an outcome"
    if design.enrolled() == looks:
        return f"{words}."
    if few:
        return f"{words}, by which times {listed(design.enrolled())} have been randomised."
    most = max(enrolled - look for enrolled, look in zip(design.enrolled(), looks, strict=True))
    return f"{words}, with up to {most:,} more still waiting for theirs."


def _prior(design: Design) -> str:
    prior = design.prior
    if design.is_binary:
        alpha, beta = listed(prior.alpha or [1]), listed(prior.beta or [1])
        return f"Each arm's rate of outcome 1 has a Beta prior with α = {alpha} and β = {beta}."
    shape = "a flat prior"
    if prior.mean and prior.sd:
        mean, sd = listed(prior.mean), listed(prior.sd)
        shape = f"a normal prior with mean {mean} and standard deviation {sd}"
    return (
        f"Each arm's mean has {shape}; the variance is estimated from all arms, and the expected"
        " one counts as two patients."
    )


def _model(design: Design) -> str:
    words, periods = [_prior(design)] if design.has_means else [], periods_of(design)[-1] + 1
    if design.analysis_used == "pooled":
        words.append("The analysis is pooled over the whole enrolment.")
    else:
        words.append(
            "The analysis is stratified: arms are compared only among patients enrolled in the same"
            f" period, of which there {f'are {periods}' if periods > 1 else 'is one'}."
        )
    if design.strata:
        words.append(f"Arms are compared within strata of {listed(design.strata)}.")
    if design.covariates:
        words.append(
            f"Comparisons are adjusted linearly for {listed(design.covariates)}, once there are"
            " enough patients."
        )
    if design.always_scored or periods > 1:
        lead = "Probabilities" if design.always_scored else "After the first period, probabilities"
        has_prior = plan_of(design, Scale.of(design, 0.0)).has_prior
        prior = ", in which the priors count as patients" if has_prior else ""
        words.append(f"{lead} that compare arms rest on the {_SCORES[design.outcome]}{prior}.")
        if not design.control and len(design.arms) > 2 and design.stopping != Stopping():
            words.append(
                "Scores compare pairs, so the stopping rules then use a cautious bound on a"
                " probability about all arms."
            )
    return " ".join(words)


def _in_ratio(design: Design) -> str:
    return f"in the ratio {':'.join(map(str, design.ratio))}" if max(design.ratio) > 1 else ""


def _equal(design: Design) -> str:
    even = "as evenly as the limits allow" if design.has_limits else "with equal chances"
    return f"Patients are randomised independently, {_in_ratio(design) or even}."


def _blocked(design: Design) -> str:
    ratio = _in_ratio(design)
    return (
        f"Patients are randomised in permuted blocks of {design.block}"
        + (" (smaller while an arm is out of the trial)" if len(design.arms) > 2 else "")
        + (ratio and f", {ratio}")
        + (f", within strata of {listed(design.strata)}" if design.strata else "")
        + (". Fresh blocks start when an arm opens." if design.opens else ".")
    )


def _minimisation(design: Design) -> str:
    return (
        f"Patients are allocated by minimisation over {listed(design.strata)}. Each arm's patients"
        " who share the new patient's level are counted, and summed over the factors. The arms with"
        f" the lowest count share a chance of {percent(MINIMISING_CHANCE)}, or have the same chance"
        " as the others if that is more."
    ) + (" The counts start afresh when an arm opens." if design.opens else "")


def _thompson(design: Design) -> str:
    power, start = design.allocation.power, design.allocation.start
    even = "as even as the limits allow" if design.has_limits else "equal"
    until = "the first look"
    if design.outcome == "normal" and not (design.prior.mean or design.opens):
        until += " at which every arm has an outcome"
    if start > (0 if design.is_survival else design.enrolled()[0]):
        until += f", and for at least {start:,} patients"
    source = "pools all outcomes so far"
    if design.opens or not design.has_means:
        source = f"rests on each arm's {_SCORES[design.outcome]} against the largest arm"
    return (
        f"Chances are {even} until {until}. Then they are in proportion to each arm's probability"
        " of being best at the latest look, raised to the power "
        + (
            "t/2T, where T is the most patients and t is the first patient who gets these chances"
            if power == "growing"
            else f"{power:g}"
        )
        + f". That probability {source}."
    )


def _play_the_winner(design: Design) -> str:
    out = " The balls of an arm that is out of the trial are not drawn."
    return (
        "Patients are randomised from an urn that starts with one ball per arm. At each look, every"
        f" new success (an outcome of {int(design.better == 'higher')}) adds a ball of its arm, and"
        " every new failure adds one ball shared among the others."
    ) + (out if len(design.arms) > 2 else "")


def _policy(policy: Policy) -> str:
    words = (
        f"Patients are allocated by the policy {policy}, which learns outcomes only at looks and"
        " does not use the design's prior."
    )
    if policy.learns_at_once:
        return words
    return (
        f"{words} An arm that has patients but no outcome yet gets an equal share, and the policy"
        " divides the rest."
    )


_RULES: dict[str, Callable[[Design], str]] = {
    "equal": _equal,
    "blocked": _blocked,
    "thompson": _thompson,
    "play-the-winner": _play_the_winner,
    "minimisation": _minimisation,
}


def _bounds(design: Design, words: str, shares: Mapping[str, float]) -> list[str]:
    """A fixed share overrides an arm's bounds, and its own bound overrides that of every arm."""
    free = [
        arm for arm, own in zip(design.arms, design.fixed_shares(), strict=True) if np.isnan(own)
    ]
    named = [f"{arm} gets {words} {percent(shares[arm])}" for arm in free if arm in shares]
    rest = [arm for arm in free if arm not in shares]
    if EVERY_ARM not in shares or not rest:
        return named
    who = (
        "each arm" if len(rest) == len(design.arms) else "each of " * bool(rest[1:]) + listed(rest)
    )
    return [*named, f"{who} gets {words} {percent(shares[EVERY_ARM])}"]


def _first_chances(design: Design) -> str:
    """Of the arms that are open from the start, when all have the same weight."""
    allocation = design.allocation
    is_open = design.per_arm(design.opens, 0) == 0
    shares, pinned = np.ones(len(is_open)), np.where(is_open, design.fixed_shares(), 0.0)
    if allocation.control_share == "sqrt" and design.control:
        pinned[design.arms.index(design.control)] = 1 / (1 + (is_open.sum() - 1) ** 0.5)
    least, most = design.per_arm(allocation.minimum, 0), design.per_arm(allocation.maximum, 1)
    share_out_arrays(shares, pinned, least, most, 1.0)
    shares = shares if shares.any() else 1.0 * is_open
    chances = zip(design.arms, shares / shares.sum(), strict=True)
    return listed(f"{100 * own:.3g}% for {arm}" for arm, own in chances if arm not in design.opens)


def _limits(design: Design) -> str:
    allocation = design.allocation
    limits = [f"{arm} gets exactly {percent(share)}" for arm, share in allocation.fixed.items()]
    if share := allocation.control_share:
        root = "√k/(√k + k) with k other arms in the trial"
        limits.append(f"the control gets {root if share == 'sqrt' else percent(float(share))}")
    limits += _bounds(design, "at least", allocation.minimum)
    limits += _bounds(design, "at most", allocation.maximum)
    words = [f"Limits on the chances come first: {'; '.join(limits)}."]
    if design.opens or (len(design.arms) > 2 and design.stopping != Stopping()):
        words.append(
            "If the arms in the trial cannot meet them, their chances are scaled to add up to 100%."
        )
    if allocation.start or not isinstance(allocation.rule, Policy):
        words.append(f"The first patient's chances are {_first_chances(design)}.")
    return " ".join(words)


def _allocation(design: Design) -> str:
    rule, start = design.allocation.rule, design.allocation.start
    words = [_policy(rule) if isinstance(rule, Policy) else _RULES[rule](design)]
    if start and design.is_adaptive and rule != "thompson":
        even = "as evenly as the limits allow" if design.has_limits else "with equal chances"
        words.append(f"The first {start:,} patients are instead randomised {even}.")
    if design.opens:
        words.append("An arm gets no patients before it opens.")
    if design.has_limits:
        words.append(_limits(design))
    return " ".join(words)


def _margin(design: Design, margin: float) -> str:
    ratio = {"ordinal": "an odds ratio of ", "survival": "a hazard ratio of "}
    return f"{ratio.get(design.outcome, '')}{margin:g}"


def _score_test(design: Design) -> str:
    if design.is_binary and design.non_inferiority:
        return "Miettinen–Nurminen score"
    return _SCORES[design.outcome]


def _test(design: Design) -> str:
    """The words that follow "is compared with the control"."""
    name = f"test of the {_score_test(design)}"
    if not design.tests_by_score:
        name = "Wald test with unpooled variances" if design.is_binary else "Welch t test"
    words = f"by a one-sided {name}, at {percent(design.alpha or 0)}"
    if len(design.arms) > 2:
        each = f"{100 * level_per_arm(design):.3g}% each"
        words += {
            "bonferroni": f" over all comparisons, by Bonferroni's correction ({each})",
            "dunnett": f" over all comparisons, by Dunnett's method ({each})",
            "none": " for each comparison, with no correction",
        }[design.correction]
    if margin := design.non_inferiority:
        words += f". The test is of non-inferiority, with a margin of {_margin(design, margin)}"
    return f"{words}."


def _z(design: Design) -> str:
    """What sets the z of tests and of `futility_z` apart from the plain score's."""
    words, remedy = [], adaptation_remedy(design)
    if design.stopping.futility_z or (design.alpha and design.tests_by_score):
        if design.has_means and design.prior != Prior():
            words.append("The score's z uses no prior.")
        if remedy == "weights":
            words.append("In z, each period counts by its size, whatever its allocation.")
        if (remedy or design.is_uneven) and design.outcome != "normal":
            words.append("As shares can be unequal, z is corrected for the skew of the score.")
    if remedy == "simulation":
        low, high = inflation_range(design)
        by = f"{low:g}" if low == high else f"{low:g} to {high:g}, by the overall rate of success"
        words.append(
            f"To allow for the adaptive allocation, z is divided by {by}. That holds the level in"
            " simulations of this design under steady and drifting nulls."
        )
    elif design.alpha and design.is_adaptive and not remedy:
        words.append(
            "The test does not allow for the adaptive allocation, so its level may not hold."
        )
    return " ".join(words)


def _control_can_change(design: Design) -> bool:
    """With the trial going on afterwards."""
    return bool(design.stopping.superiority and len(design.arms) > 2)


def _margin_rule(design: Design, name: str, rule: Margin, claim: str) -> str:
    words = (
        f"An arm is dropped for {name} if the probability that {claim}"
        f" {_margin(design, rule.margin)} exceeds {percent(rule.probability)}"
    )
    if not _control_can_change(design):
        return f"{words}."
    if rule.against == "first-control":
        return f"{words}; this rule ends if the control is replaced."
    return f"{words}; this rule also applies against a new control."


def _spending(design: Design, function: str) -> str:
    shape = {"pocock": "Pocock", "obrien-fleming": "O'Brien–Fleming"}[function]
    words = (
        f"Each arm is compared with the control {_test(design)} The level is spent over the looks"
        f" by Lan and DeMets's {shape} function. An arm that passes its boundary takes no more"
        " patients."
    )
    if design.is_survival and design.opens:
        return (
            f"{words} For an arm that opens later, Bonferroni's inequality over the looks gives the"
            " boundaries, since its share of their events is not known."
        )
    if design.opens:
        return f"{words} An arm that opens later spends its level over the looks that remain."
    return words


def _thresholds(design: Design) -> list[str]:
    stopping, words = design.stopping, []
    chance = f"probability of being {'better than the control' if design.control else 'best'}"
    if stopping.inferiority:
        words.append(f"An arm is dropped if its {chance} is below {percent(stopping.inferiority)}.")
    if stopping.superiority:
        then = "is declared superior, and the trial stops"
        if design.control and _control_can_change(design):
            then = (
                "replaces the control, which is dropped. If several do, the likeliest replaces it,"
                " and the others are judged again"
            )
        words.append(f"An arm whose {chance} exceeds {percent(stopping.superiority)} {then}.")
    if (rule := stopping.equivalence) and design.control:
        claim = "it differs from the control by less than"
        words.append(_margin_rule(design, "equivalence", rule, claim))
    elif rule:
        words.append(
            "The trial stops for equivalence if the probability that all arms left lie within"
            f" {_margin(design, rule.margin)} of each other exceeds {percent(rule.probability)}."
        )
    if stopping.futility:
        claim = "its benefit over the control is less than"
        words.append(_margin_rule(design, "futility", stopping.futility, claim))
    return words


def _stopping(design: Design) -> str:
    stopping = design.stopping
    words = [_spending(design, stopping.spending)] if stopping.spending else []
    words += _thresholds(design)
    if bounds := stopping.futility_z:
        words.append(
            f"Before the last look, an arm is dropped for futility if the z of its"
            f" {_score_test(design)}{' at the margin' if design.non_inferiority else ''} is below"
            f" {listed(bounds)}{', look by look' if bounds[1:] else ''}"
            f"{'; this rule ends if the control is replaced' * _control_can_change(design)}."
        )
    if not words:
        return "The trial does not stop early."
    lead = (
        "These rules apply at each look, in order."
        if words[1:]
        else "One rule applies at each look."
    )
    if design.alpha and (bounds or stopping.futility):
        words.append("Futility is not binding: the test does not rely on it to hold its level.")
    waiting = " and none is yet to open" if design.opens else ""
    return " ".join([lead, *words, f"The trial stops when one arm is left{waiting}."])


def _final_test(design: Design) -> str:
    if not design.final_test:
        return ""
    when, who = "At the end", "each arm"
    if design.stopping != Stopping():
        when = "At the end, unless a rule has stopped the trial"
        who += ", even a dropped one," if len(design.arms) > 2 else ""
    control = "original control" if _control_can_change(design) else "control"
    words = f"{when}, {who} is compared with the {control} {_test(design)}"
    if not design.is_survival and design.size > design.looks[-1]:
        words += f" The test waits for the outcomes of all {design.size:,} patients."
    if design.stopping.superiority:
        words += " That level does not cover the claims of the superiority threshold."
    return words


def design_in_words(design: Design) -> list[str]:
    parts = _arms, _looks, _accrual, _model, _allocation, _stopping, _final_test, _z
    return [words for part in parts if (words := part(design))]
