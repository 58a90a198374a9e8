"""The OpenAPI document. Its requests are the classes that check them."""

import dataclasses
import functools
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, create_model
from pydantic.json_schema import models_json_schema

from manchot.live.interface import ARROW, LOG_FRAME, LOG_PAGE
from manchot.live.log_filters import MAX_FORGOTTEN
from manchot.live.names import EXPERIMENT_NAME
from manchot.live.requests import (
    MAX_BATCH,
    TEXT_SCHEMA,
    Decision,
    DecisionRequest,
    RankingRequest,
    RewardRequest,
    RewardStatus,
)
from manchot.live.settings import Change, Creation, Shipment
from manchot.server import ofrep_schemas
from manchot.server.bodies import MAX_BODY
from manchot.version import __version__

_NAME = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
_AFTER = {"name": "after", "in": "query", "schema": {"type": "integer", "minimum": 0, "default": 0}}
_PAGE, _FRAME = (
    [
        _AFTER,
        {
            "name": "limit",
            "in": "query",
            "schema": {"type": "integer", "minimum": 1, "maximum": most},
        },
    ]
    for most in (LOG_PAGE, LOG_FRAME)
)
_WITHIN = {"name": "within", "in": "query", "schema": {"type": "number", "minimum": 0}}
_TIME = "Seconds since 1970, or ISO 8601; in UTC unless it names a zone."
_FILTERS = [
    {"name": name, "in": "query", "description": meaning, "schema": {"type": "string"}}
    for name, meaning in {
        "unit": "Only this unit's decisions.",
        "since": f"From this time on. {_TIME}",
        "until": f"Before this time. {_TIME}",
    }.items()
]
_QUERIES = {
    "log": _PAGE + _FILTERS,
    "log_arrow": _FRAME + _FILTERS,
    "log_csv": _FILTERS,
    "summaries": [_WITHIN],
}
_DOWNLOADS = {"log_arrow": ARROW, "log_csv": "text/csv", "backup": "application/vnd.sqlite3"}
_ERRORS = (
    "400 bad input, 401 no valid key, 403 a key without the role, 404 not found, 409 a conflict,"
    f" 413 a body of over {MAX_BODY:,} bytes, 503 the store cannot be used."
)


def _arms_or_start(schema: dict[str, Any]) -> None:
    schema["required"].remove("arms")
    schema["anyOf"] = [{"required": ["arms"]}, {"required": ["start"]}]


class NewExperiment(Creation):
    """A new experiment's name, arms and settings."""

    model_config = ConfigDict(json_schema_extra=_arms_or_start)

    # `create` checks it.
    name: Annotated[str, Field(json_schema_extra={"pattern": f"^{EXPERIMENT_NAME.pattern}$"})]


def _model(name: str, extra: Any = None, base: Any = None, /, **fields: Any) -> Any:
    config = ConfigDict(extra=extra, arbitrary_types_allowed=True)
    return create_model(name, __config__=None if base else config, __base__=base, **fields)


def _list(item: Any) -> Any:
    return list[item]


def _request(kind: Any) -> tuple[Any, Any]:
    """The model of one request, and the type of a batch of them."""
    fields = {
        field.name: (field.type, ... if field.default is dataclasses.MISSING else field.default)
        for field in dataclasses.fields(kind)
    }
    model = _model(kind.__name__, "forbid", **fields)
    if kind.one_of:
        given = {"not": {"type": "null"}}
        cases = [{"required": [name], "properties": {name: given}} for name in kind.one_of]
        model.model_config["json_schema_extra"] = {"oneOf": cases}
    return model, Annotated[_list(model), Field(max_length=MAX_BATCH)]


def _results(status: Any, arm: Any) -> tuple[Any, Any]:
    """The models of the results, and of the overview that joins them to the status."""

    def figures(*names: str) -> dict[str, Any]:
        return dict.fromkeys(names, float | None)

    of_arm = figures("probability_best", "lift", "lift_low", "lift_high", "rate", "low", "high")
    of_arm |= {"arm": str, "counted": int, "comparable": bool}
    alert = _model("Alert", "allow", kind=str, message=str)
    shared = figures("verdict_from", "gain_low", "gain_high")
    shared |= {"winner": str | None, "sentence": str, "control": str | None, "counted": int}
    shared |= {"clicks": bool, "shipped": str | None, "alerts": _list(alert)}
    shared["against_holdout"] = _model("Lift", **figures("lift", "lift_low", "lift_high")) | None
    shared["rate_per"] = Literal["decision", "visitor"]
    shared |= {"earning": bool}
    times = {"seconds": float, "seconds_low": float, **figures("seconds_high")}
    shared |= {"forecast": _model("Forecast", decisions=int, **times) | None}
    arms = _list(_model("ArmResults", **of_arm))
    joined = _list(_model("ArmOverview", None, arm, **of_arm, **figures("best")))
    return (
        _model("Results", **shared, **figures("gain"), arms=arms),
        _model("Overview", None, status, **shared, gain=dict[str, Any] | None, arms=joined),
    )


