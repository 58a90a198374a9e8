import pytest

from manchot import Bandit


@pytest.mark.parametrize("policy", ["thompson", "auto"])
def test_a_bandit_that_compiles_as_it_goes_chooses_as_one_that_compiled_at_once(policy):
    def history(bandit):
        chosen = []
        for turn in range(40):
            chosen.append(bandit.choose())
            bandit.update(chosen[-1], float(turn % 3 == 0))
        completed_early = getattr(bandit._learner, "_is_complete", False)
        bandit.add_arm("d")
        bandit.pause_arm("a")
        chosen += [bandit.choose() for _ in range(40)]
        return chosen, bandit.probabilities(), completed_early

    lazy = Bandit(["a", "b", "c"], policy, seed=1)
    eager = Bandit.from_json(lazy.to_json(), seed=1)
    assert type(lazy._learner) is not type(eager._learner)
    assert history(lazy) == history(eager)
