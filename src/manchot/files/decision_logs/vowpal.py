"""Vowpal Wabbit's logs, as tables of arm, reward, propensity, among, candidates and context."""

import re

from manchot.errors import InputError
from manchot.files import layout
from manchot.files.decision_logs import vowpal_adf, vowpal_text
from manchot.files.decision_logs.vowpal_lines import lines_of
from manchot.files.frames import read_polars
from manchot.files.notes import note

_HEAD = 1_000_000  # characters in which the first labelled line is looked for
_LABEL = r"[^\s:|,;]++"
_UNLABELLED = r"[\d ]*+('\S*+ *+|[\w.-]++)?\|[^\n]*+\n"
_TEXT = re.compile(
    rf"\s*+((ccb|slates) )?shared(\s+|\s'\S+\s*)\||(\s*+(?!shared){_UNLABELLED})*+\s*+"
    rf"(shared\s+|(\d++(:{_LABEL})? ++)*+\d++:{_LABEL}:{_LABEL}([ \t][^|\n]*)?)\|"
)
_JSON = re.compile(r'^ *\{[^\n]*?"(_label_[cC]ost|_outcomes|RewardValue)"\s*:', re.MULTILINE)


def read_log(name: str, text: str, wanted: layout.Wanted) -> layout.Cells | None:
    """None if the text is no such log."""
    with_context = "context" in (*wanted.required, *wanted.optional)
    if _TEXT.match(text, 0, _HEAD):
        reader = vowpal_adf if vowpal_adf.is_multi_line(lines := lines_of(text)) else vowpal_text
        frame, unlabelled = reader.read_decisions(name, lines, with_context)
    elif re.match(r"\s*[\[{]", text) and _JSON.search(text, 0, _HEAD):
        from manchot.files.decision_logs import vowpal_json  # which loads msgspec

        frame, unlabelled = vowpal_json.read_decisions(name, lines_of(text), with_context)
    else:
        return None
    if frame.is_empty():
        raise InputError(f"{name} has no decision with a cost and a probability")
    if unlabelled:
        note(
            f"{name}: left out the lines without a label ({len(unlabelled):,}, first in row"
            f" {unlabelled[0]}); if they are decisions that earned nothing, give them a cost"
        )
    columns = read_polars(name, frame.drop("row"), wanted).columns
    return layout.Cells(columns, frame["row"], has_exact_names=True)
