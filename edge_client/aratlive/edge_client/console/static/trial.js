// Replays one trial, for a rater.
import { call, records } from "./api.js";
import { heatMap, jointSpeeds, skeletons, timePlot, timeline } from "./charts.js";
import { button, h, userText } from "./dom.js";
import { drawJpeg, figure } from "./pictures.js";
import { ratingForm } from "./rating.js";
import { capital, itemNamed, phaseTitle, scoreText, sideName, when } from "./words.js";

function machineAnswer(trial, seek) {
  const { assessment } = trial;
  const moment = (text, start_s) => button(`${text} (${start_s.toFixed(1)} s)`, () => seek(start_s), { class: "link" });
  const measured = (m) => `${m.name.replaceAll("_", " ")} ${m.value.toFixed(2)} ± ${m.sigma.toFixed(2)} ${m.unit === "1" ? "" : m.unit}`;
  const implicated = assessment.elements.filter((element) => element.implicated).map((element) => {
    const { start_s, end_s } = assessment.phases.find((one) => one.phase === element.phase);
    const name = `${capital(element.title)}, in ${phaseTitle(element.phase, itemNamed(trial.item)).toLowerCase()}`;
    return h("li", {}, moment(name, (start_s + end_s) / 2), h("div", { class: "soft" }, element.measures.map(measured).join("; ")));
  });
  const doubts = assessment.look_at.filter((focus) => !focus.text.endsWith("looks impaired.")).map((focus) => h("li", {}, moment(focus.text, focus.start_s)));
  return h("div", { class: "columns", id: "machine" },
    h("section", {},
      h("h2", {}, assessment.task.score === undefined ? "Machine: deferred" : `Machine: ${scoreText(assessment.task)}`),
      h("ul", {}, assessment.reasons.map((reason) => h("li", {}, reason.text))),
      h("p", { class: "soft" }, `Plausible scores: ${assessment.plausible_scores.join(", ")}. Checked on: ${assessment.provenance.checked_on}`),
      trial.ratings.map((rating) => h("p", {}, userText(rating.rater), `: ${rating.score ?? "no task score"}. `, userText(rating.note)))),
    implicated.length + doubts.length > 0 && h("section", {}, h("h2", {}, "Look at"), h("ul", {}, implicated, doubts)));
}

export async function trialPage(signal, trialId) {
  const [{ trial }, { own: movement, other_arm }] = await Promise.all([records("GetTrial", { trial_id: trialId }), call(`movement/${trialId}`)]);
  const frames = trial.video_cameras.length ? (await call(`video/${trialId}`)).frames : [];
  const visit = trial.visit_id && trial.assessment ? (await records("GetVisit", { visit_id: trial.visit_id })).visit : null;
  const seconds = Math.max(movement ? (movement.joints_m.length - 1) / movement.rate_hz : 0, frames.at(-1)?.time_s ?? 0);
  const slider = h("input", { type: "range", min: 0, max: seconds, step: 1 / 30, value: 0, "aria-label": "Time", oninput: () => seek(Number(slider.value)) });
  const [clock, bands, plots] = [h("span"), h("div"), h("div", { class: "columns" })];
  const videos = trial.video_cameras.map((camera) => figure(camera.name));
  const [figures, drawSkeleton] = movement && !frames.length ? skeletons(movement) : [videos, () => {}];
  let [playheads, playing, shown] = [[], null, null];

  function seek(time_s) {
    [slider.value, clock.textContent] = [time_s, `${time_s.toFixed(2)} s`];
    playheads.forEach((move) => move(time_s));
    if (movement) drawSkeleton(Math.min(Math.round(time_s * movement.rate_hz), movement.joints_m.length - 1));
    const frame = frames.findLast((one) => one.time_s <= time_s) ?? frames[0];
    if (frame !== shown) videos.forEach((holder, view) => drawJpeg(holder.firstChild, frame?.jpegs[view]));
    shown = frame;
  }
  function pause() {
    clearInterval(playing);
    [playing, play.textContent] = [null, "Play"];
  }
  const play = button("Play", () => {
    if (playing) return pause();
    const zero_ms = performance.now() - 1000 * (Number(slider.value) < seconds - 0.1 ? Number(slider.value) : 0);
    play.textContent = "Pause";
    playing = setInterval(() => {
      const time_s = (performance.now() - zero_ms) / 1000;
      seek(Math.min(time_s, seconds));
      if (time_s >= seconds) pause();
    }, 33);
  }, { class: "main", "data-first": true });
  signal.addEventListener("abort", pause);

  function redraw() {
    const spans = readPhases().filter((span) => span.end_s > span.start_s);
    bands.replaceChildren(timeline(spans, seconds || 1));
    if (!movement) return;
    const drawn = Object.entries(movement.series).map(([title, values]) => timePlot(title, movement.rate_hz, values, other_arm?.[title], spans));
    const carry = spans.find((span) => span.phase === "PHASE_MTR");
    const during = carry ? [carry.start_s, carry.end_s].map((s) => Math.round(s * movement.rate_hz)) : [];
    playheads = drawn.map(([, move]) => move);
    plots.replaceChildren(...drawn.map(([plot]) => plot), jointSpeeds(movement, during, carry ? "in transport" : "over the trial"), heat);
    seek(Number(slider.value));
  }
  const heat = movement && heatMap(movement);
  const [rating, readPhases] = ratingForm(trial, visit, { now: () => Number(slider.value), redraw });
  redraw();
  seek(readPhases()[0].start_s ?? 0);
  return h("div", { class: "replay" },
    h("h1", {}, `${itemNamed(trial.item).title}, ${sideName(trial.side)} arm`),
    h("p", { class: "soft" }, visit && [h("a", { href: `#/visit/${visit.id}` }, userText(visit.patient.code)), ", "], when(trial.created), frames.length ? "" : movement ? ". No video was kept." : ". No video was kept, and nobody was seen."),
    h("div", { class: "views" }, figures), bands, slider, h("p", { class: "row" }, play, clock),
    trial.assessment && machineAnswer(trial, (time_s) => (seek(time_s), slider.focus())),
    h("h2", {}, "Movement"), plots,
    h("h2", {}, "Your rating"), rating);
}
