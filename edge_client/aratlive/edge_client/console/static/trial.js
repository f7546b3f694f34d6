// Reviews one trial, on one screen and from the keyboard.
import { call, raterName, records, redrawPage } from "./api.js";
import { button, field, guarded, h, refill, tick, trouble, userText } from "./dom.js";
import { draftOf, ownRating } from "./draft.js";
import { evidencePanel } from "./evidence.js";
import { followVisit } from "./follow.js";
import { player } from "./player.js";
import { openNextTrial } from "./queue.js";
import { nameField } from "./rater.js";
import { ELEMENT_KEYS, ratingGrid } from "./rating.js";
import { timeline } from "./timeline.js";
import { itemNamed, sideName, when } from "./words.js";

const VISIT_POLL_MS = 1000;
const LONG_STEP_FRAMES = 10;
const KEY_HELP = [["0–3", "score"], ["↑ ↓", "task or phase"], ["Q W E R", "its elements"], ["[ ]", "its start, end here"], ["Space", "play"], ["← →", "frame"], ["V", "view"]];

// Whether saving also makes this the visit's score. By default it fills an open item, and never replaces an entry.
async function counting(signal, trial) {
  const [holder, box] = [h("span"), h("input", { type: "checkbox" })];
  if (!trial.visit_id || !trial.assessment) return { holder, count() {} };
  const visit = await followVisit(signal, "visit", trial.visit_id, () => VISIT_POLL_MS, (view) => {
    const cell = view.cells[sideName(trial.side)][trial.item];
    refill(holder, [cell, Boolean(view.signature)], () => {
      box.checked = !cell.is_entered && !view.signature;
      return !view.signature && tick(cell.is_entered ? `Replace the visit's entry (${cell.words})` : "Count it in the visit", box);
    });
  });
  visit.begin();
  // What the rater saw is fixed now, and sent once their rating is stored.
  function count(score) {
    const action = { name: "count", id: trial.id, score, seen: visit.view.version };
    return box.checked && score !== undefined ? () => visit.act(action) : undefined;
  }
  return { holder, count };
}

function listenToKeys(signal, keys) {
  addEventListener("keydown", guarded((event) => {
    const { target } = event;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    // AltGr, which some keyboards need for a bracket, is reported as Ctrl and Alt.
    if (event.metaKey || (event.ctrlKey !== event.altKey && !"[]".includes(key)) || !keys[key]) return;
    if (target.matches("textarea") ? key !== "Enter" || event.shiftKey || event.isComposing : target.matches("input:not([type])")) return;
    if ([" ", "Enter"].includes(key) && target.matches("a, button")) return;
    if (key === " " && target.matches("[type=checkbox]")) return;
    event.preventDefault();
    if (!event.repeat || key.startsWith("Arrow")) return keys[key](event);
  }), { signal });
}

