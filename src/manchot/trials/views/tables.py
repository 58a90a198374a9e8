"""Operating characteristics, calibrations and interim analyses as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from manchot.errors import Message, Option, joined
from manchot.reports.layout import Grid, chance, count, decimals_for, with_error
from manchot.trials import boundaries
from manchot.trials.design import Design
from manchot.trials.evaluation import DesignEvaluation, Figures
from manchot.trials.views.design_words import MEASURES, listed, percent, scenario_in_words

# Each figure's label, and whether it is a probability.
FIGURES = {
    "false_positives": ("False positives", True),
    "power": ("Power", True),
    "control_beaten": ("Some arm beats the control", True),
    "superiority": ("Ends in superiority", True),
    "non_inferiority": ("Ends in non-inferiority", True),
    "equivalence": ("Ends in equivalence", True),
    "futility": ("Ends in futility", True),
    "inconclusive": ("Ends inconclusive", True),
    "patients": ("Patients", False),
    "sizes": ("  5%, median, 95%", False),
    "events": ("Events", False),
    "duration": ("Duration", False),
    "successes": ("Successes", False),
    "failures": ("Failures", False),
    "mean_outcome": ("Mean outcome", False),
    "best_arm_share": ("Patients on the best arm", True),
    "worse_arm_gets_more": ("A worse arm gets more", True),
    "leader_bias": ("Bias of the leading arm", False),
    "leader_coverage": ("Coverage of the leading arm", True),
}
PER_ARM = {
    "patients_per_arm": ("Patients on {}", False),
    "successes_per_arm": ("Successes on {}", False),
    "superior_per_arm": ("{} declared superior", True),
    "bias_per_arm": ("Bias of {}", False),
    "coverage_per_arm": ("Coverage of {}", True),
}
Columns = Mapping[str, Mapping[str, Figures]]  # by variant, then by scenario


def shown(value: float | None, error: float | None, is_chance: bool) -> str:
    if value is None:
        return ""
    if is_chance and error:
        return with_error(100 * value, 100 * error, 1).replace(" ±", "% ±")
    if is_chance:
        return f"{value:.2%}"
    decimals = max(decimals_for([error], 1), 1) if error else min(decimals_for([value], 5), 4)
    return with_error(round(value, decimals) + 0.0, error or None, decimals)


def _cell(figures: Figures | None, name: str, is_chance: bool, arm: str | None = None) -> str:
    if figures is None:
        return ""
    if name == "sizes":
        return ", ".join(f"{figures[f'patients_{order}']:,}" for order in ("q05", "median", "q95"))
    value, error = figures[name], figures[f"{name}_se"]
    if arm is not None:
        value, error = (value or {}).get(arm), (error or {}).get(arm)
    return shown(value, error, is_chance)


def definitions(designs: Sequence[Design]) -> str:
    """Of the rows that these designs have."""
    note = "A false positive is any claim that an arm is better when it is not"
    if any(each.control and each.stopping.superiority and each.arms[2:] for each in designs):
        note += ", even if that arm only replaces the control"
    note += ". Power is the chance that the best arm is declared superior."
    if any(design.has_means for design in designs):
        note += (
            " Bias is that of the observed mean, and coverage that of the 95% credible interval."
        )
    return f"{note} ± is one standard error."


def scenario_grid(
    name: str, columns: Columns, designs: Sequence[Design], per_arm: Sequence[str]
) -> Grid:
    figures = [by_scenario.get(name) for by_scenario in columns.values()]
    unused = {"mean_outcome"} if all(design.is_binary for design in designs) else set()
    unused |= {"control_beaten"} if all(len(design.arms) == 2 for design in designs) else set()
    # With fixed shares, a worse arm is ahead only by a patient or two, or by design.
    unused |= set() if any(design.is_adaptive for design in designs) else {"worse_arm_gets_more"}
    possible = {
        "equivalence": any(design.stopping.equivalence for design in designs),
        "futility": any(each.stopping.futility or each.stopping.futility_z for each in designs),
        "non_inferiority": any(design.non_inferiority for design in designs),
        "superiority": any(
            each.stopping.inferiority or not each.non_inferiority for each in designs
        ),
    }
    unused |= {ending for ending, can in possible.items() if not can}
    rows = [
        [label, *(_cell(each, figure, is_chance) for each in figures)]
        for figure, (label, is_chance) in FIGURES.items()
        if figure not in unused
    ]
    for figure in per_arm:
        label, is_chance = PER_ARM[figure]
        if possible["non_inferiority"]:
            label = label.replace(
                "superior",
                "superior or non-inferior" if possible["superiority"] else "non-inferior",
            )
        for arm in dict.fromkeys(arm for design in designs for arm in design.arms):
            rows.append(
                [label.format(arm), *(_cell(each, figure, is_chance, arm) for each in figures)]
            )
    return Grid(["", *columns], [row for row in rows if any(row[1:])])


def boundary_grid(design: Design) -> Grid:
    per_arm = boundaries.described(design)
    columns = {
        "Look": [str(look + 1) for look in range(len(design.looks))],
        "Events" if design.is_survival else "Outcomes": [f"{look:,}" for look in design.looks],
    }
    for arm, own in per_arm.items():
        title = f"{arm} passes above z" if design.opens else "Passes above z"
        columns[title] = ["" if z is None else f"{z:.4f}" for z in own]
    if bounds := design.stopping.futility_z:
        each = (bounds * len(design.looks))[: len(design.looks) - 1]
        columns["Futile below z"] = [*(f"{z:g}" for z in each), ""]
    return Grid(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def drift_grid(evaluations: Mapping[str, DesignEvaluation], rows: Sequence[Figures]) -> Grid:
    several, first = len(evaluations) > 1, next(iter(evaluations.values()))
    cells = [
        [
            f"{row['design']}: {row['variant']}" if several else row["variant"],
            row["analysis"],
            *(shown(row[figure], row[f"{figure}_se"], True) for figure in ("steady", "drifting")),
        ]
        for row in rows
        if row["variant"] != "equal randomisation"
        or not evaluations[row["design"]].design.has_equal_shares
    ]
    same = all(each.drift == first.drift for each in evaluations.values())
    truth = "each design's own null, improving during enrolment"
    if same:
        truth = scenario_in_words(first.design, first.drift)
    note = f"Here no arm is better, so every claim is a false positive. The drift has {truth}."
    if any(row["variant"].startswith("stratified") for row in rows):
        note += ' For the stratified analysis, take the line analysis = "pooled" out.'
    return Grid(
        ["False positives", "Analysis", "Steady", "With drift"], cells, frozenset({0, 1}), note=note
    )


def calibration_sentence(design: Design, found: Mapping[str, Any]) -> str:
    words = f"a test at alpha = {design.alpha or 0:.10g}"
    if found["superiority"]:
        words = f"superiority = {found['superiority']:.10g}"
    if both := found["superiority"] and found["inferiority"]:
        words += f" and inferiority = {found['inferiority']:.10g}"
    words = (
        f"With the {found['analysis']} analysis, {words} hold{'' if both else 's'} false positives"
        f" at {percent(found['alpha'])}"
    )
    if found["power"] is None:
        return words
    power, size = shown(found["power"], found["power_se"], True), count(design.size, "patient")
    size += f" and {count(found['events'], 'event')}" if found["events"] else ""
    return f"{words}; {size} give a power of {power} in {found['scenario']}"


def calibration_grid(design: Design, found: Mapping[str, Any], runs: int) -> Grid:
    rows = [
        [
            "as designed" if row["null_rate"] is None else f"{row['null_rate']:g}",
            *(
                shown(row[name], row[f"{name}_se"], True)
                for name in ("false_positives", "drifting")
            ),
            f"{row['drift']:+.3g}",
        ]
        for row in found["results"]
    ]
    note = (
        f"Each is {runs:,} trials on random numbers that the search did not use; ± is one standard"
        " error."
    )
    title = f"Null {MEASURES[design.outcome]}"
    return Grid([title, "False positives", "With drift", "Drift"], rows, note=note)


def interim_sentence(design: Design, found: Mapping[str, Any]) -> str:
    leaving = [
        f"{arm['arm']} ({arm['status']})"
        for arm in found["arms"]
        if arm["status"] in ("inferior", "equivalent", "futile")
    ]
    claim = "non-inferior" if design.non_inferiority else "superior"
    passed = [arm["arm"] for arm in found["arms"] if arm["status"] == claim]
    verdict = f"{listed(passed)} {'are' if passed[1:] else 'is'} {claim}" if passed else ""
    decisions = {
        "continue": "continue"
        + (f", and drop {listed(leaving)}" if leaving else "")
        + (f"; {verdict}, with no need of more patients" if passed else ""),
        "superiority": f"stop; {verdict}",
        "non_inferiority": f"stop; {verdict}",
        "equivalence": "stop for equivalence",
        "futility": "stop for futility",
        "inconclusive": "the trial ends with no stopping rule met",
    }
    by_rules = "inconclusive" if found["final_test"] else found["decision"]
    words = "the trial ends" if found["final_test"] else decisions[by_rules]
    if found["control"] != design.control and by_rules == "inconclusive":
        words = f"the trial ends; {found['control']} beat {design.control}, but not every other arm"
    elif found["control"] != design.control and found["decision"] != "superiority":
        words += f"; {found['control']} beat {design.control} and is now the control"
    if found["final_test"] is not None:
        words += (
            f"; the final test finds {listed(found['final_test'] or ['no arm'])}"
            f" {'non-inferior to' if design.non_inferiority else 'better than'} the control"
        )
    elif found["decision"] == "continue" and found["look"] == len(design.looks):
        words += "; enrolment is over, and the final test waits for the pending outcomes"
    look = f"{'Look' if found['on_schedule'] else 'Past look'} {found['look']}"
    when = f"{look} of {len(design.looks)}" if found["look"] else "Before the first look"
    known = count(found["outcomes"], "outcome")
    known = count(found["events"], "event") if design.is_survival else known
    return f"{when}, with {known} of {count(found['patients'], 'patient')}: {words}."


def _chance(value: float | None) -> str:
    return "" if value is None else chance(value, 2)


def _estimate(arm: Mapping[str, Any], decimals: int) -> str:
    if arm["low"] is None:
        return ""
    return "{} ({} to {})".format(*(f"{arm[k]:,.{decimals}f}" for k in ("estimate", "low", "high")))


def interim_grid(design: Design, found: Mapping[str, Any], history_given: bool) -> Grid:
    arms = found["arms"]
    decimals = decimals_for([arm["high"] - arm["low"] for arm in arms if arm["low"] is not None])
    columns = {
        "Arm": [arm["arm"] for arm in arms],
        "Status": [arm["status"] for arm in arms],
        "Patients": [f"{arm['patients']:,}" for arm in arms],
        "Pending": [f"{arm['pending']:,}" if arm["pending"] else "" for arm in arms],
        "Lost": [f"{arm['lost']:,}" if arm["lost"] else "" for arm in arms],
        "Events": ["" if arm["events"] is None else f"{arm['events']:,}" for arm in arms],
        "Estimate (95%)": [_estimate(arm, decimals) for arm in arms],
    }
    for name in "best", "better", "futile", "equivalent":
        columns[f"P({name})"] = [_chance(arm[f"probability_{name}"]) for arm in arms]
    for title, name in ("z", "z"), ("Boundary", "boundary"):
        columns[title] = ["" if arm[name] is None else f"{arm[name]:.3f}" for arm in arms]
    columns["Next"] = ["" if arm["share"] is None else f"{arm['share']:.2%}" for arm in arms]
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    notes = [f"The analysis is {found['analysis']}."]
    if found["analysis"] == "stratified":
        notes = ["The analysis is stratified: arms are compared among patients enrolled together."]
    if "Estimate (95%)" in columns:
        notes.append(f"Estimates are of the outcome itself, of which {design.better} is better.")
    if found["uncompared"] > found["outcomes"] / 5:
        notes.append(
            f"{found['uncompared']:,} outcomes have none on another arm to be compared with. Are"
            " the rows in order of enrolment?"
        )
    for each in found["allocation_by_stratum"] or ():
        levels = listed(f"{name} = {level}" for name, level in each["stratum"].items())
        shares = listed(f"{arm} {share:.2%}" for arm, share in each["allocation"].items())
        notes.append(f"Next, with {levels}: {shares}.")
    if "P(better)" in columns:
        notes.append(f"P(better) is against {found['compared_with']}.")
    if found["control"] != design.control and (
        "P(futile)" in columns or "P(equivalent)" in columns
    ):
        notes.append('Against a new control, a margin\'s rule needs against = "any-control".')
    if found["patients"] > design.size:
        notes.append(f"The design allows only {count(design.size, 'patient')}.")
    if not found["look"]:
        notes.append("No stopping rule applies before the first look.")
    if found["look"] and not found["on_schedule"]:
        notes.append(
            "This is not a planned number of outcomes: acting on extra looks raises false"
            " positives."
        )
    if not history_given and any(arm["status"] == "dropped earlier" for arm in arms):
        notes.append(
            "An arm is taken as dropped earlier if a look's rules dropped it, and it has had no"
            " patient since."
        )
    elif found["look"] > 1 and len(arms) > 2 and not history_given:
        none_seen = "The table shows no arm dropped at an earlier look; if one was, give "
        if not found["replayed"]:
            none_seen = Message(
                "To replay earlier looks, name the times of entry, as numbers, with ",
                Option("entry"),
                "; or, if an arm left at one, give ",
            )
        notes.append(Message(none_seen, Option("dropped"), "."))
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Grid(list(columns), rows, frozenset({0, 1}), joined(" ", notes))
