"""The policies that a store's experiments play, read without loading any."""

import contextlib

import pydantic_core
import sqlalchemy as sql

from manchot.live.settings import ExperimentSettings
from manchot.live.sql.connection.database import Database
from manchot.live.sql.schema import experiments


def settings_in_use(database: Database) -> list[ExperimentSettings]:
    """Those of one experiment for each policy and kind of reward. A damaged one is left out."""
    found: dict[tuple[str, str], ExperimentSettings] = {}
    with database.read() as connection:
        for state in connection.scalars(sql.select(experiments.c.state)):
            with contextlib.suppress(ValueError, KeyError, TypeError):
                settings = pydantic_core.from_json(state)["settings"]
                if (key := (settings["policy"], settings["rewards"])) not in found:
                    found[key] = ExperimentSettings(**settings)
    return list(found.values())
