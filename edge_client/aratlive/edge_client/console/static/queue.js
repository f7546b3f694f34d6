// The trials that wait for a rater.
import { about, isBlinded, records, redrawPage } from "./api.js";
import { h, pagedTable, row, tick, userText } from "./dom.js";
import { nameField } from "./rater.js";
import { itemNamed, scoreText, sideName, when } from "./words.js";

function trialRow(trial) {
  const link = h("a", { href: `#/trial/${trial.id}` }, `${itemNamed(trial.item).title}, ${sideName(trial.side)}`);
  const task = trial.assessment?.task;
  return row(link, [when(trial.created), ...(task ? [userText(trial.patient_code || "–"), task.score === undefined ? "Deferred" : scoreText(task)] : [])]);
}

const passed = new Set(); // in this tab, so that going on never goes round in a circle

export async function openNextTrial(trialId) {
  passed.add(trialId);
  let [next, token] = [undefined, ""];
  do {
    const found = await records("ListTrials", { page: { token }, to_review: true });
    [next, token] = [found.trials.find((trial) => !passed.has(trial.id)), found.next_token];
  } while (!next && token);
  location.hash = next ? `#/trial/${next.id}` : "#/review";
}

export async function queuePage() {
  passed.clear();
  const blind = h("input", { type: "checkbox", checked: isBlinded(), disabled: about.blinded });
  blind.addEventListener("change", () => {
    blind.checked ? (localStorage.blinded = "1") : delete localStorage.blinded;
    history.replaceState(null, "", "#/review");
    redrawPage();
  });
  const fetchPage = async (token) => {
    const found = await records("ListTrials", { page: { token, size: 25 }, to_review: true });
    return [found.trials.map(trialRow), found.next_token];
  };
  return h("div", {},
    h("h1", {}, "Review"),
    h("div", { class: "row" }, nameField(() => isBlinded() && redrawPage()), tick("Blinded: hide the machine's and other raters' answers", blind)),
    h("p", { class: "soft" }, isBlinded() ? "The trials that you have not rated, the newest first." : "The trials that nobody has scored: the deferred first, then the least certain."),
    await pagedTable(["Trial", "When", ...(isBlinded() ? [] : ["Patient", "Machine"])], fetchPage, "Nothing is waiting."));
}
