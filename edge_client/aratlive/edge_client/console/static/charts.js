// The review page's drawings of a movement.
import { h, svg } from "./dom.js";
import { drawBones, figure } from "./pictures.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM] = [420, 150, 36, 22];
const [SIDE, TOP] = [[0, 2], [1, 0]]; // which of forward, outward and up go across and up the picture
const [CANVAS_WIDTH, CANVAS_HEIGHT] = [480, 360];
const isKnown = (value) => value !== null;
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

// Gives the figure, and a function that moves its playhead.
export function timePlot(title, rateHz, own, other, spans) {
  const seconds = Math.max(own.length, other?.length ?? 0) / rateHz;
  const top = Number((1.1 * largest([...own, ...(other ?? [])].filter(isKnown)) || 1).toPrecision(2));
  const [x, y] = [(s) => LEFT + (s / seconds) * (WIDTH - LEFT - 4), (value) => (HEIGHT - BOTTOM) * (1 - (0.93 * value) / top)];
  const line = (values, kind) => svg("path", { class: kind, d: values.map((v, i) => (v === null ? "" : `${values[i - 1] == null ? "M" : "L"}${x(i / rateHz).toFixed(1)} ${y(v).toFixed(1)}`)).join("") });
  const playhead = svg("line", { class: "playhead", y1: 0, y2: y(0) });
  const drawing = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    spans.map((span) => svg("rect", { class: "band", x: x(span.start_s), width: x(span.end_s) - x(span.start_s), y: 0, height: y(0) })),
    svg("line", { class: "axis", x1: LEFT, x2: WIDTH, y1: y(0), y2: y(0) }),
    [0, top].map((value) => svg("text", { x: LEFT - 4, y: y(value) + 4, "text-anchor": "end" }, String(value))),
    svg("text", { x: LEFT, y: HEIGHT - 4 }, "0"),
    svg("text", { x: WIDTH - 4, y: HEIGHT - 4, "text-anchor": "end" }, `${seconds.toFixed(1)} s`),
    other && line(other, "other"), line(own, "own"), playhead);
  const caption = h("figcaption", {}, title, other ? " (dashed: the other arm)" : "");
  return [h("figure", {}, caption, drawing), (s) => ["x1", "x2"].forEach((end) => playhead.setAttribute(end, x(s)))];
}

// From a joint to its place in a canvas that holds the whole movement.
function projection(movement, axes) {
  const bounds = axes.map((axis) => {
    const values = movement.joints_m.flat().map((joint) => joint[axis]).filter(isKnown).sort((a, b) => a - b);
    return [values[Math.floor(0.001 * values.length)], values[Math.floor(0.999 * values.length)]];
  });
  const scale = 0.9 * Math.min(CANVAS_WIDTH / (bounds[0][1] - bounds[0][0]), CANVAS_HEIGHT / (bounds[1][1] - bounds[1][0]));
  const offset = (joint, n) => scale * (joint[axes[n]] - (bounds[n][0] + bounds[n][1]) / 2);
  return (joint) => (joint[0] === null ? null : [CANVAS_WIDTH / 2 + offset(joint, 0), CANVAS_HEIGHT / 2 - offset(joint, 1)]);
}

// Gives the figures, and a function that draws one frame in them.
export function skeletons(movement) {
  const views = [["From the side", SIDE], ["From above, the tested side to the right", TOP]].map(([name, axes]) => [figure(name), projection(movement, axes)]);
  const draw = (frame) => views.forEach(([holder, place]) => {
    const canvas = Object.assign(holder.firstChild, { width: CANVAS_WIDTH, height: CANVAS_HEIGHT });
    drawBones(canvas, movement.joints_m[frame].map(place), movement.bones, "#fff", 2.5);
  });
  return [views.map(([holder]) => holder), draw];
}

export function jointSpeeds(movement, frames, during) {
  const means = Object.entries(movement.charted).sort((a, b) => a[1] - b[1]).map(([name, joint]) => {
    const speeds = movement.joint_speeds_m_s.slice(...frames).map((row) => row[joint]).filter(isKnown);
    return [name, speeds.length ? speeds.reduce((sum, value) => sum + value) / speeds.length : null];
  });
  const top = largest(means.map(([, mean]) => mean)) || 1;
  const title = `Mean speed of each joint ${during}, m/s`;
  return h("figure", {}, h("figcaption", {}, title), svg("svg", { viewBox: `0 0 ${WIDTH} ${22 * means.length}`, role: "img", "aria-label": title },
    means.map(([name, mean], row) => [
      svg("text", { x: 80, y: 22 * row + 15, "text-anchor": "end" }, name),
      svg("rect", { class: "bar", x: 86, y: 22 * row + 3, width: (270 * mean) / top, height: 16 }),
      svg("text", { x: 92 + (270 * mean) / top, y: 22 * row + 15 }, mean === null ? "not seen" : mean.toFixed(2)),
    ])));
}

export function heatMap(movement) {
  const holder = figure("Where the movement was, from the side. Darker is more.", { class: "heat", width: CANVAS_WIDTH, height: CANVAS_HEIGHT });
  const [canvas, place, cell] = [holder.firstChild, projection(movement, SIDE), 12];
  const heat = new Map();
  movement.joints_m.forEach((joints, frame) => joints.map(place).forEach((point, joint) => {
    const key = point?.map((value) => Math.floor(value / cell)).join();
    if (key) heat.set(key, (heat.get(key) ?? 0) + movement.joint_speeds_m_s[frame][joint]);
  }));
  const [pen, most] = [canvas.getContext("2d"), largest([...heat.values()]) || 1];
  for (const [key, value] of heat) {
    pen.fillStyle = `rgb(150 40 0 / ${Math.sqrt(value / most)})`;
    pen.fillRect(...key.split(",").map((index) => index * cell), cell, cell);
  }
  const rest = movement.joints_m.find((joints) => joints.every((joint) => joint[0] !== null)) ?? movement.joints_m[0];
  drawBones(canvas, rest.map(place), movement.bones, "#14202b", 1.5);
  holder.prepend(holder.lastChild);
  return holder;
}
