"""The options that several commands have, and how typed values are read."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from manchot.errors import InputError

DEFAULT_STORE = "bandits.db"
Text = str | None
Whole = int | None
Real = float | None
Given = dict[str, Any]


def whole_number(text: str) -> int:
    """Also 1e6, which is how large sizes are typed."""
    with contextlib.suppress(ValueError):
        return int(text)
    with contextlib.suppress(ValueError):
        if float(text).is_integer():
            return int(float(text))
    raise typer.BadParameter(f"{text!r} is not a whole number")


def split_items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _as_fraction(item: str) -> str:
    return f"{item.removesuffix('%').strip()}e-2" if item.endswith("%") else item


def split_numbers(text: str) -> list[str]:
    """Still as text, for a spec to judge."""
    if re.search(r"\d,0\d\d(,|$)", text):
        raise typer.BadParameter(f"commas separate the items of {text!r}; write 1000, not 1,000")
    return [_as_fraction(item) for item in split_items(text)]


def sweep_of(text: str | None) -> Any:
    """The [sweep] table that `--sweep` stands for."""
    if text is None:
        return None
    parameter, equals, values = text.partition("=")
    if not equals:
        raise InputError(f"write --sweep as NAME=VALUES, such as horizon=500,5000; got {text!r}")
    from manchot.validation import in_digits

    parameter = parameter.strip().replace("-", "_")  # as its flag is spelt, too
    return {"parameter": parameter, "values": list(map(in_digits, split_numbers(values)))}


def record_of(text: str | None) -> str | list[int] | None:
    """What `--record` stands for: a word, or rounds."""
    if text is None or text.isalpha():
        return text
    return [whole_number(item) for item in split_numbers(text)]


def real_number(text: str | float) -> float:
    """Also 5%, which is how chances are typed."""
    try:
        return float(_as_fraction(str(text)))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number") from None


def seconds_or_forever(text: str) -> float | str:
    return text if text == "forever" else real_number(text)


def two_numbers(text: str) -> tuple[float, float]:
    if len(items := split_items(text)) != 2:
        raise typer.BadParameter(f"{text!r} is not two numbers with a comma between them")
    return real_number(items[0]), real_number(items[1])


_PARSERS = {
    "N": whole_number,
    "SECONDS|forever": seconds_or_forever,
    **dict.fromkeys(["X", "P", "SECONDS", "DB", "MHZ"], real_number),
    **dict.fromkeys(["LOW,HIGH", "ALPHA,BETA"], two_numbers),
}


def option(help_text: str, metavar: str, *names: str, **more: Any) -> Any:
    """The `metavar` says how the value is read."""
    parser = _PARSERS.get(metavar)
    return typer.Option(
        *names, help=help_text, metavar=metavar, show_default=False, parser=parser, **more
    )


def switch(help_text: str, name: str) -> Any:
    return typer.Option(name, help=help_text, show_default=False)


def given(**options: Any) -> Given:
    return {name: value for name, value in options.items() if value is not None}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


class Group:
    """Options that reach a command as one argument, which `make` builds from their values."""

    def __init__(self, make: Callable[..., Any] = given, /, **options: Any) -> None:
        self.make, self.options = make, options


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a parameter per option, in place of each that is `Annotated` with a `Group`."""
    groups, shown = {}, []
    for each in inspect.signature(command).parameters.values():
        if isinstance(group := each.annotation.__metadata__[0], Group):
            groups[each.name] = group
            for name, kind in group.options.items():
                shown.append(each.replace(name=name, annotation=kind, default=None))
        else:
            shown.append(each)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group.make(**{option: values.pop(option) for option in group.options})
        command(**values)

    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return run


StudyFile = Annotated[
    Path | None,
    typer.Argument(
        help="A TOML study. Options replace its values.", metavar="STUDY", show_default=False
    ),
]
AsJson = Annotated[bool, switch("Print one JSON document in place of the table.", "--json")]
Report = Annotated[Path | None, option("Write a self-contained HTML report.", "FILE")]
Csv = Annotated[Path | None, option("Write a table as CSV.", "FILE")]
Plot = Annotated[Path | None, option("Write a chart as PNG, SVG or PDF.", "FILE")]
Recorded = Annotated[
    Text, option("Where curves get a point: even, log, or a list such as 10,100,1e3.", "WHEN")
]
Threads = Annotated[int | None, option("Threads to use (every core).", "N")]
Cluster = Annotated[str | None, option("Run on the Dask scheduler at this address.", "ADDRESS")]
Checkpoint = Annotated[Path | None, option("Keep finished work here, and resume from it.", "FILE")]
Execution = Annotated[Given, Group(threads=Threads, cluster=Cluster, checkpoint=Checkpoint)]
Seed = Annotated[int | None, option("The seed of all randomness (0).", "N")]
RewardRange = Annotated[Any, option("The limits of a reward (0,1).", "LOW,HIGH")]


def store_option(kinds: str) -> Any:
    help_text = f"{kinds} (MANCHOT_STORE, or {DEFAULT_STORE})."
    return option(help_text, "ADDRESS", "--store", envvar="MANCHOT_STORE", show_envvar=False)


Database = Annotated[str, store_option("A SQLite file or postgresql://…")]
