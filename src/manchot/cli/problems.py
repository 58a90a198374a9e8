"""The options that give a problem, for the commands that simulate one."""

from pathlib import Path
from typing import Annotated, Any

from manchot.cli.options import (
    Given,
    Group,
    Real,
    Text,
    Whole,
    flag,
    option,
    split_items,
    split_numbers,
)
from manchot.cli.reading import (
    ARM_TABLE_OPTIONS,
)
from manchot.errors import InputError

_FAMILIES = ("bernoulli", "gaussian", "poisson", "exponential", "bounded")
_CONTEXTUAL = ("linear", "logistic", "catalogue")
# Each option that picks a kind of problem, and the key that its value is for.
_KEYS = {
    **dict.fromkeys([*_FAMILIES, "traffic"], "means"),
    **dict.fromkeys(["counts", "observed", "reward_table", "labelled"], "file"),
    "sampled": "arms",
    "gymnasium": "env",
}
_OPTIONS = {
    "bernoulli": Annotated[Text, option("Arms that pay 0 or 1, such as 0.9,0.8,0.6.", "MEANS")],
    "gaussian": Annotated[Text, option("Arms with normal rewards.", "MEANS")],
    "poisson": Annotated[Text, option("Arms with Poisson rewards.", "MEANS")],
    "exponential": Annotated[Text, option("Arms with exponential rewards.", "MEANS")],
    "bounded": Annotated[Text, option("Arms with rewards from --low to --high.", "MEANS")],
    "traffic": Annotated[
        Text, option("Click rates that swing with the hour, and may be seen late.", "MEANS")
    ],
    "swing": Annotated[Real, option("How far rates move, as a share (0.5 for --traffic).", "X")],
    "period": Annotated[Whole, option("The rounds in one swing (2000).", "N")],
    "waits": Annotated[
        Text, option("The mean rounds until a click is seen (0), or one per arm.", "ROUNDS")
    ],
    "window": Annotated[
        Whole, option("Rounds until a non-click is known (5 × the longest wait).", "N")
    ],
    "random": Annotated[
        Text,
        option(
            "Redrawn for each run: one of those five, walk, linear, logistic or catalogue.", "KIND"
        ),
    ],
    "arms": Annotated[Whole, option("How many arms --random has (10; a catalogue, 40).", "N")],
    "slots": Annotated[Whole, option("The positions on a catalogue's page (3).", "N")],
    "attention": Annotated[
        Text, option("The attention that each position gets, such as 1,0.6,0.4.", "SHARES")
    ],
    "turnover": Annotated[
        Whole, option("Pages until a new item replaces the oldest (100; 0 for never).", "N")
    ],
    "features": Annotated[Whole, option("The size of a linear or logistic context (10).", "N")],
    "sd": Annotated[Text, option("The noise of normal rewards (1), or one per arm.", "SD")],
    "low": Annotated[Real, option("The low end for --bounded or --random (0).", "X")],
    "high": Annotated[Real, option("The high end (1).", "X")],
    "mean": Annotated[Real, option("The centre of the means of --random gaussian (0).", "X")],
    "spread": Annotated[Real, option("Their standard deviation (1).", "X")],
    "counts": Annotated[Text, option("A table with one row per arm.", "FILE")],
    "trials": Annotated[Text, option("Its column of trials (trials).", "COLUMN")],
    "successes": Annotated[Text, option("Its column of successes (successes).", "COLUMN")],
    "group": Annotated[Text, option("Its column that tells separate tests apart.", "COLUMN")],
    "observed": Annotated[Text, option("A table with one row per observed reward.", "FILE")],
    "reward": Annotated[Text, option("Its column of rewards (reward).", "COLUMN")],
    "family": Annotated[Text, option("What policies are told of those rewards.", "NAME")],
    "reward_table": Annotated[Text, option("A table with one row per round.", "FILE")],
    "labelled": Annotated[
        Text, option("A table whose labels are the arms, to be told by context.", "FILE")
    ],
    "label": Annotated[Text, option("Its column of labels (label).", "COLUMN")],
    "columns": Annotated[
        Text, option("The columns of rewards, one per arm, or of context.", "NAMES")
    ],
    "arm": Annotated[
        Text, option("The column of arm names, for counts or observed rewards.", "COLUMN")
    ],
    **ARM_TABLE_OPTIONS,
    "sampled": Annotated[
        list[str] | None,
        option("An arm from SciPy, such as 'beta(2,5)'. Repeat it for each.", "ARM"),
    ],
    "gymnasium": Annotated[Text, option("A Gymnasium environment, such as module:Name-v0.", "ID")],
    "problem": Annotated[Text, option("A problem of your own, as file.py:Name.", "NAME")],
}
_NOT_FIXED = (
    *("traffic", "swing", "period", "waits", "window", "slots", "attention", "turnover"),
    *("features", "reward_table", "labelled", "label", "columns", "gymnasium"),
)
ProblemOptions = Annotated[Given, Group(**_OPTIONS)]
# For arms whose means stay the same during a run.
FixedProblemOptions = Annotated[
    Given,
    Group(
        **{name: kind for name, kind in _OPTIONS.items() if name not in _NOT_FIXED}
        | {"random": Annotated[Text, option("Redrawn for each run: one of those five.", "KIND")]}
    ),
]


def _read(name: str, value: Any) -> Any:
    if name in (*_FAMILIES, "traffic", "waits", "attention"):
        return split_numbers(value)
    return split_items(value) if name == "columns" or (name == "sd" and "," in value) else value


def problem_from(options: Given, study: Path | None) -> Any:
    """The problem as a study file would give it, or what to change in that of `study`."""
    from manchot.files.documents import check_keys
    from manchot.simulation.readers.studies import check_study_path, options_of

    details = {name: _read(name, value) for name, value in options.items() if value is not False}
    choices = {
        kind: {"kind": kind, key: details.pop(name)}
        for name, key in _KEYS.items()
        if name in details and (kind := name.replace("_", "-"))
    }
    if (own := details.pop("problem", None)) is not None:
        if ".py" not in own:
            raise InputError(f"should be file.py:Name; got {own!r}", field="problem")
        choices["problem"] = {"kind": own}
    if (random := details.pop("random", None)) is not None:
        check_keys([random], [*_FAMILIES, "normal", "walk", *_CONTEXTUAL], "kind for --random")
        choices["random"] = {"kind": random if random in _CONTEXTUAL else f"random-{random}"}
    if study:
        advice = "; give a table with --counts or --observed, and separate means with commas"
        check_study_path(study, advice)
    if len(choices) > 1:
        raise InputError(f"give one problem, not both --{' and --'.join(list(choices)[:2])}")
    if choices:
        ((name, problem),) = choices.items()
        if stray := [key for key in details if key not in options_of(problem["kind"])]:
            kind = problem["kind"].removeprefix("random-")
            chosen = f"--random {kind}" if name == "random" else f"--{name}"
            raise InputError(f"{flag(stray[0])} does not go with {chosen}")
        return problem | details
    if study is None:
        raise InputError(
            "give a problem, such as --bernoulli 0.9,0.8 or --counts FILE, or a study file"
        )
    return details or None
