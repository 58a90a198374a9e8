"""Studies of radios from plain values, as a TOML file, Python or the command line gives them."""

import inspect
from collections.abc import Callable, Mapping, Sized
from pathlib import Path
from typing import Any

import numpy as np

from manchot.errors import InputError, SettingsPlace, unknown, within
from manchot.files.documents import check_keys
from manchot.files.reading import Reading
from manchot.radio.channels import Channels, GilbertElliott, Independent, PerUser, Trace
from manchot.radio.elimination import METCElim
from manchot.radio.network import Network
from manchot.radio.readers.k7 import read_k7
from manchot.radio.readers.per_user import read_per_user
from manchot.radio.readers.rules import labelled_rules
from manchot.radio.readers.traces import read_rtl_power, read_trace
from manchot.radio.study import RadioStudy
from manchot.radio.tasks import check_rules
from manchot.simulation.readers.studies import StudyKind
from manchot.simulation.sweeps import SweepAxes

_MODELS: dict[str, type[Channels]] = {
    kind.kind: kind for kind in (Independent, GilbertElliott, PerUser, Trace)
}
READERS: dict[str, Callable[..., Channels]] = {
    "per-user": read_per_user,
    "trace": read_trace,
    "k7": read_k7,
    "rtl-power": read_rtl_power,
}
_KEYS = (*Network.model_fields, "horizon", "runs", "seed", "record")


class _FileOptions(Reading):
    """The types of every reader's options."""

    file: str
    columns: tuple[str, ...] = ()
    busy: bool = False
    hold: int = 1
    link: str = ""
    threshold: float = 0
    band: tuple[float, float] | None = None
    width: float = 0


def build_channels(given: Any, folder: Path = Path()) -> Channels:
    """From a model, chances, rows of them, or a `kind` with its options."""
    if isinstance(given, Channels):
        return given
    if isinstance(given, Mapping):
        return _of_kind(dict(given), folder)
    if isinstance(given, str) or not np.iterable(given) or hasattr(given, "model_fields"):
        raise InputError(
            "a study needs channels: the chance that each is free, such as [0.2, 0.9], a row of"
            " those for each user, a [channels] table in a file, or a model from manchot.radio"
        )
    items = list(given.to_numpy() if hasattr(given, "to_numpy") else given)
    has_rows = any(np.iterable(item) and not isinstance(item, str) for item in items)
    return PerUser(items) if has_rows else Independent(items)


def _of_kind(options: dict[str, Any], folder: Path) -> Channels:
    kinds = [*(_MODELS | READERS)]
    if (kind := str(options.pop("kind", "")).lower().replace("_", "-")) not in kinds:
        if not kind:
            raise InputError(f"the channels need a kind: one of {', '.join(kinds)}")
        raise unknown("kind of channels", kind, kinds)
    with within(SettingsPlace(f"{kind} channels:")):
        if stray := [key for key in options if key in (*_KEYS, *RADIO.policy_keys)]:
            raise InputError(f"{stray[0]} belongs to the study; move it above [channels]")
        if kind in _MODELS and (kind not in READERS or "free" in options):
            return _MODELS[kind](**options)
        own = inspect.signature(READERS[kind]).parameters
        shared = Reading.model_fields if "options" in own else ()
        check_keys(options, [*(name for name in own if name != "options"), *shared], "option")
        checked = _FileOptions(**options)
        if kind == "rtl-power" and "threshold" not in options:
            raise InputError("is required", field="threshold")
    values = {name: getattr(checked, name) for name in options if name != "file"}
    return READERS[kind](folder / checked.file, **values)


def reader_of(channels: Channels) -> str:
    """The name of the function that read them, if they are from a file."""
    kind = channels.kind
    if isinstance(channels, Trace) and "columns" not in (origin := channels.origin or {}):
        kind = "rtl-power" if "threshold" in origin else "k7"
    return READERS[kind].__name__ if kind in READERS else ""


def _default_rules(channels: Channels, settings: Mapping[str, Any]) -> list[str]:
    """The settings are not validated yet."""
    rows, stays = channels.by_user(), settings.get("stays")
    counted = stays if rows is None else rows
    users = len(counted) if isinstance(counted, Sized) else settings.get("users", 1)
    if isinstance(sweep := settings.get("sweep"), Mapping) and sweep.get("parameter") == "users":
        return ["selfish", "symmetric", "centralised"]  # these take any number
    if users == 1:
        return ["single-user", "selfish", "hopping", "centralised"]
    if not isinstance(users, int | np.integer) or users > channels.cases()[0].arms:
        return ["competitive", "selfish", "symmetric", "centralised"]
    signals = stays is None and settings.get("feedback", "full") == "full"
    if rows is not None and signals and METCElim().has_room(*rows.shape):
        return ["m-etc-elim", "mctopm", "selfish", "centralised"]
    return ["mctopm", "rho-rand", "selfish", "symmetric", "centralised"]


RADIO = StudyKind(
    RadioStudy,
    _KEYS,
    "channels",
    ("rules", "policies"),
    build_channels,
    labelled_rules,
    _default_rules,
    SweepAxes(
        ("users", "collision", "feedback", "false_alarm", "miss", "horizon"),
        "channels.",
        check_rules,
    ),
)
