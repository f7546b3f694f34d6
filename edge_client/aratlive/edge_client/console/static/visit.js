// A visit's scores: signing, amending, and taking them away.
import { about, call, records } from "./api.js";
import { button, choice, field, form, h, row, table, userText } from "./dom.js";
import { nameField } from "./home.js";
import { bytesOf } from "./pictures.js";
import { SCORES, SUBSCALES, capital, entryOf, entryText, itemNamed, scoreText, sideName, totalText, when, wireSide } from "./words.js";

const SIDES = ["left", "right"];
const reload = () => dispatchEvent(new Event("hashchange"));

function scores(visit) {
  const sum = (title, name) => row(title, SIDES.map((side) => totalText(visit, side, name)), { class: "sum" });
  const cell = (entry) => (entry?.trial_id ? h("a", { href: `#/trial/${entry.trial_id}`, "aria-label": `${entryText(entry)}: review` }, entryText(entry)) : entryText(entry));
  const rows = SUBSCALES.map((name) => [
    sum(capital(name), name),
    about.items.filter((item) => item.subscale === name).map((item) => row(item.title, SIDES.map((side) => cell(entryOf(visit, side, item.name))))),
  ]);
  return table(["Item", "Left", "Right"], [rows, sum("Total, of 57", "total")], { class: "items", id: "scores" });
}

function signing(visit) {
  const note = h("textarea", { maxlength: 2000, rows: 3 }, visit.note);
  const tested = SIDES.filter((side) => visit.entries.some((entry) => entry.side === wireSide(side)));
  const open = tested.flatMap((side) => about.items.filter((item) => !entryOf(visit, side, item.name)).map((item) => ({ side: wireSide(side), item: item.name, kind: "ENTRY_KIND_NOT_TESTED" })));
  const save = (entries = []) => records("UpdateVisit", { visit_id: visit.id, note: note.value, entries });
  note.addEventListener("change", () => save());
  return [
    h("p", { class: "row" }, SIDES.map((side) => h("a", { href: `#/run/${visit.id}/${side}` }, `Test the ${side} arm`))),
    form(
      () => save().then(() => records("SignVisit", { visit_id: visit.id })).then(reload),
      field("Note", note),
      nameField(),
      open.length > 0 && button(`Mark the ${open.length} open items as not tested`, () => save(open).then(reload)),
      h("button", { class: "main" }, "Sign and lock"),
    ),
  ];
}

function amending(visit) {
  const side = choice(SIDES.map((name) => [name, capital(name)]), sideName(visit.entries[0].side));
  const item = choice(about.items.map((one) => [one.name, one.title]));
  const score = choice([...SCORES, ["", "Not tested"]], 0);
  const reason = h("input", { required: true, maxlength: 2000 });
  function amend() {
    const given = score.value === "" ? { kind: "ENTRY_KIND_NOT_TESTED" } : { kind: "ENTRY_KIND_PERFORMED", score: Number(score.value), trial_id: entryOf(visit, side.value, item.value)?.trial_id };
    return records("UpdateVisit", { visit_id: visit.id, reason: reason.value, entries: [{ side: wireSide(side.value), item: item.value, ...given }] }).then(reload);
  }
  return [
    h("p", { id: "signed" }, "✓ Signed by ", userText(visit.signature.rater), `, ${when(visit.signature.time)}.`),
    visit.note && h("p", {}, "Note: ", userText(visit.note)),
    visit.amendments.map((one) => h("p", {}, "Amended by ", userText(one.rater), `, ${when(one.time)}: ${one.change}. Reason: `, userText(one.reason))),
    h("h2", {}, "Amend"),
    form(amend, h("div", { class: "row" }, field("Arm", side), field("Item", item), field("Score", score)), field("Reason", reason), nameField(), h("button", {}, "Amend")),
  ];
}

async function download(kind, visitId) {
  for (const [name, base64] of Object.entries(await call(`export/${kind}/${visitId}`))) {
    const href = URL.createObjectURL(new Blob([bytesOf(base64)]));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }
}

export async function visitPage(signal, visitId) {
  const [{ visit }, { trials }] = await Promise.all([records("GetVisit", { visit_id: visitId }), records("ListTrials", { visit_id: visitId, page: { size: 500 } })]);
  const withdraw = () => confirm("Delete this visit's video for good?") && records("WithdrawConsent", { visit_id: visitId }).then(reload);
  const uncounted = trials.filter((trial) => !visit.entries.some((entry) => entry.trial_id === trial.id));
  return h("div", {},
    h("h1", {}, userText(visit.patient.code), `, ${when(visit.created)}`),
    h("div", { class: "columns" },
      h("section", {},
        visit.signature ? amending(visit) : signing(visit),
        h("h2", {}, "Take away"),
        !visit.signature && h("p", { class: "soft" }, "Until it is signed, everything is marked as preliminary."),
        h("p", { class: "row" }, button("Report", () => (location.hash = `#/report/${visitId}`)), [["csv", "CSV"], ["redcap", "REDCap"], ["fhir", "FHIR"]].map(([kind, text]) => button(text, () => download(kind, visitId)))),
        visit.video_consent && h("p", {}, "Video is kept, with consent. ", button("Withdraw consent", withdraw, { class: "link" })),
        uncounted.length > 0 && [h("h2", {}, "Trials that do not count"), h("ul", {}, uncounted.map((trial) =>
          h("li", {}, h("a", { href: `#/trial/${trial.id}` }, `${itemNamed(trial.item).title}, ${sideName(trial.side)}`), `: ${scoreText(trial.assessment.task)}`)))]),
      h("section", {}, scores(visit))));
}

export async function reportPage(signal, visitId) {
  // The console's own template made this, and escaped what users typed.
  const page = new DOMParser().parseFromString((await call(`report/${visitId}`)).html, "text/html");
  return h("div", {}, h("p", { class: "row no-print" }, button("Print", () => print(), { class: "main", "data-first": true }), h("a", { href: `#/visit/${visitId}` }, "Back to the visit")), page.querySelector("article"));
}
