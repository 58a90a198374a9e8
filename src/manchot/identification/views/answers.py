"""The sentences that open an identification's report."""

from collections.abc import Collection, Mapping

from manchot._jit.compilation import Floats
from manchot.identification.findings import IdentificationFindings
from manchot.reports.words import in_words, quoted
from manchot.simulation.views.answers import how_sure, mean_in_words
from manchot.simulation.views.marks import lowest


def answer(
    findings: IdentificationFindings, pulls: Mapping[str, Floats], cut_short: Collection[str]
) -> str:
    study, first = findings.study, lowest(pulls)
    rows = {row["policy"]: row for row in findings.summary().to_dicts()}
    if stuck := [label for label in first if label in cut_short]:
        cause = "the best arms tie, and " if study.tied_arms() else ""
        lead = ", which has the lowest count," if len(pulls) > 1 else ""
        return (
            f"These runs do not show how many pulls it takes to name the best arm: {cause}"
            f"{quoted(stuck[0])}{lead} had not stopped after {study.most_pulls():,} pulls in"
            f" {100 * rows[stuck[0]]['unfinished']:.3g}% of its runs."
        )
    wrong = max(rows[label]["wrong_arm"] for label in first)
    who = in_words(list(map(quoted, first)))
    took = f"{who} needed the fewest pulls to name an arm as best:"
    if len(pulls) == 1:
        took = f"The number of pulls that {who} needed to name an arm as best was"
    return (
        f"{took}"
        f" {mean_in_words(pulls[first[0]])}, with a wrong arm in {'up to ' * (len(first) > 1)}"
        f"{100 * wrong:.3g}% of runs, where {100 * study.delta:g}% is allowed."
        f" {how_sure({quoted(label): each for label, each in pulls.items()})}"
    )
