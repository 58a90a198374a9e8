"""Policies by name. Text can name only a class that is already loaded, never a file."""

import functools
from collections.abc import Iterable
from typing import Any

import manchot.policies
from manchot.errors import InputError, Option, unknown, within
from manchot.policies.base.policy import Policy
from manchot.validation import named_values


@functools.cache
def registered() -> dict[str, type[Policy]]:
    """Every policy that `manchot.policies` exports."""
    exported = (getattr(manchot.policies, name) for name in manchot.policies.__all__)
    kinds: list[Any] = [
        kind for kind in exported if isinstance(kind, type) and "name" in vars(kind)
    ]
    return {kind.name: kind for kind in sorted(kinds, key=lambda kind: kind.name)}


def parse_policy(text: str, own: Iterable[type[Policy]] = ()) -> Policy:
    """The policy that text such as `epsilon-greedy:epsilon=0.05,initial=1` names.

    `own` are further classes that the program has chosen to offer.
    """
    name, _, options = text.partition(":")
    if "," in name:
        raise InputError(
            f"{text!r} names several policies; give each as its own ", Option("policy")
        )
    known = registered() | {vars(kind).get("name", kind.__name__): kind for kind in own}
    if (kind := known.get(name.strip()) or known.get(name.strip().lower())) is None:
        raise unknown("policy", name.strip(), known)
    return with_options(kind, options, text)


def as_policy(given: object, own: Iterable[type[Policy]] = ()) -> Policy:
    if isinstance(given, Policy):
        return given
    if isinstance(given, type) and issubclass(given, Policy):
        return given()
    if hasattr(given, "choose"):
        raise InputError(
            "a plain class can only be simulated for regret; here a policy is a built-in one, or"
            " a compiled one such as a subclass of IndexPolicy"
        )
    if not isinstance(given, str):
        raise InputError(f"a policy is a name or a Policy; got {type(given).__name__}")
    return parse_policy(given, own)


def with_options(kind: type[Policy], options: str, label: str) -> Policy:
    with within(f"policy {label!r}:"):
        return kind(**named_values(options))
