"""manchot allocate"""

from typing import Annotated, Any

import typer

from manchot.cli.options import (
    AsJson,
    Csv,
    Given,
    Group,
    Plot,
    Real,
    Report,
    Text,
    Whole,
    given,
    option,
    switch,
    with_groups,
)
from manchot.cli.outputs import Outputs
from manchot.cli.reading import (
    ARM_TABLE_OPTIONS,
    notes_shown,
)
from manchot.cli.running import command


@with_groups
def allocate(
    results: Annotated[
        str,
        typer.Argument(
            help="A table with a row per arm, per day and arm, or per visitor.", metavar="FILE"
        ),
    ],
    arm: Annotated[str, option("The column of arm names (arm).", "COLUMN")] = "arm",
    trials: Annotated[Text, option("Per arm: the column of trials (trials).", "COLUMN")] = None,
    successes: Annotated[Text, option("Per arm: successes (successes).", "COLUMN")] = None,
    mean: Annotated[Text, option("Per arm: the mean numeric reward (mean).", "COLUMN")] = None,
    sd: Annotated[Text, option("Per arm: the rewards' standard deviation (sd).", "COLUMN")] = None,
    reward: Annotated[Text, option("Per visitor: the reward (reward).", "COLUMN")] = None,
    period: Annotated[Text, option("Compare within these periods (the dates).", "COLUMN")] = None,
    pool: Annotated[bool, switch("Add the periods up, and compare totals.", "--pool")] = False,
    cumulative: Annotated[
        bool | None, switch("Whether rows are running totals.", "--cumulative/--no-cumulative")
    ] = None,
    whole_periods: Annotated[
        bool, switch("No arm started or stopped within a period.", "--whole-periods")
    ] = False,
    date_order: Annotated[Text, option("How to read 01/02/2026.", "dmy|mdy")] = None,
    *,
    reading: Annotated[Given, Group(**ARM_TABLE_OPTIONS)],
    better: Annotated[str, option("Which way is better (higher).", "higher|lower")] = "higher",
    prior: Annotated[Any, option("A Beta prior for every arm (1,1).", "ALPHA,BETA")] = None,
    prior_mean: Annotated[Real, option("Or a prior by its mean, for any rewards.", "X")] = None,
    prior_weight: Annotated[Real, option("How many trials that mean is worth.", "X")] = None,
    level: Annotated[float, option("For intervals and the verdict (0.95).", "P")] = 0.95,
    margin: Annotated[Real, option("The largest difference that does not matter.", "X")] = None,
    batch: Annotated[Whole, option("Split a next batch of this size.", "N")] = None,
    minimum_share: Annotated[float, option("The least share for any arm (0).", "P")] = 0.0,
    as_json: AsJson = False,
    report: Report = None,
    csv: Csv = None,
    plot: Plot = None,
) -> None:
    """From results so far: which arm is best, and what to do next."""
    with command(), notes_shown():
        from manchot.allocation import api as allocation

        outputs = Outputs(as_json, report, csv, plot)
        outputs.check([results])
        options = given(arm=arm, trials=trials, successes=successes, mean=mean, sd=sd)
        options |= given(reward=reward, better=better, level=level) | reading
        options |= given(period=period, pool=pool, cumulative=cumulative)
        options |= given(whole_periods=whole_periods, date_order=date_order)
        options |= given(prior=prior, prior_mean=prior_mean, prior_weight=prior_weight)
        options |= given(margin=margin, batch=batch, minimum_share=minimum_share)
        outputs.deliver(allocation.allocate(results, **options))
