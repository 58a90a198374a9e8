"""What a context may hold. It imports no kernels, so the HTTP client can check one too."""

import contextlib
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from manchot.errors import InputError

Context = Mapping[str, Any]
LARGEST = 1e100
MAX_COLUMNS, MAX_CODES = 2_048, 100_000
MAX_FIELDS, MAX_VALUES = 256, 8_192  # of a catalogue's context, or of one item's features
_REAL: Any = (float, int, numbers.Real)  # the plain ones first, as they are quicker to test


class ContextShape(NamedTuple):
    """How contexts are laid out for a policy: columns, then one place for each coded field.

    A field is coded once it has too many categories for a column each. Its place holds the
    number, or code, of the category, and NaN for a category that has a column.
    """

    columns: int = 0
    coded_fields: int = 0
    codes: int = 0  # over all coded fields

    @property
    def width(self) -> int:
        return self.columns + self.coded_fields


def checked_context(context: Any) -> dict[str, Any]:
    """A plain copy, in which each value is a number, a category (text or a truth value) or None."""
    if not isinstance(context, Mapping):
        raise InputError("should be a mapping of names to numbers and categories", field="context")
    return {name: _checked_value(name, value) for name, value in context.items()}


def checked_fields(fields: Any, subject: str = "context") -> dict[str, Any]:
    """`checked_context` for a catalogue, where a value may also be a vector: a float array."""
    if not isinstance(fields, (dict, Mapping)):
        raise InputError(
            "should be a mapping of names to numbers, categories and vectors", field=subject
        )
    if len(fields) > MAX_FIELDS:
        raise InputError(f"has {len(fields):,} fields; the limit is {MAX_FIELDS}", field=subject)
    checked, count = {}, len(fields)
    try:
        for name, value in fields.items():
            if isinstance(value, list | tuple | np.ndarray) and isinstance(name, str):
                count += (value.size if isinstance(value, np.ndarray) else len(value)) - 1
                if count > MAX_VALUES:
                    raise InputError(f"{name!r:.60} takes it past {MAX_VALUES:,} values")
                checked[name] = _checked_vector(name, value)
            else:
                checked[name] = _checked_value(name, value)
    except InputError as error:
        raise error.changed(field=subject) from None
    return checked


def _checked_vector(name: str, given: Any) -> Any:
    with contextlib.suppress(ValueError):  # a ragged list
        vector = np.asarray(given)
        if vector.ndim == 1 and vector.size and vector.dtype.kind in "biuf":
            vector = vector.astype(float)
            if np.abs(vector).max() <= LARGEST:
                return vector
    raise InputError(
        f"{name!r:.60} should be a flat list of one or more numbers within ±{LARGEST:g};"
        " for tags, give each one a field of its own"
    )


def _checked_value(name: Any, given: Any) -> Any:
    value: Any = given.item() if isinstance(given, np.generic) else given
    if not isinstance(name, str):
        fault = "should be named by text"
    elif value is None or isinstance(value, str):
        return value
    elif not isinstance(value, _REAL):
        fault = f"should be a number, text or null; got {type(value).__name__}"
    elif abs(value) <= LARGEST:
        return value if isinstance(value, int) else float(value)
    else:
        rule = f"the limit is ±{LARGEST:g}" if value == value else "use null for a missing value"
        fault = f"is {value!r:.30}; {rule}"
    raise InputError(f"{name!r:.60} {fault}", field="context")
