import random

import pytest

from manchot.reports.labels import short_labels, text_width

START, END = "Ten things that nobody told you about", "before you buy your first house in town"


@pytest.mark.parametrize("width", [18, 30, 44])
@pytest.mark.parametrize(
    "pattern",
    [
        f"{START} {END} {{}}",
        f"{START} {{}} {END}",
        f"{{}} {START} {END}",
        "https://example.org/offers/spring/{}/landing?utm_source=newsletter",
        "a_policy_with_a_long_name_and_{}_in_the_middle_of_it_somewhere",
    ],
)
def test_a_label_keeps_the_word_that_differs(pattern, width):
    words = ["loans", "taxes", "0.25", "0.251", "v10"]
    labels = short_labels([pattern.format(word) for word in words], width).values()
    assert all(word in label for word, label in zip(words, labels, strict=True))
    assert len(set(labels)) == len(words)
    assert max(map(len, labels)) <= width


def test_any_names_get_different_labels_and_short_ones_stay():
    draw = random.Random(0)
    pieces = ["a", "a ", "word ", "1", "0.5", "_", "…", "新しい見出し", "x" * 30]
    for _ in range(200):
        names = {"".join(draw.choices(pieces, k=draw.randrange(20))) for _ in range(40)}
        labels = short_labels(sorted(names), 18)
        assert len(set(labels.values())) == len(names)
        assert all(labels[name] == name for name in names if text_width(name) <= 18)
        assert max(map(text_width, labels.values())) <= 32
