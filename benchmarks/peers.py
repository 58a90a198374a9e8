"""Other simulators, each playing one run on Bernoulli arms."""

import contextlib
import functools
import io
import random
import warnings

import numpy as np


def river(policy, means, horizon):
    from river import bandit, proba

    player = {
        "epsilon-greedy": lambda: bandit.EpsilonGreedy(0.1, seed=0),
        "ucb1": lambda: bandit.UCB(delta=1, seed=0),
        "thompson": lambda: bandit.ThompsonSampling(proba.Beta(), seed=0),
        "bayes-ucb": lambda: bandit.BayesUCB(seed=0),
    }[policy]()
    arms, draw = list(range(len(means))), random.Random(0).random
    for _ in range(horizon):
        arm = player.pull(arms)
        player.update(arm, draw() < means[arm])


def pymab(policy, means, horizon):
    import pymab
    from pymab import policies

    player = {
        "epsilon-greedy": policies.EpsilonGreedyPolicy,
        "ucb1": policies.UCBPolicy,
        "thompson": policies.BernoulliThompsonSamplingPolicy,
        "kl-ucb": functools.partial(policies.KLUCBPolicy, c=1e-9),
    }[policy](n_arms=len(means))
    pymab.Experiment(
        environment=pymab.BanditEnvironment(np.array(means), pymab.BernoulliReward()),
        policies={policy: player},
        config=pymab.ExperimentConfig(horizon=horizon, n_replicates=1, seed=0),
    ).run()


@functools.cache
def smpybandits_policies():
    from scipy import special

    special.btdtri = special.betaincinv  # its name before SciPy 1.14
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        from SMPyBandits import Policies
    return Policies


def smpybandits(policy, means, horizon):
    names = {
        "epsilon-greedy": "EpsilonGreedy",
        "ucb1": "UCB",
        "thompson": "Thompson",
        "kl-ucb": "klUCB",
        "bayes-ucb": "BayesUCB",
    }
    player = getattr(smpybandits_policies(), names[policy])(len(means))
    draw = random.Random(0).random
    player.startGame()
    with np.errstate(all="ignore"):
        for _ in range(horizon):
            arm = player.choice()
            player.getReward(arm, float(draw() < means[arm]))


SIMULATORS = {
    "river": (river, {"epsilon-greedy", "ucb1", "thompson", "bayes-ucb"}),
    "pymab": (pymab, {"epsilon-greedy", "ucb1", "thompson", "kl-ucb"}),
    "SMPyBandits": (smpybandits, {"epsilon-greedy", "ucb1", "thompson", "kl-ucb", "bayes-ucb"}),
}
