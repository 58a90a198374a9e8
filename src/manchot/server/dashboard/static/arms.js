// The table of arms. Each keeps its row, and rows are sorted only when someone asks.

import { colours } from "./charts.js";
import { copyOf, find, keyedChildren, write, writeAll } from "./dom.js";
import { amount, chance, change, count, liftRange, rate, share } from "./figures.js";
import { entryOf, limitsInWords } from "./limits.js";
import { armLabels } from "./names.js";

const PAGE = 50, FEW = 8;
const filter = find("#filter"), sorting = find("#sorting");
const RANKS = {
  added: ({ number }) => -(number ?? 0),
  // The winner and the control come first, since the others are read against them.
  best: ({ name, best }) => (overview.catalogue ? 0 : name === overview.winner ? 3 : name === overview.control ? 2 : (best ?? -1)),
  traffic: ({ probability, decisions }) => (overview.catalogue ? decisions : probability),
};
let overview, order, limit;

export function showArms(latest) {
  const isOther = latest.name !== overview?.name || latest.created !== overview.created;
  const earlier = overview;
  overview = latest;
  if (isOther) {
    [limit, filter.value, sorting.value] = [PAGE, "", latest.arms.length > FEW || latest.catalogue ? "best" : "added"];
    sort();
  } else {
    // A catalogue's arms come in another order each time, and some no longer come.
    const places = new Map(latest.arms.map(({ name }, place) => [name, place]));
    const kept = order.map((place) => places.get(earlier.arms[place].name)).filter((place) => place !== undefined);
    order = [...new Set([...kept, ...places.values()])];
  }
  draw();
}

function sort() {
  const ranks = overview.arms.map(RANKS[sorting.value]);
  order = [...ranks.keys()].sort((a, b) => ranks[b] - ranks[a]);
}

function draw() {
  const { arms, clicks, rate_per } = overview, wanted = filter.value.trim().toLowerCase();
  const matching = order.filter((place) => arms[place].name.toLowerCase().includes(wanted));
  const places = matching.slice(0, limit), shown = places.map((place) => arms[place]);
  const position = scale(shown), colourOf = colours(overview), label = armLabels(arms);
  keyedChildren(find("#arms"), shown.map(({ name }) => name), () => copyOf("#arm")).forEach((row, at) => {
    row.style.setProperty("--colour", colourOf(places[at]));
    Object.assign(find(".name", row), { id: `arm-${places[at]}`, title: shown[at].name });
    write(find(".name", row), label(shown[at].name));
    fillFigures(row, shown[at], clicks ? rate : amount, position);
    fillStanding(row, shown[at]);
  });
  write(find("#measure"), `${clicks ? "Rate" : "Mean"} ${overview.catalogue ? "when first" : `per ${rate_per}`}`);
  find("#finding").hidden = arms.length <= FEW;
  find("#paging").hidden = shown.length === arms.length;
  find("#more").hidden = shown.length === matching.length;
  write(find("#paging span"), matching.length ? `${amount(shown.length)} of ${count(arms.length, "arm")}` : "No arm has such a name.");
}

// One axis for all rows. A barely tried arm's interval runs off it rather than squash the others.
function scale(arms) {
  const tried = arms.filter((arm) => arm.high !== null);
  const widths = tried.map((arm) => arm.high - arm.low).sort((a, b) => a - b);
  const reach = 2 * widths[(widths.length - 1) >> 1];
  const least = Math.min(...tried.map((arm) => Math.max(arm.low, arm.rate - reach)));
  const most = Math.max(...tried.map((arm) => Math.min(arm.high, arm.rate + reach)));
  return (value) => 100 * Math.min(Math.max((value - least) / (most - least), 0), 1);
}

function fillFigures(row, arm, format, position) {
  const tried = arm.rate !== null, isControl = arm.name === overview.control;
  const high = arm.high ?? Infinity; // a few exponential rewards bound their mean only from below
  writeAll(row, {
    ".rate": tried ? format(arm.rate) : "–",
    ".range": tried ? `${format(arm.low)} to ${format(high)}${arm.comparable || overview.catalogue ? "" : ", other visitors"}` : "Nothing counted yet",
    ".lift b": isControl ? "control" : change(arm.lift),
    ".lift .note": isControl ? "" : liftRange(arm),
    ".best": chance(arm.best),
    ".share": share(overview.state === "stopped" ? 0 : arm.probability) + (overview.contextual ? " without a context" : ""),
    ".decisions": amount(arm.decisions),
    ".rewards": count(arm.received, "reward"),
  });
  find(".track", row).classList.toggle("empty", !tried);
  Object.assign(find(".band", row).style, { left: `${position(arm.low)}%`, right: `${100 - position(high)}%` });
  find(".dot", row).style.left = `${position(arm.rate)}%`;
}

function fillStanding(row, { name, status, cap }) {
  const { shipped, winner, shares, caps, payloads } = overview, paused = status === "paused";
  const standing = name === shipped ? "shipped" : status !== "active" ? status : cap?.reached ? "at its cap" : name === winner ? "winner" : "";
  const limits = limitsInWords(entryOf(shares, name), entryOf(caps, name));
  if (entryOf(payloads, name) !== null) limits.push("payload");
  writeAll(row, { ".pill": standing, ".limits": limits.join(" · "), ".toggle": paused ? "Resume" : "Pause" });
  row.className = status;
  find(".limits", row).title = limits.join("\n");
  find(".pill", row).dataset.kind = standing;
  find(".toggle", row).hidden = status === "candidate";
  find(".toggle", row).value = paused ? "resume" : "pause";
  for (const button of row.querySelectorAll("button")) button.setAttribute("aria-describedby", find(".name", row).id);
}

filter.oninput = draw;
sorting.onchange = () => {
  sort();
  draw();
};
find("#more").onclick = () => {
  limit *= 4;
  draw();
};
