from pathlib import Path

import manchot


def test_flags_a_study_file_and_python_agree(cli):
    Path("study.toml").write_text(
        'policies = ["racing"]\ndelta = 0.1\n[problem]\nkind = "bernoulli"\nmeans = [0.7, 0.4]\n'
    )
    expected = manchot.identify("study.toml", runs=20).to_dict()
    assert expected["spec"]["delta"] == 0.1
    assert cli.json("identify study.toml --runs 20") == expected
    assert cli.json("identify --bernoulli 0.7,0.4 -p racing --delta 10% --runs 20") == expected


def test_runs_that_are_cut_short_show_in_the_table_and_the_report(cli):
    done = cli("identify --bernoulli 0.5,0.49 --horizon 50 --runs 9 --report r.html --csv r.csv")
    words = " ".join(done.stdout.split())
    assert "≥ 50.0" in words
    assert "--horizon sets the limit" in words
    page = Path("r.html").read_text(encoding="utf-8")
    assert "had not stopped after 50 pulls" in page
    assert page.count("<figure") == 2
    assert Path("r.csv").read_text().startswith("policy,pulls,pulls_se,wrong_arm,wrong_arm_se")


def test_a_confidence_given_as_delta_is_refused(cli):
    assert "--delta is the chance" in cli.refusal("identify --bernoulli 0.5,0.4 --delta 95%")


def test_a_problem_can_come_from_a_users_file(cli):
    Path("mine.py").write_text("import manchot\nTWO = manchot.problems.Bernoulli([0.7, 0.4])\n")
    own = cli.json("identify --problem mine.py:TWO -p racing --runs 5")
    assert own["results"] == cli.json("identify --bernoulli 0.7,0.4 -p racing --runs 5")["results"]
    assert "should be file.py:Name" in cli.refusal("identify --problem TWO")
