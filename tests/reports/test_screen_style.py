from xml.etree import ElementTree

import manchot
from manchot.problems import Bernoulli
from manchot.reports.figures import figure

SVG = "{http://www.w3.org/2000/svg}"


def test_forty_saved_lines_differ_and_each_carries_its_number(tmp_path):
    names = [
        f"a long name, of which only the word v{k} in the middle is its own" for k in range(40)
    ]
    policies = dict.fromkeys(names, "uniform")
    result = manchot.simulate(Bernoulli([0.7, 0.3]), policies, horizon=20, runs=2)
    result.save(tmp_path / "chart.svg")
    groups = list(ElementTree.parse(tmp_path / "chart.svg").iter(SVG + "g"))

    def marks(kind):
        return [mark for group in groups if kind in group.get("class", "") for mark in group]

    def looks(kind):
        return [(mark.get("stroke"), mark.get("stroke-dasharray")) for mark in marks(kind)]

    assert len(set(looks("mark-line"))) == 40
    assert looks("role-legend-symbol") != []
    assert set(looks("role-legend-symbol")) == set(looks("mark-line"))
    assert sorted(int(mark.text) for mark in marks("mark-text role-mark")) == list(range(1, 41))
    labels = {int(mark.text.split()[0]): mark.text for mark in marks("role-legend-label")}
    assert all(f"v{k}" in labels[k + 1] for k in range(40))


def test_a_lines_number_is_its_place_in_the_ranking():
    policies = [f"epsilon-greedy:epsilon=0.{k}" for k in (5, 9, 1, 7, 2, 8, 3, 6)]
    result = manchot.simulate(Bernoulli([1, 0]), policies, horizon=500, runs=20)
    legend = figure(result.plot(), "regret").legend
    assert [(entry.number, entry.name) for entry in legend] == list(enumerate(sorted(policies), 1))


def test_printing_a_result_shows_what_the_command_does(cli):
    result = manchot.simulate(Bernoulli([0.7, 0.3]), "ucb1", horizon=20, runs=2)
    shown = cli("simulate --bernoulli 0.7,0.3 -p ucb1 --horizon 20 --runs 2").stdout
    assert "Regret" in str(result) == shown.rstrip()
