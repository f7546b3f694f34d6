// A patient's totals and main measures, visit by visit.
import { call } from "./api.js";
import { choice, field, h, row, svg, table, userText } from "./dom.js";
import { SIDES, capital, itemNamed, when } from "./words.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [420, 190, 40, 14, 12, 26];
const INSET = 14; // keeps the first and last visits clear of the axes
const day = (time) => new Date(time).toLocaleDateString([], { dateStyle: "medium" });
const interval = ([low, high]) => (low === high ? String(low) : `${low} to ${high}`);

// `intervalOf` gives [low, high] for a visit and arm, or nothing.
function trendPlot(title, visits, intervalOf, most) {
  const times = visits.map((visit) => Date.parse(visit.created));
  const span = times.at(-1) - times[0];
  const highs = visits.flatMap((visit) => SIDES.map((side) => intervalOf(visit, side)?.[1] ?? 0));
  const top = most ?? Number((1.15 * Math.max(...highs) || 1).toPrecision(2));
  const x = (time) => LEFT + INSET + (span ? (time - times[0]) / span : 0.5) * (WIDTH - LEFT - RIGHT - 2 * INSET);
  const y = (value) => HEIGHT - BOTTOM - (Math.max(value, 0) / top) * (HEIGHT - BOTTOM - TOP);
  const arms = SIDES.map((side, index) => {
    const points = visits.flatMap((visit, n) => {
      const [low, high] = intervalOf(visit, side) ?? [];
      return low === undefined ? [] : [{ x: x(times[n]) + 6 * index - 3, low: y(low), high: y(high), y: y((low + high) / 2), visit }];
    });
    return svg("g", { class: `arm ${side}` },
      svg("polyline", { points: points.map((point) => `${point.x},${point.y}`).join(" ") }),
      points.map((point) => [
        svg("line", { x1: point.x, x2: point.x, y1: point.low, y2: point.high }),
        svg("rect", { class: point.visit.is_signed ? "signed" : "", x: point.x - 4, y: point.y - 4, width: 8, height: 8, rx: side === "right" ? 4 : 0 }),
      ]));
  });
  return h("figure", {}, h("figcaption", {}, title), svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    [0, top].map((value) => [
      svg("line", { class: "axis", x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 5, y: y(value) + 4, "text-anchor": "end" }, String(value)),
    ]),
    svg("text", { x: span ? LEFT : x(0), y: HEIGHT - 6, "text-anchor": span ? "start" : "middle" }, day(times[0])),
    span > 0 && svg("text", { x: WIDTH - RIGHT, y: HEIGHT - 6, "text-anchor": "end" }, day(times.at(-1))),
    arms));
}

export async function patientPage(signal, patientId, chosenItem = "") {
  const { code, visits, recorded, item, measures } = await call(`patient/${patientId}?item=${chosenItem}`);
  const scored = visits.filter((visit) => Object.keys(visit.totals).length);
  if (!scored.length) return h("div", {}, h("h1", {}, userText(code || "No such patient")), h("p", {}, "No visit has a score yet."));
  const picker = choice(recorded.map((name) => [name, itemNamed(name).title]), item, {
    "data-first": Boolean(chosenItem),
    onchange: () => location.replace(`#/patient/${patientId}/${picker.value}`),
  });
  const rows = scored.toReversed().map((visit) => row(h("a", { href: `#/visit/${visit.id}` }, when(visit.created)), [
    ...SIDES.map((side) => (visit.totals[side] ? interval(visit.totals[side]) : "–")),
    visit.is_signed ? "Signed" : "Not signed",
  ]));
  const measured = measures.filter((title) => scored.some((visit) => SIDES.some((side) => visit.measures[side]?.[title])));
  return h("div", { class: "patient" },
    h("h1", {}, userText(code)),
    h("p", { class: "soft" }, h("b", { class: "left" }, "■ Left arm, dashed. "), h("b", { class: "right" }, "● Right arm. "),
      "A hollow mark is a visit that is not signed. A bar spans what a total can still be, or a measure's standard deviation."),
    h("div", { class: "columns" },
      trendPlot("Total, of 57", scored, (visit, side) => visit.totals[side], 57),
      h("div", {}, table(["Visit", ...SIDES.map(capital), "State"], rows))),
    h("h2", {}, "Measures"),
    item ? h("div", { class: "row" }, field("Item", picker)) : h("p", {}, "No item was recorded, so nothing was measured."),
    h("div", { class: "trends" }, measured.map((title) => trendPlot(title, scored, (visit, side) => visit.measures[side]?.[title]))));
}
