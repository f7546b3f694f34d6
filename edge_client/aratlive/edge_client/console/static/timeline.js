// A trial's phases along its time. One boundary ends a phase and starts the next, and pushes any that it meets.
// Only those that the rater has moved are theirs: the rest show the machine's, or wait to be placed.
import { button, h } from "./dom.js";

export const FRAME_S = 1 / 30;
const LATEST_S = 61; // that the server takes
const [MARGIN_S, CROWDED_SHARE] = [2, 0.25];

export function timeline({ item, parts, machine, seconds, slider, onMove }) {
  const count = parts.length + 1;
  const last_s = Math.min(Math.max(seconds, count * FRAME_S), LATEST_S);
  const found = item.phases.map(({ phase }) => machine?.phases.find((one) => one.phase === phase && one.occurrence > 0));
  const own = (k) => parts[k]?.start_s ?? parts[k - 1]?.end_s;
  const known = (k) => own(k) ?? found[k]?.start_s ?? found[k - 1]?.end_s;
  const indices = [...Array(count).keys()];
  let [left_s, right_s] = [0, last_s]; // what the track shows

  // Those that nobody has placed are parked evenly between their neighbours.
  function shown(k) {
    if (known(k) !== undefined) return known(k);
    const before = indices.findLast((other) => other < k && known(other) !== undefined) ?? -1;
    const after = indices.find((other) => other > k && known(other) !== undefined) ?? count;
    const [from_s, to_s] = [before < 0 ? 0 : known(before), after < count ? known(after) : last_s];
    return from_s + ((to_s - from_s) * (k - before)) / (after - before);
  }

  function set(k, time_s) {
    const rounded_s = Number(time_s.toFixed(3));
    if (parts[k]) parts[k].start_s = rounded_s;
    if (parts[k - 1]) parts[k - 1].end_s = rounded_s;
  }

  function move(k, wanted_s) {
    const time_s = Math.min(Math.max(wanted_s, k * FRAME_S), last_s - (count - 1 - k) * FRAME_S);
    set(k, time_s);
    for (const other of indices) {
      const limit_s = time_s + (other - k) * FRAME_S;
      const ends_s = [known(other), parts[other - 1]?.end_s].filter((value) => value !== undefined);
      if (ends_s.some((value) => (other > k ? value < limit_s : other < k && value > limit_s))) set(other, limit_s);
    }
    draw();
    onMove(time_s);
  }

  const track = h("div", { class: "track" });
  const bands = item.phases.map(({ title }) => h("div", { class: "band" }, title));
  const handles = indices.map((k) => {
    const label = k < parts.length ? `Start of ${item.phases[k].title.toLowerCase()}` : `End of ${item.phases.at(-1).title.toLowerCase()}`;
    const handle = h("div", { class: "handle", role: "slider", tabindex: 0, title: label, "aria-label": label, "aria-valuemin": 0, "aria-valuemax": last_s });
    handle.addEventListener("pointerdown", (down) => {
      const [from_s, width] = [shown(k), track.getBoundingClientRect().width];
      down.preventDefault();
      handle.setPointerCapture(down.pointerId);
      // A click that does not drag leaves the boundary as it was, and only shows its moment.
      let isDragged = false;
      handle.onpointermove = ({ clientX }) => {
        isDragged ||= Math.abs(clientX - down.clientX) > 2;
        if (isDragged) move(k, from_s + ((clientX - down.clientX) / width) * (right_s - left_s));
      };
      handle.onlostpointercapture = () => (handle.onpointermove = null);
      onMove(from_s);
    });
    handle.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      event.stopPropagation();
      move(k, shown(k) + step * FRAME_S);
    });
    return handle;
  });
  const playhead = h("div", { class: "playhead" });
  track.append(...bands, playhead, ...handles);

  const share = (time_s) => Math.min(Math.max((time_s - left_s) / (right_s - left_s), 0), 1);
  const percent = (time_s) => `${100 * share(time_s)}%`;
  function draw() {
    handles.forEach((handle, k) => {
      const whose = own(k) !== undefined ? "yours" : known(k) !== undefined ? "the machine's" : "not placed";
      Object.assign(handle.style, { left: percent(shown(k)) });
      handle.dataset.whose = whose;
      handle.setAttribute("aria-valuenow", shown(k).toFixed(3));
      handle.setAttribute("aria-valuetext", `${shown(k).toFixed(2)} s, ${whose}`);
    });
    bands.forEach((band, k) => {
      Object.assign(band.style, { left: percent(shown(k)), width: `${100 * Math.max(share(shown(k + 1)) - share(shown(k)), 0)}%` });
      band.classList.toggle("unplaced", known(k) === undefined || known(k + 1) === undefined);
    });
  }

  // In a long trial the phases can be too close together to drag.
  let now_s = 0;
  const placed_s = () => indices.map(known).filter((time_s) => time_s !== undefined);
  const isZoomed = () => right_s - left_s < last_s;
  function zoom(isIn) {
    const times_s = placed_s().length ? placed_s() : [now_s];
    [left_s, right_s] = isIn ? [Math.max(Math.min(...times_s) - MARGIN_S, 0), Math.min(Math.max(...times_s) + MARGIN_S, last_s)] : [0, last_s];
    Object.assign(slider, { min: left_s, max: Math.min(right_s, seconds), value: now_s });
    zoomer.replaceChildren(isZoomed() ? `All ${Math.round(last_s)} s ` : "Zoom ", h("kbd", {}, "Z"));
    playhead.style.left = percent(now_s);
    draw();
  }
  const toggleZoom = () => zoom(!isZoomed());
  const zoomer = button("", toggleZoom, { hidden: last_s < 4 * MARGIN_S });
  zoom(!zoomer.hidden && placed_s().length > 1 && Math.max(...placed_s()) - Math.min(...placed_s()) < CROWDED_SHARE * last_s);
  return {
    element: track,
    zoomer,
    toggleZoom,
    move,
    known,
    showTime: (time_s) => (playhead.style.left = percent((now_s = time_s))),
    spans: () => parts.map(({ phase }, k) => ({ phase, start_s: known(k), end_s: known(k + 1) })).filter((span) => span.end_s > span.start_s),
  };
}
