"""Analyse real patients, and draw randomisation lists."""

import secrets
from collections.abc import Collection
from typing import Unpack

from manchot.errors import InputError
from manchot.files.reading import Reading, ReadingOptions
from manchot.files.sources import Source
from manchot.reports.inputs import InputFile
from manchot.reports.reproduction import Call
from manchot.trials import interim
from manchot.trials.effects.table import effects
from manchot.trials.randomisation import ListOptions, draw_lists
from manchot.trials.readers.designs import DesignLike, as_design
from manchot.trials.readers.patients import PatientColumns, read_patients
from manchot.trials.results.decisions import InterimResult
from manchot.trials.results.lists import RandomisationList


def analyse_trial(
    design: DesignLike,
    patients: Source,
    *,
    patient: str | None = None,
    arm: str = "arm",
    outcome: str | None = None,
    event: str = "event",
    entry: str | None = None,
    visit: Collection[str] = (),
    dropped: Collection[str] = (),
    control: str | None = None,
    **options: Unpack[ReadingOptions],
) -> InterimResult:
    """The decision at this look, each arm's effect and the next allocation, from the patients.

    `patient`, `arm`, `outcome` and `event` name columns. The outcome's is "outcome", or "time" for
    survival. `entry` names one with the time of enrolment, by which rows are then ordered. In an
    export with a row per visit, `visit` says whose outcome counts. `dropped` and `control` are what
    earlier looks decided; without them, those looks are replayed from the table.
    """
    design, reading = as_design(design), Reading(**options)
    dropped, visit = ([each] if isinstance(each, str) else list(each) for each in (dropped, visit))
    outcome = outcome or ("time" if design.is_survival else "outcome")
    columns = PatientColumns(patient, arm, outcome, event if design.is_survival else None, entry)
    planned = design
    table, design, enrolled = read_patients(patients, design, columns, visit, reading)
    try:
        found = interim.analyse(design, enrolled, dropped, control)
    except InputError as error:
        if error.item is None or error.field != "outcome":
            raise
        raise table.error(error.item, outcome, error.cause) from None
    found |= {"effects": effects(design, enrolled, found), "notes": table.notes}
    request = {"patients": table.name, "dropped": dropped, "control": control}
    request |= {name: value for name, value in (("entry", entry), ("visit", visit)) if value}
    named: dict[str, object] = {
        "patient": patient,
        "arm": arm,
        "outcome": outcome,
        "entry": entry,
        "visit": visit,
    }
    named |= {"event": design.is_survival and event, "dropped": dropped, "control": control}
    given = {name: value for name, value in named.items() if value} | reading.given()
    call = Call("manchot.analyse_trial", planned, InputFile.of(patients, "patients"), **given)
    return InterimResult(design, found, request, call)


def randomise_trial(
    design: DesignLike, *, seed: int | None = None, patients: int | None = None
) -> RandomisationList:
    """A list of arms for each stratum of a fixed or blocked design. It is not a validated system.

    Each has room for `patients`: by default, for the whole trial. Without a `seed`, one is drawn
    that nobody can guess.

    >>> from manchot import Design
    >>> design = Design(["old", "new"], "binary", "higher", [8], allocation={"rule": "blocked"})
    >>> randomise_trial(design).summary()["arm"].head(4).sort().to_list()
    ['new', 'new', 'old', 'old']
    """
    # 53 bits, which every reader of JSON keeps exactly.
    design, options = (
        as_design(design),
        ListOptions(secrets.randbits(53) if seed is None else seed, patients),
    )
    return RandomisationList(design, options, draw_lists(design, options))
