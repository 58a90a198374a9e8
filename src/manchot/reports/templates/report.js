"use strict";
const REACH = 24; // pixels from the pointer within which a mark answers
const tip = document.querySelector(".tip");
const dot = document.querySelector(".dot");
const curves = new Map();

function curvesOf(figure) {
  if (!curves.has(figure)) {
    const cells = ([title, all]) => [title, typeof all === "string" ? all.split(" ") : all];
    const parsed = JSON.parse(figure.dataset.curves);
    curves.set(figure, parsed.map(({ name, columns }) => ({ name, columns: columns.map(cells) })));
  }
  return curves.get(figure);
}

function nearestOnCurve(path, x, y) {
  const { name, columns } = curvesOf(path.closest("figure"))[path.dataset.curve];
  const corners = [...(path.getAttribute("d") ?? "").matchAll(/[ML]([^,]+),([^MLZ]+)/g)];
  const toScreen = path.getScreenCTM();
  const points = corners.map(([, a, b]) => new DOMPoint(+a, +b).matrixTransform(toScreen));
  const stride = points.length > columns[0][1].length ? 2 : 1; // steps have corners between points
  let distance = Infinity, at = 0;
  points.forEach((from, place) => {
    const to = points[place + 1] ?? from, dx = to.x - from.x, dy = to.y - from.y;
    const along = ((x - from.x) * dx + (y - from.y) * dy) / (dx * dx + dy * dy || 1);
    const share = Math.min(Math.max(along, 0), 1);
    const gap = Math.hypot(from.x + share * dx - x, from.y + share * dy - y);
    if (gap >= distance) return;
    distance = gap;
    // Both corners of a level step stand for the point at that level.
    const corner = place + Math.round(share);
    at = corner % stride === 0 ? corner
      : points[corner - 1].y === points[corner].y ? corner - 1 : corner + 1;
  });
  const lines = columns.map(([title, cells]) => `${title}: ${cells[at / stride]}`);
  return { distance, point: points[at], text: [name, ...lines].filter(Boolean).join("\n") };
}

function nearestOnMark(mark, x, y) {
  const box = mark.getBoundingClientRect();
  const dx = Math.max(box.left - x, 0, x - box.right), dy = Math.max(box.top - y, 0, y - box.bottom);
  return { distance: Math.hypot(dx, dy), text: mark.dataset.tip };
}

function show({ target, clientX: x, clientY: y }) {
  let best = { distance: REACH };
  for (const mark of target.closest(".drawing")?.querySelectorAll("[data-curve], [data-tip]") ?? []) {
    if (mark.classList.contains("faded")) continue;
    const found = (mark.dataset.curve ? nearestOnCurve : nearestOnMark)(mark, x, y);
    if (found.distance <= best.distance) best = found;
  }
  tip.hidden = !best.text;
  dot.hidden = !best.point;
  if (!best.text) return;
  const place = (element, left, top) => {
    element.style.left = `${left + scrollX}px`;
    element.style.top = `${top + scrollY}px`;
  };
  tip.textContent = best.text;
  place(tip, 0, 0); // to measure it with room to spare
  const left = Math.min(x + 14, document.documentElement.clientWidth - tip.offsetWidth - 4);
  const above = y - tip.offsetHeight - 14;
  place(tip, Math.max(left, 4), above < 0 ? y + 20 : above);
  if (best.point) place(dot, best.point.x, best.point.y);
}

// A series is picked out in every chart that has it.
function pick(key) {
  for (const figure of document.querySelectorAll("figure")) {
    const marks = [...figure.querySelectorAll("[data-key]")];
    const has = marks.some((mark) => mark.dataset.key === key);
    for (const mark of marks) {
      mark.classList.toggle("faded", has && mark.dataset.key !== key);
      if (mark.matches("button")) mark.setAttribute("aria-pressed", mark.dataset.key === key);
    }
  }
}

document.addEventListener("pointermove", show);
document.addEventListener("pointerdown", show);
document.addEventListener("click", ({ target }) => {
  const entry = target.closest("button[data-key]");
  if (entry) pick(entry.getAttribute("aria-pressed") === "true" ? null : entry.dataset.key);
});
document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  pick(null);
  tip.hidden = dot.hidden = true;
});
