// What the run page says and offers at each moment. A stage has a status, findings, and up to two actions.
import { h } from "./dom.js";
import { confidence, phaseTitle } from "./words.js";

const NOT_SEEN = {
  REASON_PATIENT_NOT_SEEN: "",
  REASON_HAND_NOT_SEEN: "Keep the hand in view, and stand clear of it.",
  REASON_OBJECT_NOT_SEEN: "Keep the object in view from the start.",
  REASON_START_NOT_SEEN: "Start first, and then ask the patient to move.",
  REASON_WRONG_OBJECT: "Check that the object is this item's.",
};
// Of interest in review, but not with a patient waiting.
const QUIET = ["REASON_EXPERTS_LEFT_OUT", "REASON_NEEDS_ANSWER"];

export function resultStage(assessment, { confirm, redo }) {
  const { task, questions, reasons, gates } = assessment;
  const findings = reasons.filter((r) => !QUIET.includes(r.code)).map((r) => `${r.text} ${questions.length ? "" : (NOT_SEEN[r.code] ?? "")}`);
  const asked = questions.map((question) => `${question.text} If not, press ${question.score_if_no}.`);
  const again = ["Redo", redo];
  if (task.score !== undefined) {
    const status = `Score ${task.score} · ${confidence(task)} sure`;
    return { status, tone: "good", findings: [...findings, ...asked], main: [`Confirm ${task.score}`, () => confirm(task.score)], other: again };
  }
  if (reasons.some((reason) => reason.code === "REASON_NEEDS_ANSWER")) {
    const score = Math.min(...questions.map((question) => question.score_if_yes));
    const main = [`Yes${questions.length > 1 ? " to all" : ""}: confirm ${score}`, () => confirm(score)];
    return { status: "? Only you can tell", tone: "warn", findings: asked, main, other: again };
  }
  if (!gates[0].passed) return { status: "✕ Could not see", tone: "warn", findings, main: again };
  return { status: `? Not sure: ${assessment.plausible_scores.join(" or ")}`, tone: "warn", findings: [...findings, "Give the score yourself, or redo."], main: again };
}

export function skipStage(skip, { accept, decline }) {
  const count = skip.items.length;
  return {
    status: `Skip ${count} ${count > 1 ? "items" : "item"}?`,
    tone: "good",
    findings: [`Lyle's rule gives the rest of ${skip.subscale} a ${skip.score} each: ${skip.score * count} points. It can be undone.`],
    main: [`Skip, with ${skip.score}s`, accept],
    other: ["Test them all", decline],
  };
}

export function phaseLights(item, heard, isOver) {
  return item.phases.map(({ phase }) => {
    const found = heard.find((one) => one.phase === phase);
    const title = phaseTitle(phase, item);
    if (!found) return h("li", {}, title, h("div", {}, h("b", {}, "–")));
    if (!found.estimate) return h("li", { class: isOver ? "" : "now" }, title, h("div", {}, h("b", {}, "▶")));
    const sure = found.estimate.score !== undefined;
    return h("li", { class: "done" }, title, h("div", {}, h("b", {}, sure ? String(found.estimate.score) : "?"), sure && confidence(found.estimate)));
  });
}
