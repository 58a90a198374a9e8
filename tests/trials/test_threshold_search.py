import pytest

from manchot import Design
from manchot.execution.threads import Threads
from manchot.trials.running import TrialOptions, play
from manchot.trials.sections import Scenario
from manchot.trials.threshold_search import ThresholdSearch
from manchot.trials.variants import at_size, at_threshold


@pytest.mark.parametrize(
    "keys",
    [
        {"stopping": {"superiority": 0.9, "inferiority": 0.1}},
        {"stopping": {"superiority": 0.9, "inferiority": 0.03}, "control": "a"},
        {
            "stopping": {"superiority": 0.9, "futility": {"margin": 0.05, "probability": 0.8}},
            "control": "a",
        },
    ],
)
def test_playing_only_some_runs_again_gives_what_playing_all_does(keys):
    design = Design(
        list("abc"), "binary", "higher", [30, 60, 90], allocation={"rule": "thompson"}, **keys
    )
    options, nulls = TrialOptions(300, 5), [Scenario([0.3] * 3), Scenario([0.5] * 3, 0.2)]
    search = ThresholdSearch(options, Threads(1))
    steps = [at_threshold(design, each) for each in (0.9, 0.99, 0.8, 0.95, 0.999999, 0.9999999)]
    for step in [*steps, at_size(steps[1], 150)]:
        claims = [each.claims() for each in play([(step, s) for s in nulls], options, Threads(1))]
        expected = [(each["false_positives"], each["false_positives_se"]) for each in claims]
        assert search.false_positives(step, nulls) == expected
