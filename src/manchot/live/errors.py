"""What can go wrong in live use, beyond plain bad input."""

from collections.abc import Iterable

from manchot.validation import InputError, unknown


class NotFoundError(InputError, KeyError):
    """No such arm, experiment or decision."""

    def __str__(self) -> str:
        return str(self.args[0])  # a KeyError would put it in quotes


class ConflictError(InputError):
    """The request is well formed, but does not fit what is already there."""


class UnavailableError(ConnectionError):
    """The store or the service could not be used. The call may or may not have taken effect."""


def not_found(kind: str, name: object, choices: Iterable[object]) -> NotFoundError:
    known = {str(choice): choice for choice in choices}
    if str(name) in known:
        return NotFoundError(f"unknown {kind} {name!r}; did you mean {known[str(name)]!r}?")
    return NotFoundError(str(unknown(kind, str(name), known)))
