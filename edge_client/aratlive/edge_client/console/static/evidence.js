// What stands beside a trial's video: the machine's findings, and plots of the movement.
import { heatMap, jointSpeeds, timePlot } from "./charts.js";
import { button, h, userText } from "./dom.js";
import { capital, measureText, phaseTitle, scoreText, withPhaseTitles } from "./words.js";

function findings({ assessment, ratings }, item, show) {
  const moment = (text, start_s) => button(`${text} (${start_s.toFixed(1)} s)`, () => show(start_s), { class: "link" });
  const implicated = assessment.elements.filter((element) => element.implicated).map((element) => {
    const { start_s, end_s } = assessment.phases.find((one) => one.phase === element.phase);
    const name = `${capital(element.title)}, in ${phaseTitle(element.phase, item).toLowerCase()}`;
    return h("li", {}, moment(name, (start_s + end_s) / 2), h("div", { class: "soft" }, element.measures.map(measureText).join("; ")));
  });
  const doubts = assessment.look_at.filter((focus) => !focus.text.endsWith("looks impaired."))
    .map((focus) => h("li", {}, moment(withPhaseTitles(focus.text, item), focus.start_s)));
  return h("div", { id: "machine" },
    h("h2", {}, assessment.task.score === undefined ? "Machine: deferred" : `Machine: ${scoreText(assessment.task)}`),
    h("ul", {}, assessment.reasons.map((reason) => h("li", {}, withPhaseTitles(reason.text, item))), implicated, doubts),
    ratings.map((rating) => h("p", {}, userText(rating.rater), `: ${rating.score ?? "no task score"}. `, userText(rating.note))),
    h("p", { class: "soft" }, `Plausible scores: ${assessment.plausible_scores.join(", ")}. Checked on: ${assessment.provenance.checked_on}`));
}

export function evidencePanel({ trial, item, movement, otherArm, show }) {
  const [machine, plots] = [trial.assessment && findings(trial, item, show), h("div", { id: "plots" })];
  const heat = movement && heatMap(movement);
  let [playheads, spans, now_s] = [[], [], 0];

  function drawPlots() {
    if (plots.hidden || !movement) return;
    const drawn = Object.entries(movement.series).map(([title, values]) => timePlot(title, movement.rate_hz, values, otherArm?.[title], spans));
    const carry = spans.find((span) => span.phase === "PHASE_MTR");
    const during = carry ? [carry.start_s, carry.end_s].map((s) => Math.round(s * movement.rate_hz)) : [];
    playheads = drawn.map(([, move]) => move);
    playheads.forEach((move) => move(now_s));
    plots.replaceChildren(...drawn.map(([plot]) => plot), jointSpeeds(movement, during, carry ? "in transport" : "over the trial"), heat);
  }
  function showPlots(areShown) {
    plots.hidden = !areShown;
    if (machine) machine.hidden = areShown;
    switcher.replaceChildren(areShown ? "Findings " : "Plots ", h("kbd", {}, "P"));
    drawPlots();
  }
  const toggle = () => machine && movement && showPlots(plots.hidden);
  const switcher = button("", toggle, { hidden: !(machine && movement) });
  showPlots(!machine);
  return {
    element: h("section", { class: "evidence", tabindex: 0, "aria-label": "Evidence" }, switcher, machine, plots),
    toggle,
    showSpans(given) {
      spans = given;
      drawPlots();
    },
    showTime(time_s) {
      now_s = time_s;
      playheads.forEach((move) => move(time_s));
    },
  };
}
