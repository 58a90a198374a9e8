"""A unit's decisions are found whether or not they have entered the index, and without a scan."""

import collections
import contextlib
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import manchot
from manchot.live.sql import schema, unit_index
from manchot.live.sql.connection.database import Database
from manchot.live.sql.data import copying


def near_the_end_of_a_part(store, **settings):
    experiment = store.create("shop", ["a", "b"], "thompson", reward_window=1e6, **settings)
    with experiment._transaction() as (transaction, _):
        progress = transaction.state.progress
        progress.decisions = progress.settled = progress.pruned = 2**schema.PART_BITS - 150
    return experiment


def logged(experiment, unit):
    ids = [row["id"] for row in experiment.log_page(unit=unit)]
    assert experiment.log(unit=unit)["id"].to_list() == ids
    return ids


def test_every_search_agrees_with_a_list_of_each_units_decisions(address, monkeypatch):
    monkeypatch.setattr(unit_index, "MAX_UNINDEXED", 25)
    luck, ids, orders = np.random.default_rng(3), collections.defaultdict(list), []
    with manchot.connect(address) as store, manchot.connect(address) as other:
        both = near_the_end_of_a_part(store, combine="sum"), other.experiment("shop")
        for turn in range(60):
            writer, reader = both[turn % 2], both[luck.integers(2)]
            units = [f"u{number}" for number in luck.integers(30, size=luck.integers(1, 12))]
            made = writer.decide_many([{}, *({"unit": unit} for unit in units)])
            for unit, decision in zip(units, made[1:], strict=True):
                ids[unit].append(decision.id)
            unit = str(luck.choice(list(ids)))
            assert logged(reader, unit) == ids[unit]
            if turn % 7 == 3:
                assert reader.reward_unit(unit, 0.01, key=turn) == "recorded"
                assert reader.log_page(unit=unit)[-1]["reward"] >= 0.01
                orders.append((unit, turn))
            if turn % 13 == 5:
                assert reader.forget(unit, rewrite=False) == len(ids.pop(unit))
                orders = [order for order in orders if order[0] != unit]
        assert {unit: logged(writer, unit) for unit in ids} == ids
        assert {writer.reward_unit(unit, 0.01, key=key) for unit, key in orders} == {"duplicate"}


def test_units_are_found_after_a_move_to_postgres_and_back(tmp_path, postgres):
    address, ids = postgres.new_database(), []
    with manchot.connect(tmp_path / "a.db") as store:
        ids.append(store.create("shop", ["a"], "thompson").decide("u").id)
        with contextlib.closing(Database(address)) as target:
            copying.copy(store.database, target)
    with manchot.connect(address) as store:
        ids.append(store.experiment("shop").decide("u").id)
        assert store.experiment("shop").reward_unit("u") == "recorded"
        store.backup(tmp_path / "b.db")
    with manchot.connect(tmp_path / "b.db") as store:
        shop = store.experiment("shop")
        assert logged(shop, "u") == ids
        assert shop.reward_unit("u") == "duplicate"
        assert logged(shop, "u") == ids


@pytest.mark.parametrize(
    "search",
    [
        lambda shop: shop.reward_unit("u17"),
        lambda shop: shop.reward_unit("u17", key="order"),
        lambda shop: shop.reward_many([{"unit": f"u{n}", "key": "order"} for n in range(3)]),
        lambda shop: shop.log_page(unit="u17"),
        lambda shop: shop.log(unit="u17"),
        lambda shop: shop.forget(["u17", "u4000", "u5"], rewrite=False),
    ],
)
def test_no_search_reads_the_whole_log(tmp_path, monkeypatch, search):
    monkeypatch.setattr(unit_index, "MAX_UNINDEXED", 1)
    with manchot.connect(tmp_path / "a.db") as store:
        shop, steps = near_the_end_of_a_part(store), []
        for start in range(0, 5_000, 1_000):
            shop.decide_many([{"unit": f"u{start + number}"} for number in range(1_000)])
        shop.decide()
        with store.database.read() as connection:  # the only one in its pool
            connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
        search(shop)
    assert 0 < len(steps) < 5_000


def test_an_upgraded_store_has_the_index_of_a_new_one(tmp_path):
    def definition(path):
        manchot.connect(path).close()
        with contextlib.closing(sqlite3.connect(path)) as file:
            query = "SELECT sql FROM sqlite_master WHERE name LIKE 'manchot_decisions_by%'"
            ((text,),) = file.execute(query)
        return text.replace("(number >> 18)", "number >> 18")

    with contextlib.closing(sqlite3.connect(tmp_path / "old.db")) as file:
        file.executescript(Path(__file__).with_name("store-d49e276.sql").read_text())
    assert definition(tmp_path / "old.db") == definition(tmp_path / "new.db")
