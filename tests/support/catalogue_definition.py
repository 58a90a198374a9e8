"""The shared model in plain Python, for categories, numbers and clicks."""

import math
from collections import defaultdict

import numpy as np

ITEM, FEATURE, ITEM_CROSS, CROSS, LEVEL, POSITION = 0.1, 0.35, 0.008, 1.0, 0.1, 0.25
USUAL_WEIGHTS, NOISE, LEAST, MOST, CENTRING = 1.0, 0.75, 0.05, 10, 0.8


class SlowModel:
    def __init__(self, features):
        self.features, self.met = features, set()
        self.numbers = defaultdict(list)
        self.z, self.h, self.trend, self.excess, self.weight = (
            defaultdict(float) for _ in range(5)
        )
        self.changes = 0

    def values(self, side, fields):
        """(field, key, x), with the constant first."""
        found = [(None, None, 1.0)]
        for name, value in sorted(fields.items()):
            if isinstance(value, str):
                found.append((name, (name, value), 1.0))
            else:
                seen = self.numbers[side, name]
                x = (value - np.mean(seen)) / np.std(seen) if len(set(seen)) > 1 else 0.0
                found.append((name, name, min(max(x, -3), 3)))
        return found

    def variance(self, group, usual):
        learnt = (self.excess[group] + USUAL_WEIGHTS * usual) / (self.weight[group] + USUAL_WEIGHTS)
        return min(max(learnt, LEAST * usual), MOST * usual)

    def mean(self, key, parent, variance):
        return (parent / variance + self.z[key]) / (1 / variance + self.h[key])

    def terms(self, item, context):
        """The score, and each weight's (key, x, prior mean, group, usual variance, variance)."""
        features, total, terms = self.features[item], 0.0, []
        for field, value, x in self.values("context", context):
            usual = ITEM_CROSS / len(context) if field else ITEM
            own, variance = ("own", item, value), self.variance(("own", field), usual)
            left, parent = 1 / (1 + variance * self.h[own]), 0.0
            for name, key, size in self.values("item", features):
                shared = (
                    (CROSS / len(context) if field else FEATURE) / len(features) if name else LEVEL
                )
                spread = self.variance((name, field), shared)
                parent += size * self.mean((key, value), 0, spread)
                terms.append(((key, value), left * x * size, 0, (name, field), shared, spread))
            total += x * self.mean(own, parent, variance)
            terms.append((own, x, parent, ("own", field), usual, variance))
        return total, terms

    def learn(self, pages, paid):
        """`pages` are (context, items), and showing number `paid` was clicked."""
        for context, items in pages:
            self.note("context", context)
            for item in items:
                if item not in self.met:
                    self.met.add(item)
                    self.note("item", self.features[item])
        scores, showings, trusts = [], [], []
        for context, items in pages:
            for place, item in enumerate(items, start=1):
                score, terms = self.terms(item, context)
                usual = -0.3 * math.log(place)
                variance = sum(
                    x * x / (1 / prior + self.h[key])
                    for key, x, _, group, _, prior in terms
                    if group[0]
                )
                trusts.append(1 / (1 + variance))
                scores.append(score + variance / 2 + self.mean(place, usual, POSITION))
                showings.append([*terms, (place, 1.0, usual, None, POSITION, POSITION)])
        shares, centres = np.exp(scores) / np.exp(scores).sum(), defaultdict(float)
        gradients, curvatures, priors = defaultdict(float), defaultdict(float), {}
        for number, (share, terms) in enumerate(zip(shares, showings, strict=True)):
            trust = trusts[number]
            for key, x, *prior in terms:
                if x:
                    gradients[key] += trust * x * ((number == paid) - share)
                    curvatures[key] += trust * x * x * share
                    centres[key] += trust * x * share
                    priors.setdefault(key, prior)
        for key, prior in priors.items():
            group = prior[1]
            if group and group[0] != "own":
                curvatures[key] -= (CENTRING * centres[key]) ** 2
            self.step(key, gradients[key], curvatures[key], *prior)

    def note(self, side, fields):
        for name, value in fields.items():
            self.numbers[side, name].append(value)

    def step(self, key, gradient, curvature, parent, group, usual, variance):
        def tally(sign):
            z, h = self.z[key], self.h[key]
            self.excess[group] += sign * ((z - h * parent) ** 2 - NOISE * h) / (h + 1 / usual) ** 2
            self.weight[group] += sign * h**2 / (h + 1 / usual) ** 2

        mean = self.mean(key, parent, variance)
        tally(-1)
        self.trend[key] = self.trend[key] / (1 + curvature / 30) + gradient
        if abs(self.trend[key]) > 3 * math.sqrt(15) and self.h[key] > 30:
            self.z[key], self.h[key] = 0.3 * self.z[key], 0.3 * self.h[key]
            self.trend[key] /= 2
            self.changes += 1
        self.z[key] += gradient + curvature * mean
        self.h[key] += curvature
        tally(1)
