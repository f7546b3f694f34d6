// The rater's own judgement of a trial, with the machine's beside it.
import { isBlinded, raterName, records } from "./api.js";
import { button, choice, field, form, h, tick } from "./dom.js";
import { nameField } from "./home.js";
import { SCORES, capital, itemNamed, phaseTitle, scoreText } from "./words.js";

const UNRATED = ["", "Not rated"];
const number = (control) => (control.value === "" ? undefined : Number(control.value));

function phaseFields({ phase, elements }, item, machine, own, player) {
  const [theirs, mine] = [machine, own].map((whole) => whole?.phases.find((one) => one.phase === phase));
  const span = mine?.start_s === undefined ? theirs?.occurrence > 0 && theirs : mine;
  const score = choice([UNRATED, ...SCORES], mine?.score);
  const bounds = ["start_s", "end_s"].map((end) => h("input", { type: "number", min: 0, max: 61, step: "any", value: span && span[end].toFixed(2), oninput: player.redraw }));
  const marks = elements.map(([code]) => {
    const given = ["impaired", "unimpaired"].find((list) => mine?.[list].includes(code));
    return choice([UNRATED, ["impaired", "Impaired"], ["unimpaired", "Normal"]], given);
  });
  const chance = (code) => machine?.elements.find((one) => one.phase === phase && one.element === code);
  const title = phaseTitle(phase, item);
  const fields = h("fieldset", {}, h("legend", {}, `${title} (${phase.slice("PHASE_".length)})`),
    h("div", { class: "row" }, field("Score", score), theirs && h("span", { class: "soft" }, `Machine: ${scoreText(theirs.estimate)}`)),
    h("div", { class: "row" }, bounds.map((input, end) => [
      field(end ? "End, s" : "Start, s", input),
      button("Now", () => ((input.value = player.now().toFixed(2)), player.redraw()), { "aria-label": `Now: move the ${end ? "end" : "start"} of ${title} to the playhead` }),
    ])),
    elements.map(([code, name], index) => field(
      h("span", {}, capital(name), chance(code) && h("span", { class: "soft" }, ` machine ${Math.round(100 * chance(code).probability)}%`)),
      marks[index],
      { class: "element" },
    )));
  const listed = (list) => elements.filter((_, index) => marks[index].value === list).map(([code]) => code);
  const read = () => ({ phase, score: number(score), start_s: number(bounds[0]), end_s: number(bounds[1]), impaired: listed("impaired"), unimpaired: listed("unimpaired") });
  return { fields, read };
}

// Gives the form, and a function that reads its phases as they stand.
export function ratingForm(trial, visit, player) {
  const item = itemNamed(trial.item);
  const own = trial.ratings.find((rating) => rating.rater.toLowerCase() === raterName().toLowerCase());
  const score = choice([UNRATED, ...SCORES], own?.score, { id: "task-score" });
  const note = h("textarea", { maxlength: 2000, rows: 2 }, own?.note ?? "");
  const parts = item.phases.map((phase) => phaseFields(phase, item, trial.assessment, own, player));
  const entry = visit?.entries.find((one) => one.side === trial.side && one.item === trial.item);
  const counts = h("input", { type: "checkbox", checked: Boolean(visit && !visit.signature && (!entry || entry.trial_id === trial.id)) });
  const saved = h("p", { role: "status" });
  const read = () => parts.map((part) => part.read());
  async function save() {
    saved.textContent = "";
    await records("RateTrial", { trial_id: trial.id, rating: { score: number(score), note: note.value, phases: read() } });
    if (counts.checked && score.value !== "") {
      const given = { side: trial.side, item: trial.item, kind: "ENTRY_KIND_PERFORMED", score: number(score), trial_id: trial.id };
      await records("UpdateVisit", { visit_id: visit.id, entries: [given] });
    }
    saved.replaceChildren("✓ Saved. ", h("a", { href: "#/review" }, "Back to the queue"));
  }
  return [
    form(save,
      h("div", { class: "row" }, field("Task score", score), nameField()),
      h("div", { class: "columns" }, parts.map((part) => part.fields)),
      field("Note", note),
      visit && !visit.signature && !isBlinded() && tick("Count this trial and score in the visit", counts),
      h("div", { class: "row" }, h("button", { class: "main" }, "Save my rating"), saved)),
    read,
  ];
}
