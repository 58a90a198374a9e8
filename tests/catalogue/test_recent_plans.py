import numpy as np

from manchot.catalogue.items import Candidates, Items
from manchot.catalogue.model import SharedModel
from manchot.catalogue.records import context_record, item_record


def test_a_page_from_a_kept_plan_is_the_one_that_a_new_plan_gives():
    """The second model is given a new object each time, so it keeps nothing."""
    random, items, models = np.random.default_rng(0), Items(), (SharedModel(), SharedModel())
    for name in range(30):
        items.add(name, item_record(name, {"topic": f"t{name % 4}"}))
    size, period, snapshot = 3, [], models[0].snapshot()
    for turn in range(4_000):
        context = context_record({"segment": f"s{random.integers(3 if turn % 2 else 60)}"})
        offers = items.all, Candidates(*items.all)
        one, other = (m.rank(size, context, o, turn) for m, o in zip(models, offers, strict=True))
        assert one == other
        assert (models[0].chances() == models[1].chances()).all()
        period = [*period[-20:], one.page]
        change = random.integers(6) if turn % 100 == 99 else None
        if change == 0:
            items.add(100 + turn, item_record(100 + turn, {"topic": "t1"}))
        elif change == 1:
            items.remove(one.names[0])
        elif change == 2:
            size = 5 - size
        for model in models:
            if change == 3:
                model.learn(period, 0, 1.0)
            elif change == 4:
                model.explore("learn" if turn % 200 > 100 else "earn", 0.3)
            elif change == 5:
                model.restore(snapshot)
