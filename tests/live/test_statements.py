import pytest

import manchot

READ = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"


def fetched(log, ids):
    log.fetch([], ids)
    return [log.with_id(each) for each in ids]


@pytest.mark.parametrize(
    "search",
    [
        fetched,
        lambda log, _: log.fetch([f"key:k{n}" for n in range(6)], []) or [log.with_alias("key:k3")],
        lambda log, _: log.draws_of("u3", 1),
        lambda log, _: log.receipts({("u3", "order")}),
        lambda log, _: log.receipts({(4, "order")}),
    ],
)
def test_a_plan_made_for_a_short_log_does_not_scan_a_long_one(postgres, search):
    with manchot.connect(postgres.new_database()) as store:
        experiment = store.create("shop", ["a", "b"], "thompson", combine="sum")

        def visit(numbers):
            made = experiment.decide_many([{"unit": f"u{n}", "key": f"k{n}"} for n in numbers])
            experiment.reward_many({"decision_id": each.id, "key": "order"} for each in made)
            return [each.id for each in made]

        def rows_read():
            with experiment._transaction() as (transaction, connection):
                before = connection.exec_driver_sql(READ).scalar()
                found = search(transaction.log, ids)
                assert found
                assert all(found)
                return connection.exec_driver_sql(READ).scalar() - before

        ids = visit(range(6))
        for _ in range(15):  # enough for the driver to prepare it, and the server to keep a plan
            rows_read()
        visit(range(6, 500))
        assert 0 < rows_read() <= 12
