// A visit's scores: signing, amending, and taking them away.
import { about, call } from "./api.js";
import { button, choice, field, form, guarded, h, refill, row, table, userText } from "./dom.js";
import { followVisit, notices, poll } from "./follow.js";
import { bytesOf } from "./pictures.js";
import { nameField } from "./rater.js";
import { SCORES, SIDES, SUBSCALES, capital, itemsOf, totalText, when } from "./words.js";

const [POLL_MS, REPORT_POLL_MS] = [700, 2000];
const CHOOSE = ["", "Choose…"];

function scores(view) {
  const sum = (title, name) => row(title, SIDES.map((side) => totalText(view, side, name)), { class: "sum" });
  const cell = ({ words, trial_id }) => (trial_id ? h("a", { href: `#/trial/${trial_id}`, "aria-label": `${words}: review` }, words) : words || "–");
  const rows = SUBSCALES.map((name) => [
    sum(capital(name), name),
    itemsOf(name).map((item) => row(item.title, SIDES.map((side) => cell(view.cells[side][item.name])))),
  ]);
  return table(["Item", "Left", "Right"], [rows, sum("Total, of 57", "total")], { class: "items", id: "scores" });
}

// Gives the form, and a function that brings it up to date.
function signing(signal, visit) {
  const [note, extras] = [h("textarea", { maxlength: 2000, rows: 3 }), h("div", { class: "row" })];
  let [seenNote, isTyped, saving] = ["", false, Promise.resolve()];
  function saveNote() {
    const text = note.value;
    saving = saving.catch(() => {}).then(async () => {
      if (!isTyped) return;
      // After a refusal the other note has been shown, so saving again may replace it.
      await visit.act({ name: "note", note: text, seen_note: seenNote }).finally(() => (seenNote = visit.view.note));
      isTyped = note.value !== text;
    });
    return saving;
  }
  note.addEventListener("input", () => (isTyped = true));
  addEventListener("pagehide", guarded(saveNote), { signal });
  signal.addEventListener("abort", guarded(saveNote));
  const afterNote = (action) => async () => {
    const shown = { seen: visit.view.version, seen_deficits: visit.view.deficits };
    await saving.catch((error) => {
      saving = Promise.resolve();
      throw error;
    });
    await saveNote();
    await visit.act({ ...action, ...shown, seen_note: seenNote });
  };
  const test = (side) => afterNote({ name: "open", side })().then(() => (location.hash = `#/run/${visit.view.id}`));
  const element = h("div", {},
    h("p", { class: "row" }, SIDES.map((side) => button(`Test the ${side} arm`, () => (side === visit.view.side ? (location.hash = `#/run/${visit.view.id}`) : test(side)), { class: "link" }))),
    form(afterNote({ name: "sign" }), field("Note", note, { onchange: saveNote }), nameField(), extras, h("button", { class: "main" }, "Sign and lock")));
  function update(view) {
    if (!isTyped) note.value = seenNote = view.note;
    refill(extras, [view.open_count, view.is_empty], () => [
      view.open_count > 0 && button(`Mark the ${view.open_count} open items as not tested`, afterNote({ name: "mark_open" })),
      view.is_empty && button("Remove this empty visit", () => visit.act({ name: "remove" }).then(() => (location.hash = "#/"))),
    ]);
  }
  return [element, update];
}

// Nothing is chosen at first, and nothing changes until all that would change has been shown.
function amending(visit) {
  const side = choice([CHOOSE, ...SIDES.map((name) => [name, capital(name)])], "", { required: true });
  const item = choice([CHOOSE, ...about.items.map((one) => [one.name, one.title])], "", { required: true });
  const score = choice([CHOOSE, ...SCORES.map((value) => [value, String(value)]), ["none", "Not tested"]], "", { required: true });
  const reason = h("input", { required: true, pattern: ".*\\S.*", maxlength: 2000 });
  const preview = h("div", { id: "preview", "aria-live": "polite" });
  async function showEffect() {
    const action = {
      name: "amend", seen: visit.view.version, side: side.value, item: item.value, reason: reason.value,
      score: score.value === "none" ? null : Number(score.value),
    };
    const { changes } = await call(`preview/${visit.view.id}`, action);
    async function amend() {
      preview.replaceChildren();
      await visit.act(action);
      element.reset();
    }
    preview.replaceChildren(h("ul", {}, changes.map((words) => h("li", {}, words))), button("Make this amendment", amend, { class: "main" }));
  }
  const element = form(showEffect,
    h("div", { class: "row" }, field("Arm", side), field("Item", item), field("Score", score)),
    field("Reason", reason), nameField(), h("button", {}, "Show what would change"), preview);
  element.addEventListener("input", () => preview.replaceChildren());
  return element;
}

