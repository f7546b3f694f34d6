// The trials that wait for a rater.
import { about, isBlinded, records } from "./api.js";
import { h, pagedTable, row, tick, userText } from "./dom.js";
import { nameField } from "./home.js";
import { itemNamed, scoreText, sideName, when } from "./words.js";

function trialRow(trial) {
  const link = h("a", { href: `#/trial/${trial.id}` }, `${itemNamed(trial.item).title}, ${sideName(trial.side)}`);
  const task = trial.assessment?.task;
  return row(link, [when(trial.created), ...(task ? [userText(trial.patient_code || "–"), task.score === undefined ? "Deferred" : scoreText(task)] : [])]);
}

export async function queuePage() {
  const blind = h("input", { type: "checkbox", checked: isBlinded(), disabled: about.blinded });
  blind.addEventListener("change", () => {
    blind.checked ? (sessionStorage.blinded = "1") : delete sessionStorage.blinded;
    history.replaceState(null, "", "#/review");
    dispatchEvent(new Event("hashchange"));
  });
  const fetchPage = async (page) => {
    const found = await records("ListTrials", { page, to_review: true });
    return [found.trials.map(trialRow), found.next_token];
  };
  return h("div", {},
    h("h1", {}, "Review"),
    h("div", { class: "row" }, nameField(), tick("Blinded: hide the machine's and other raters' answers", blind)),
    h("p", { class: "soft" }, isBlinded() ? "The trials that you have not rated, the newest first." : "The trials that nobody has scored: the deferred first, then the least certain."),
    await pagedTable(["Trial", "When", ...(isBlinded() ? [] : ["Patient", "Machine"])], fetchPage, "Nothing is waiting."));
}
