"""The chart of the arms' posteriors."""

import altair as alt
import numpy as np
import polars as pl

from manchot.allocation.advice import Advice
from manchot.reports.charts import HEIGHT, WIDTH, Chart, colour_by, data, finished, rings, tips

_MAX_ARMS_SHOWN = 10
_POINTS = 120
_TAIL = 1e-3


def posteriors(advice: Advice) -> Chart:
    tried = advice.counts.pulls > 0
    ranked = np.lexsort((advice.figures()["expected_loss"], ~tried))
    shown = np.sort(ranked[:_MAX_ARMS_SHOWN])
    names = [advice.arms[arm] for arm in shown]
    arms = advice.posteriors.only(shown).distribution()
    low, high = arms.ppf(_TAIL), arms.isf(_TAIL)
    # An untried arm would stretch the axis until the others were lines.
    framing = tried[shown] if tried.any() else slice(None)
    ends = float(low[framing].min()), float(high[framing].max())
    # Each curve has its own points, so a narrow one stays smooth beside a wide one.
    edges = np.linspace(np.clip(low, *ends), np.clip(high, *ends), _POINTS + 1)
    x = (edges[1:] + edges[:-1]) / 2  # a density may be infinite at an end
    density = np.exp(arms.logpdf(x))
    density[~np.isfinite(density)] = 0
    height = density / np.maximum(density.max(axis=0), np.finfo(float).tiny)
    frame = pl.DataFrame({"arm": names * _POINTS, "x": x.ravel(), "height": height.ravel()})
    across = alt.X(
        "x:Q",
        title="Rate" if advice.is_binary else "Mean reward",
        scale=alt.Scale(domain=ends, nice=False, zero=False),
        axis=alt.Axis(tickCount=7, format="%" if advice.is_binary else ","),
    )
    up = alt.Y("height:Q", axis=None, stack=None, scale=alt.Scale(domain=[0, 1.05]))
    base = alt.Chart(data(frame)).encode(x=across, y=up, color=colour_by("arm", names))
    told = tips(
        "arm",
        shares=["height", "x"] if advice.is_binary else ["height"],
        x="Rate" if advice.is_binary else "Mean reward",
        height="Density, of its peak",
    )
    layers = [base.mark_area(opacity=0.15), base.mark_line(strokeWidth=2).encode(tooltip=told)]
    scaled = "" if advice.periods else ", scaled to one height"  # the line has room for one
    subtitle = f"Posterior densities{scaled}; {advice.options.better} is better"
    if advice.periods:
        subtitle += "; not all arms overlap" if advice.is_apart.any() else "; compared by period"
    if len(shown) < len(tried):
        subtitle += f"; the best {len(shown)} of {len(tried):,} arms"
    if advice.leader in names:
        layers.append(rings(frame.filter(arm=advice.leader).top_k(1, by="height"), across, up))
        subtitle += "; the leader is ringed"
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=HEIGHT)
    return finished(chart, "Where each arm's true value may lie", subtitle)