function signed({ signature, note, amendments }) {
  return [
    h("p", { id: "signed" }, "✓ Signed by ", userText(signature.rater), `, ${when(signature.time)}.`),
    note && h("p", { class: "note" }, "Note: ", userText(note)),
    amendments.map((one) => [
      h("p", {}, "Amended by ", userText(one.rater), `, ${when(one.time)}. Reason: `, userText(one.reason)),
      h("ul", { class: "amendment" }, one.changes.map((words) => h("li", {}, words))),
    ]),
  ];
}

async function download(kind, visitId) {
  for (const [name, base64] of Object.entries(await call(`export/${kind}/${visitId}`))) {
    const href = URL.createObjectURL(new Blob([bytesOf(base64)]));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }
}

function takingAway({ id, signature, is_delivered, video_consent, deficits, uncounted }) {
  const withdraw = () => confirm("Delete this visit's video for good?") && call(`withdraw/${id}`);
  const waits = { disabled: !is_delivered };
  return [
    Object.keys(deficits).length > 0 && [h("h2", {}, "Main deficits"), Object.entries(deficits).map(([side, words]) => h("p", {}, `${capital(side)}: ${words}.`))],
    h("h2", {}, "Take away"),
    !signature && h("p", { class: "soft" }, is_delivered ? "Until it is signed, everything is marked as preliminary." : "These wait until the server has the whole visit."),
    h("p", { class: "row" },
      button("Report", () => (location.hash = `#/report/${id}`), waits),
      [["csv", "CSV"], ["redcap", "REDCap"], ["fhir", "FHIR"]].map(([kind, text]) => button(text, () => download(kind, id), waits))),
    h("p", { class: "soft" }, about.redcap_warning),
    video_consent && h("p", {}, "Video is kept, with consent. ", button("Withdraw consent", withdraw, { class: "link" })),
    uncounted.length > 0 && [h("h2", {}, "Trials that do not count"), h("ul", {}, uncounted.map((trial) =>
      h("li", {}, trial.is_stored ? h("a", { href: `#/trial/${trial.id}` }, trial.title) : trial.title, `: ${trial.outcome}`)))],
  ];
}

export async function visitPage(signal, visitId) {
  const [heading, warnings, history, forms, away, sheet] = [h("h1"), h("div"), h("div"), h("div"), h("div"), h("section")];
  const visit = await followVisit(signal, "visit", visitId, () => POLL_MS, draw);
  const [signingForm, updateSigning] = signing(signal, visit);
  function draw(view) {
    const { patient, signature } = view;
    refill(heading, patient, () => [patient.id ? h("a", { href: `#/patient/${patient.id}` }, userText(patient.code)) : userText(patient.code), `, ${when(view.created)}`]);
    refill(warnings, [view.warning, view.conflicts], () => notices(view, visit.act));
    refill(history, [signature, view.note, view.amendments], () => signature && signed(view));
    refill(forms, Boolean(signature), () => (signature ? [h("h2", {}, "Amend"), amending(visit)] : signingForm));
    refill(away, [signature, view.is_delivered, view.video_consent, view.deficits, view.uncounted], () => takingAway(view));
    refill(sheet, view.cells, () => scores(view));
    updateSigning(view);
  }
  visit.begin();
  return h("div", {}, heading, warnings, h("div", { class: "columns" }, h("section", {}, history, forms, away), sheet));
}

export async function reportPage(signal, visitId) {
  const holder = h("div");
  let shown = "";
  async function refresh() {
    const { html } = await call(`report/${visitId}`);
    // The console's own template made this, and escaped what users typed.
    if (html !== shown) holder.replaceChildren(new DOMParser().parseFromString(html, "text/html").querySelector("article"));
    shown = html;
  }
  await refresh();
  poll(signal, () => REPORT_POLL_MS, refresh);
  return h("div", {}, h("p", { class: "row no-print" }, button("Print", () => print(), { class: "main", "data-first": true }), h("a", { href: `#/visit/${visitId}` }, "Back to the visit")), holder);
}