export async function trialPage(signal, trialId) {
  const [{ trial }, { own: movement, other_arm: otherArm }] = await Promise.all([records("GetTrial", { trial_id: trialId }), call(`movement/${trialId}`)]);
  const [item, machine, rater] = [itemNamed(trial.item), trial.assessment, raterName()];
  const draft = draftOf(trial, item);
  const status = h("span", { role: "status" });
  let showTime = () => {};
  const [video, inVisit] = await Promise.all([player(signal, trial, movement, (time_s) => showTime(time_s)), counting(signal, trial)]);
  const evidence = evidencePanel({ trial, item, movement, otherArm, show: video.show });

  function changed() {
    draft.keep();
    const discard = () => (draft.drop(), redrawPage());
    refill(status, draft.isChanged(), () => draft.isChanged() && ["Not saved yet. ", button("Discard", discard, { class: "link" })]);
  }
  function moved(time_s) {
    evidence.showSpans(phases.spans());
    video.show(time_s);
    changed();
  }
  const phases = timeline({ item, parts: draft.work.phases, machine, seconds: video.seconds, slider: video.slider, onMove: moved });
  const onChoose = (index) => phases.known(index) !== undefined && video.show(phases.known(index));
  const grid = ratingGrid({ item, work: draft.work, machine, onChange: changed, onChoose });
  const note = h("textarea", { maxlength: 2000, rows: 2, oninput: () => ((draft.work.note = note.value), changed()) }, draft.work.note);
  showTime = (time_s) => (phases.showTime(time_s), evidence.showTime(time_s));

  let isSaving = false;
  async function save() {
    if (!rater || rater !== raterName()) throw new Error("Enter your name first.");
    if (isSaving || signal.aborted) return;
    const count = inVisit.count(draft.work.score);
    if (draft.work.score === undefined && !draft.isChanged()) throw new Error("Nothing is rated yet. N goes on without saving.");
    isSaving = true;
    trouble("");
    try {
      await store();
      await count?.();
      await openNextTrial(trial.id);
    } finally {
      isSaving = false;
    }
  }
  async function store() {
    const lookAgain = async () => {
      draft.seen = ownRating((await records("GetTrial", { trial_id: trialId })).trial);
      changed();
    };
    await records("RateTrial", { trial_id: trial.id, rating: draft.rating(), replaces: draft.seen }).catch(async (error) => {
      if (error.isStale) await lookAgain(); // the message says what is stored now, so the next save may replace that
      throw error;
    });
    await lookAgain();
    draft.drop();
  }

  const placeBoundary = (offset) => grid.chosenPhase() >= 0 && phases.move(grid.chosenPhase() + offset, video.now());
  listenToKeys(signal, {
    ...Object.fromEntries([0, 1, 2, 3].map((score) => [score, () => grid.score(score)])),
    ...Object.fromEntries(ELEMENT_KEYS.map((key, index) => [key, () => grid.mark(index)])),
    Delete: () => grid.score(undefined),
    ArrowUp: () => grid.chooseNext(-1),
    ArrowDown: () => grid.chooseNext(1),
    ArrowLeft: (event) => video.step(event.shiftKey ? -LONG_STEP_FRAMES : -1),
    ArrowRight: (event) => video.step(event.shiftKey ? LONG_STEP_FRAMES : 1),
    "[": () => placeBoundary(0),
    "]": () => placeBoundary(1),
    " ": video.toggle,
    v: video.enlargeNext,
    z: phases.toggleZoom,
    p: evidence.toggle,
    n: () => openNextTrial(trial.id),
    Enter: save,
  });
  evidence.showSpans(phases.spans());
  video.show(phases.known(0) ?? 0);
  changed();

  // A click leaves the focus where it was, so that Space still plays and Enter still saves.
  const onmousedown = (event) => {
    if (!event.target.closest("button")) return;
    event.preventDefault();
    document.activeElement.blur();
  };
  const absent = video.hasVideo ? "" : movement ? ". No video was kept." : ". No video was kept, and nobody was seen.";
  return h("div", { class: "review", onmousedown },
    h("div", { class: "title" },
      h("h1", {}, `${item.title}, ${sideName(trial.side)} arm`),
      h("span", { class: "soft" }, trial.patient_code && [h("a", { href: `#/visit/${trial.visit_id}` }, userText(trial.patient_code)), ", "], when(trial.created), absent),
      nameField(redrawPage, { class: "tick" })),
    h("div", { class: "stage" }, h("div", { class: "pictures" }, video.views), evidence.element),
    h("div", { class: "time" }, video.controls, h("div", {}, video.slider, phases.element), phases.zoomer),
    h("div", { class: "ratings" }, h("div", { class: "task" }, grid.task, field("Note", note)), grid.phases),
    h("div", { class: "saving" },
      button(["Save and go on ", h("kbd", {}, "Enter")], save, { class: "main" }),
      button(["Pass ", h("kbd", {}, "N")], () => openNextTrial(trial.id)),
      inVisit.holder, status),
    h("p", { class: "soft keys" }, KEY_HELP.map(([key, words]) => h("span", {}, h("kbd", {}, key), ` ${words}`)), machine && h("span", {}, "%: the machine's chance that it is impaired")));
}
