"""What can go wrong, as data that Python, the command line and HTTP each put in their own words."""

import contextlib
import difflib
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, Self

MAX_CHOICES_LISTED = 12
_NOT_USERS = f"{Path(__file__).parent}{os.sep}", contextlib.__file__
_PREDICATES = ("should ", "is ")  # a cause that starts so follows its field without a colon


class Option(NamedTuple):
    """An option that a message names, with the value to give it if there is one."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


Part = str | Option
Spelling = Callable[[Option], str]
# How notes and warnings write an option. The command line sets it to its flags.
SPELLING: ContextVar[Spelling] = ContextVar("spelling", default=str)


def worded(parts: Iterable[Part], spell: Spelling = str) -> str:
    """A message's parts as text, with each option as `spell` writes it."""
    return "".join(
        worded(part.parts, spell)
        if isinstance(part, Message)
        else (spell(part) if isinstance(part, Option) else part)
        for part in parts
    )


class Message(str):
    """A note or a warning: text that names options as the caller knows them, and keeps its parts.

    >>> note = Message("left out row 7; or give ", Option("totals", "keep"))
    >>> note
    "left out row 7; or give totals='keep'"
    >>> worded([note], lambda option: option.name.upper())
    'left out row 7; or give TOTALS'
    """

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        message = super().__new__(cls, worded(parts, SPELLING.get()))
        message.parts = parts
        return message


def joined(separator: str, parts: Iterable[Part]) -> Message:
    """As `str.join`, which would lose the options."""
    return Message(*[each for part in parts for each in (separator, part)][1:])


class SettingsPlace(str):
    """For `within`: a study or design file, or a part of one, whose keys options can override."""


class InputError(ValueError):
    """The input cannot be used.

    `cause` says why. `field` is the option or key at fault, and `item` its place in a list, from 0.
    `file`, `row` (from 1) and `column` locate a fault in a table. Each is None where it does not
    apply.

    >>> error = InputError("should be below 1; got 2", field="miss")
    >>> error.field, error.cause, str(error)
    ('miss', 'should be below 1; got 2', 'miss should be below 1; got 2')
    """

    traceback = ""  # of the user's own code, if that raised the error

    def __init__(
        self,
        *parts: Part,
        field: str | None = None,
        item: int | None = None,
        file: str | None = None,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        self.parts, self.field, self.item = parts, field, item
        self.file, self.row, self.column = file, row, column
        self.places: tuple[str, ...] = ()  # what it arose within, outermost first
        super().__init__(self.worded())

    @property
    def cause(self) -> Message:
        """What is wrong, without the field or the place."""
        return Message(*self.parts)

    def worded(self, spell: Spelling = str) -> str:
        """The whole message, with the field and each option as `spell` writes it."""
        cell = self.file, self.row and f"row {self.row}", self.column and f"column {self.column!r}"
        start = [*self.places, ", ".join(map(str, filter(None, cell))) + ":"]
        message = worded(self.parts, spell)
        if self.field is not None:
            item = "" if self.item is None else f" item {self.item + 1}"
            colon = "" if message.startswith(_PREDICATES) else ":"
            message = f"{spell(Option(self.field))}{item}{colon} {message}"
        return " ".join([*(start if any(cell) else self.places), message])

    def changed(self, *more: Part, **details: Any) -> Self:
        """This error, with `more` after its cause and with other details, such as its `row`."""
        vars(self).update(details)
        self.parts += more
        self.args = (self.worded(),)
        return self

    def __str__(self) -> str:
        return self.worded()


class NotFoundError(InputError, KeyError):
    """No such arm, experiment or decision."""


class ConflictError(InputError):
    """The request is well formed, but does not fit what is already there."""


class MissingColumnError(InputError):
    """A table lacks the column that is `wanted`."""

    wanted = ""


class UnavailableError(ConnectionError):
    """The store or the service could not be used. The call may or may not have taken effect."""


class DamagedLogError(UnavailableError):
    """Rows that one experiment needs are gone. The store, and its other experiments, still work."""


def is_of_the_store(error: Exception) -> bool:
    """Whether every other experiment would meet it too."""
    return isinstance(error, UnavailableError) and not isinstance(error, DamagedLogError)


def raised_by(who: str, error: Exception, kind: type[InputError] = InputError) -> InputError:
    """An error in users' code, with its traceback from where that code was entered."""
    cause, entry = f"{who} raised {type(error).__name__}: {error}", error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename.startswith(_NOT_USERS):
        entry = entry.tb_next
    if entry is None:
        return kind(cause)
    frames = traceback.extract_tb(entry)
    last = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    text = "".join(traceback.format_exception(type(error), error, entry)).rstrip()
    place = f" ({last.filename}, line {last.lineno}, in {last.name})"
    return kind(cause + place).changed(traceback=text)


@contextlib.contextmanager
def users_code(who: str) -> Iterator[None]:
    """Report what is raised inside as `raised_by` does."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise raised_by(who, error) from error


def nearest(name: str, choices: Iterable[str]) -> str:
    """A hint for a name that is not among `choices`: the nearest one, or else the list."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[near[0]]!r}?"
    listed = [repr(choice) for choice in by_folded.values()][:MAX_CHOICES_LISTED]
    more = ", …" if len(by_folded) > len(listed) else ""
    return f"choose from {', '.join(listed)}{more}" if listed else "there are none"


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    return InputError(f"unknown {kind} {name!r}; {nearest(name, choices)}")


def missing_extra(what: str, extra: str) -> InputError:
    """It names this Python, whose pip finds manchot installed and so needs no checkout or index."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return InputError(f'{what} needs an extra: {python} -m pip install "manchot[{extra}]"')


def missing_column(file: str, name: str, header: Iterable[str]) -> MissingColumnError:
    return MissingColumnError(unknown("column", name, header).cause, file=file).changed(wanted=name)


def not_found(kind: str, name: object, choices: Iterable[object]) -> NotFoundError:
    known = {str(choice): choice for choice in choices}
    if str(name) in known:
        return NotFoundError(f"unknown {kind} {name!r}; did you mean {known[str(name)]!r}?")
    return NotFoundError(unknown(kind, str(name), known).cause)


@contextlib.contextmanager
def within(place: str) -> Iterator[None]:
    """Say where an InputError raised inside arose."""
    try:
        yield
    except InputError as error:
        error.changed(places=(place, *error.places))
        raise