def _operations() -> list[tuple[str, str, str, Any, Any]]:
    """Each call's method and path, name, summary, body and answer."""
    (decide, requests), (reward, reported) = _request(DecisionRequest), _request(RewardRequest)
    count = Annotated[int, Field(ge=0, le=MAX_BATCH)]
    batch = _model("DecisionRequests", "forbid", requests=requests | count)
    rewards = _model("RewardRequests", "forbid", rewards=reported)
    fields = {name: get_type_hints(Decision)[name] for name in Decision._fields}
    decision = _model("Decision", **fields, position=(int, 1), payload=(Any, None))
    decisions = _model("Decisions", decisions=_list(decision))
    receipt = _model("Receipt", status=Literal["recorded", "duplicate", "late"])
    receipts = _model("Receipts", statuses=list[RewardStatus])
    totals = dict.fromkeys(["decisions", "settled", "pending"], int)
    arm = _model(
        "Arm", "allow", name=str, status=str, probability=float, rate=float | None, **totals
    )
    status = _model(
        "Status", "allow", name=str, policy=str, running=bool, arms=_list(arm), **totals
    )
    results, overview = _results(status, arm)
    names = _model("Experiments", experiments=list[str])
    summary = _model("Summary", "allow", name=str, state=str)
    summaries = _model("Summaries", summaries=_list(summary))
    events = _model("Events", events=list[dict[str, Any]])
    log = _model("Log", log=list[dict[str, Any]])
    unit = {"anyOf": [TEXT_SCHEMA, {"type": "integer"}]}
    units = WithJsonSchema(
        {"anyOf": [unit, {"type": "array", "items": unit, "maxItems": MAX_FORGOTTEN}]}
    )
    forget = _model("ForgetRequest", "forbid", unit=Annotated[Any, units], rewrite=(bool, True))
    forgotten = _model("Forgotten", decisions=int)
    every, one = "/v1/experiments", "/v1/experiments/{name}"
    return [
        (f"post {one}/decisions", "decide", "Choose an arm", decide, decision),
        (f"post {one}/decisions/batch", "decide_many", "Choose many, or none", batch, decisions),
        (f"post {one}/rankings", "rank", "Fill a page", _request(RankingRequest)[0], decisions),
        (f"post {one}/rewards", "reward", "Report a decision's reward", reward, receipt),
        (f"post {one}/rewards/batch", "reward_many", "Report many rewards", rewards, receipts),
        *ofrep_schemas.OPERATIONS,
        (f"get {every}", "experiments", "List the experiments", None, names),
        ("get /v1/summaries", "summaries", "States, verdicts and alerts", None, summaries),
        (f"post {every}", "create", "Create an experiment", NewExperiment, status),
        (f"get {one}", "status", "Settings, totals and arms", None, status),
        (f"patch {one}", "change", "Change arms or settings", Change, status),
        (f"post {one}/ship", "ship", "End it with one arm for all", Shipment, status),
        (f"get {one}/events", "events", "Changes, and snapshots of traffic", None, events),
        (f"get {one}/results", "results", "The winner, lifts and gain", None, results),
        (f"get {one}/overview", "overview", "The status with the results", None, overview),
        (f"get {one}/log", "log", "A page of decisions", None, log),
        (f"get {one}/log.arrow", "log_arrow", "A page of decisions, by columns", None, None),
        (f"get {one}/log.csv", "log_csv", "The log as a CSV file", None, None),
        (f"post {one}/forget", "forget", "Erase units' ids and contexts", forget, forgotten),
        (f"delete {one}", "delete", "Delete it for good", None, _model("Deleted", deleted=str)),
        ("get /v1/backup", "backup", "The whole store as a SQLite file", None, None),
        (
            "get /health",
            "health",
            "Whether the store takes writes",
            None,
            _model("Health", status=str),
        ),
        ("get /metrics", "metrics", "Metrics for Prometheus", None, None),
    ]


def _content(model: type[BaseModel] | None, name: str = "") -> dict[str, Any]:
    if model is None:
        return {"content": {_DOWNLOADS.get(name, "text/plain"): {"schema": {"type": "string"}}}}
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    return {"content": {"application/json": {"schema": schema}}}


@functools.cache
def document() -> dict[str, Any]:
    operations = _operations()
    error = _model("Error", "allow", error=str, field=(str | None, None), item=(int | None, None))
    paths: dict[str, dict[str, Any]] = {}
    for route, name, summary, body, answer in operations:
        method, path = route.split()
        paths.setdefault(path, {})[method] = {
            "operationId": name,
            "summary": summary,
            "security": [] if name == "health" else [{"key": []}, {"header": []}],
            "parameters": [_NAME] * ("{name}" in path) + _QUERIES.get(name, []),
            **({"requestBody": {"required": name != "decide", **_content(body)}} if body else {}),
            "responses": {
                "201" if name == "create" else "200": {
                    "description": "Done.",
                    **_content(answer, name),
                },
                "default": {"description": _ERRORS, **_content(error)},
                **ofrep_schemas.other_answers(path, _content),
            },
        }
    models = {
        error,
        ofrep_schemas.FlagFailure,
        *(model for operation in operations for model in operation[3:] if model),
    }
    _, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "manchot", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {
                "key": {"type": "http", "scheme": "bearer"},
                "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
            },
        },
    }
