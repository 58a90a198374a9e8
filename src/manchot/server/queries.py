"""A query parameter that would be ignored is refused, since a filter may have been meant."""

import re
from urllib.parse import parse_qsl

from manchot.errors import InputError, nearest
from manchot.live.log_filters import LogFilter

_ACCEPTED = {
    re.compile(r"/v1/experiments/[^/]+/log(\.arrow)?/?"): ("after", "limit", *LogFilter._fields),
    re.compile(r"/v1/experiments/[^/]+/log\.csv/?"): LogFilter._fields,
    re.compile("/v1/summaries/?"): ("within",),
    # OpenFeature's providers add these when they have heard of a change.
    re.compile("/ofrep/v1/evaluate/flags/?"): ("flagConfigEtag", "flagConfigLastModified"),
}


def check_query(path: str, query: str) -> None:
    accepted = next((names for route, names in _ACCEPTED.items() if route.fullmatch(path)), ())
    try:
        pairs = parse_qsl(query, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InputError("the query is not UTF-8") from None
    seen = set()
    for name, value in pairs:
        if name not in accepted:
            hint = nearest(name[:100], accepted) if accepted else "this call takes none"
            raise InputError(f"is not a query parameter here; {hint}", field=name[:100])
        if name in seen or not value:
            raise InputError("is given twice" if value else "is empty", field=name)
        seen.add(name)
