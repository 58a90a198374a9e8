import itertools
import os
import typing

import pytest
from support import ROOT

import manchot
from manchot import problems
from manchot._jit.cache import offering, only_loading
from manchot._jit.targets import portable_environment
from manchot.cli import compile as command
from manchot.engine.binding import prepare
from manchot.engine.registry import registered
from manchot.policies.base.policy import Family, Setting
from manchot.precompilation import api
from manchot.precompilation.compilers import Compilers
from manchot.precompilation.jobs import JOBS
from manchot.precompilation.problems import small_problems
from manchot.precompilation.variants import variants, where_it_fits
from manchot.validation import RewardKind

EXAMPLES = ROOT / "examples"
# Unlike the calls that compile ahead, these go through files and the command line.
COMMANDS = {
    "simulate": [
        "simulate --bernoulli 0.1,0.2,0.3,0.4,0.5 -p ucb1 --horizon 300 --runs 200",
        "simulate --gaussian 1,2,3,4 -p ucb1:c=1 --horizon 20000 --runs 2",
        "simulate --bernoulli 0.1,0.2,0.3,0.4 -p ucb1 --horizon 90 --runs 9 --plays 3 --batch 7",
    ],
    "identify": ["identify --gaussian 0,2,4,6 -p racing -p ucb1 --runs 5 --horizon 300"],
    "radio": ["radio --channels 0.3,0.6,0.9,0.5 --users 3 --horizon 99 -p mctopm:index=ucb1"],
    "trial": [
        f"trial simulate {EXAMPLES / 'trials' / name}.toml --runs 3"
        for name in ("platform", "survival", "with-control")
    ],
    "allocate": [
        f"allocate {EXAMPLES / 'headlines.csv'} --arm headline --trials visitors --successes clicks"
    ],
    "evaluate": [f"evaluate {EXAMPLES / 'clicks.csv'} --target arm:bold --target ucb1"],
    "gittins": ["gittins --discount 0.8 --size 4", "gittins --normal --horizon 5"],
    "live": [
        "experiment create x a b c --policy ucb1 --store s.db",
        "experiment create y a b --reward-range 0,5 --policy ucb1:c=1 --store s.db",
    ],
}


def run_all(lines):
    def work():
        from manchot.cli import app

        for line in lines:
            assert not app(line.split(), standalone_mode=False), line

    return work


@pytest.mark.parametrize("job", COMMANDS)
def test_a_jobs_commands_need_no_other_kernel(job, tmp_path, monkeypatch):
    """Each side has a new process, so it holds however full the cache is."""
    monkeypatch.chdir(tmp_path)
    steps = api._steps([job], ["ucb1"])
    ahead = Compilers().run(lambda: [step() for step in steps]).used
    needed = Compilers().run(run_all(COMMANDS[job])).used
    assert needed
    assert needed - ahead == set()


def test_each_kind_of_problem_is_played():
    exported = (getattr(problems, name) for name in problems.__all__)
    kinds = {kind for kind in exported if "kind" in vars(kind)}
    needing_own_code = {problems.Gymnasium, problems.FormulaProblem}
    assert kinds - needing_own_code == set(map(type, small_problems(3)))


def layouts(policies, settings):
    """What a kernel is compiled for: a family, the switches, and the types of the other options."""
    found = set()
    for policy, setting in itertools.product(policies, settings):
        with where_it_fits():
            values = vars(prepare(policy, setting)).values()
            found.add((setting.family, *(v if type(v) is bool else type(v) for v in values)))
    return found


@pytest.mark.parametrize("kind", registered().values(), ids=registered())
def test_the_variants_of_a_policy_have_the_kernels_of_larger_studies(kind):
    families = [Family[name.upper()] for name in typing.get_args(RewardKind)]
    small = [Setting(family, arms, 20) for family in families for arms in (2, 3)]
    large = [Setting(*each) for each in itertools.product(families, (2, 50), (100, 10**6))]
    assert all(layouts([policy], small) for policy in variants(kind))
    assert layouts([kind()], large) <= layouts(variants(kind), small)


def test_the_help_names_every_job():
    assert set(command._JOBS.replace(",", "").split()) - {"or"} == set(JOBS)


def test_an_empty_cache_is_filled_for_other_processors(cli, tmp_path, monkeypatch):
    if portable_environment() is None:
        pytest.skip("this processor has no AVX2")
    monkeypatch.setenv("MANCHOT_CACHE_DIR", str(tmp_path / "cache"))
    done = cli.json("compile --job gittins --portable")
    files = list((tmp_path / "cache").glob("*/*.kernel"))
    assert done["compiled"] == len(files) > 0
    assert done["bytes"] == sum(file.stat().st_size for file in files)
    record = Compilers().run(run_all(COMMANDS["gittins"]))
    assert record.used
    assert not record.compiled


def test_a_cache_that_cannot_be_written_is_an_error(cli, tmp_path, monkeypatch):
    (tmp_path / "a-file").touch()
    monkeypatch.setenv("MANCHOT_CACHE_DIR", str(tmp_path / "a-file"))
    done = cli("compile")
    assert (done.exit_code, done.stdout) == (1, "")
    assert f"cannot write the cache in {tmp_path / 'a-file'}: Not a directory" in done.stderr
    monkeypatch.setattr(api, "keep_current_folder", lambda: None)  # as if the disk filled later
    monkeypatch.setattr(api, "_steps", lambda *_: [lambda: manchot.optimal.bayes_optimal(2)])
    with pytest.raises(manchot.UnavailableError, match="cannot write the cache"):
        manchot.precompile()


def test_code_is_handed_over_where_the_cache_cannot_hold_it(tmp_path):
    (tmp_path / "a-file").touch()
    compilers = Compilers({"MANCHOT_CACHE_DIR": str(tmp_path / "a-file")})
    kernels = compilers.run(lambda: manchot.optimal.bayes_optimal(2)).compiled

    def load():
        with only_loading(), offering(kernels):
            assert manchot.optimal.bayes_optimal(2).expected_successes == pytest.approx(13 / 12)

    assert compilers.run(load).used


def test_a_compiler_that_dies_is_an_error():
    with pytest.raises(manchot.UnavailableError, match="ended with status 9"):
        Compilers().run(lambda: os._exit(9))


def test_bad_input_is_refused(cli):
    assert "unknown job 'trials'" in cli.refusal("compile --job trials")
    assert "unknown policy 'ucb'" in cli.refusal("compile -p ucb")
    assert "--processes should be" in cli.refusal("compile --processes 0")
