"""The options for reading a table, and the reader's notes."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Annotated

from manchot.cli.options import Given, Group, Text, option, switch
from manchot.cli.running import say

Decimal = Annotated[Text, option("The table's decimal mark, if it is ambiguous.", ".|,")]
Encoding = Annotated[Text, option("The file's encoding, such as windows-1251.", "NAME")]
SimilarNames = Annotated[
    Text, option("Arms that differ only by case, spacing or a full stop.", "join|keep")
]
Totals = Annotated[Text, option("Rows that may be totals of other rows.", "drop|keep")]
HiddenRows = Annotated[Text, option("Rows that a workbook hides or filters out.", "drop|keep")]
_TABLE = {"decimal": Decimal, "encoding": Encoding}
_ROWS = {"totals": Totals, "hidden_rows": HiddenRows}
Reading = Annotated[Given, Group(**_TABLE, similar_names=SimilarNames, **_ROWS)]
ReadingWithoutArms = Annotated[Given, Group(**_TABLE, **_ROWS)]
Visitor = Annotated[Text, option("Per visitor: the ids (user_id and the like).", "COLUMN")]
Repeats = Annotated[Text, option("For a visitor's rows: max, sum, first or keep.", "RULE")]
Fractional = Annotated[
    bool, switch("Successes may be fractions, as attributed conversions are.", "--fractional")
]
BlankAsZero = Annotated[bool, switch("A blank success count or reward is 0.", "--blank-as-zero")]
ARM_TABLE_OPTIONS = {
    "visitor": Visitor,
    "repeats": Repeats,
    "blank_as_zero": BlankAsZero,
    "fractional": Fractional,
    **_TABLE,
    "similar_names": SimilarNames,
    **_ROWS,
}


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"note: {record.getMessage()}")


@contextlib.contextmanager
def notes_shown() -> Iterator[None]:
    from manchot.files.notes import LOGGER

    handler = _Notes()
    LOGGER.addHandler(handler)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
