"""Simulated survival in calendar time. Patient i, from 0, enters at (i + 1) × the interval."""

import math
from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import Floats, Integers, inline
from manchot._jit.on_demand import on_demand
from manchot.numerics.elementary import log
from manchot.trials.plan import Trial, TrialPlan
from manchot.trials.truth import Truth


class Calendar(NamedTuple):
    """One value per patient."""

    times: Floats  # from entry to the event or to dropout
    event_dates: Floats  # infinity after dropout
    events_before: Integers  # this patient's entry, and after the one before


def new_calendar(size: int) -> Calendar:
    return Calendar(np.empty(size), np.empty(size), np.zeros(size + 2, np.int64))


@on_demand
def restart_calendar(plan: TrialPlan, calendar: Calendar) -> None:
    for patient in range(plan.enrolled[0] + 2):
        calendar.events_before[patient] = 0


@on_demand
def sure_to_enrol(calendar: Calendar, first: int, end: int, events: int) -> int:
    """Where to stop, so that these many events cannot come first even if each patient adds one."""
    for patient in range(first + 1, end):
        events -= 1 + calendar.events_before[patient]
        if events <= 0:
            return patient
    return end


@inline
def schedule(
    plan: TrialPlan, truth: Truth, calendar: Calendar, patient: int, time: float, staying: float
) -> None:
    """`staying` is the uniform draw that gives the time of dropout."""
    date = (patient + 1) * truth.interval + time
    if 1 - staying < truth.dropout * time:  # else −ln(staying) is surely too large
        lost = -log(staying) / truth.dropout
        time, date = (lost, math.inf) if lost < time else (time, date)
    calendar.times[patient], calendar.event_dates[patient] = time, date
    following = int(min(date * (1 / truth.interval), plan.enrolled[0] + 1.0))
    calendar.events_before[max(following, patient + 1)] += 1


@inline
def _events_by(calendar: Calendar, patients: int, date: float) -> int:
    count = 0
    for patient in range(patients):
        count += calendar.event_dates[patient] <= date
    return count


@on_demand
def follow_until(
    trial: Trial, truth: Truth, calendar: Calendar, patients: int, events: int
) -> tuple[float, bool]:
    """Record what is known at that many events. Returns the date, and whether they never came."""
    low, high, fewer, more = 0.0, 1e300, 0, 0
    is_over = _events_by(calendar, patients, high) < events
    date = (patients + 1) * truth.interval
    # Counting is vectorised, so a search for the date is quicker than a selection.
    for step in range(0 if is_over else 2_000):
        count = _events_by(calendar, patients, date)
        if count >= events:
            high, more = date, count
        else:
            low, fewer = date, count
        if count == events:
            break
        part = (events - fewer) / (more - fewer) if step % 4 < 3 and more > events else 0.5
        date = low + part * (high - low) if more else 2 * date
    date = 0.0
    for patient in range(patients):
        end = calendar.event_dates[patient]
        end = (patient + 1) * truth.interval + calendar.times[patient] if is_over else end
        date = max(date, end if end <= high else 0.0)
    for patient in range(patients):
        is_event = calendar.event_dates[patient] <= high
        followed = max(date - (patient + 1) * truth.interval, 0.0)
        trial.patients.outcomes[patient] = min(calendar.times[patient], followed)
        trial.patients.events[patient] = is_event
    return date, is_over
