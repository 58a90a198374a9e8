import httpx
import pytest

import manchot
from manchot.server.openapi import document


def test_the_csv_is_the_export(http, path, name, address, tmp_path):
    with manchot.connect(address) as store:
        experiment = store.experiment(name)
        for _ in range(11):
            experiment.decide_many([{"unit": "=1+1"}, {}] * 500)
        for filters in {}, {"unit": "=1+1"}, {"until": "2001-01-01"}:
            manchot.export(experiment, tmp_path / "log.csv", **filters)
            answer = http.get(f"{path}/log.csv", params=filters)
            assert answer.content == (tmp_path / "log.csv").read_bytes()
    assert answer.headers["content-disposition"] == f'attachment; filename="{name}.csv"'
    assert answer.headers["content-type"].startswith("text/csv")
    assert ",'=1+1," in http.get(f"{path}/log.csv").text
    assert http.get(f"{path}/log.csv?since=soon").json()["field"] == "since"
    assert http.get("/v1/experiments/none/log.csv").status_code == 404
    with http.stream("GET", f"{path}/log.csv") as abandoned:
        next(abandoned.iter_bytes())
    assert http.head(f"{path}/log.csv").status_code == 200


def test_a_fault_midway_is_not_taken_for_the_end(http, path, name, address):
    with manchot.connect(address) as store:
        for _ in range(51):
            last = store.experiment(name).decide_many(1_000)[-1]
        with store.database.write() as connection:
            connection.exec_driver_sql("UPDATE manchot_decisions SET arm=9 WHERE id=?", (last.id,))
        with pytest.raises(httpx.TransportError):
            http.get(f"{path}/log.csv")
        store.delete(name)


def test_every_call_refuses_an_unknown_parameter(http, name):
    for route, operations in document()["paths"].items():
        for method in operations:
            answer = http.request(method, route.replace("{name}", name) + "?units=7")
            assert (answer.status_code, "units" in answer.text) == (400, True), route
    assert name in http.get("/v1/experiments").json()["experiments"]


def test_every_documented_parameter_is_accepted(http, name):
    for route, operations in document()["paths"].items():
        for each in operations.get("get", {}).get("parameters", ()):
            if each["in"] == "query":
                answer = http.get(route.replace("{name}", name), params={each["name"]: 1})
                assert answer.status_code == 200, answer.text


@pytest.mark.parametrize("query", ["unit=a&unit=b", "unit=", "unit"])
def test_a_repeated_or_empty_parameter_is_refused(http, path, query):
    answer = http.get(f"{path}/log?{query}")
    assert (answer.status_code, answer.json()["field"]) == (400, "unit")


def test_every_worker_serves_a_new_experiment_of_a_deleted_ones_name(http, path, name):
    old = [http.post(f"{path}/decisions").json()["id"] for _ in range(12)]
    assert http.delete(path).json() == {"deleted": name}
    assert {http.post(f"{path}/decisions").status_code for _ in old[:2]} == {404}
    http.post("/v1/experiments", json={"name": name, "arms": ["new"], "policy": "thompson"})
    assert {http.post(f"{path}/decisions").json()["arm"] for _ in old} == {"new"}
    assert http.post(f"{path}/rewards", json={"decision_id": old[0]}).status_code == 404
    assert http.get(path).json()["decisions"] == len(old)
