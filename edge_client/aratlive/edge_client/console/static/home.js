// Begins a visit, or goes back to one.
import { about, raterName, records } from "./api.js";
import { button, choice, field, form, h, pagedTable, row, tick, userText } from "./dom.js";
import { sideName, totalText, when } from "./words.js";

export function nameField() {
  const input = h("input", { required: true, maxlength: 64, value: raterName(), readonly: Boolean(about.caller) });
  input.addEventListener("input", () => (localStorage.rater = input.value.trim()));
  input.toggleAttribute("data-first", !raterName());
  return field("Your name", input);
}

const findPatient = async (code) => (await records("ListPatients", { code })).patients[0];

function beginning() {
  const code = h("input", { required: true, pattern: ".*\\S.*", maxlength: 64, autocomplete: "off", "data-first": true });
  const side = choice([["right", "Right"], ["left", "Left"]]);
  const consent = h("input", { type: "checkbox" });
  const known = h("p", { class: "soft", "aria-live": "polite" }, "Use a study or clinic code, never a name.");
  code.addEventListener("change", async () => {
    known.textContent = (await findPatient(code.value)) ? "This patient has been seen before." : "This is a new patient.";
  });
  async function begin() {
    const patient = (await findPatient(code.value)) ?? (await records("CreatePatient", { code: code.value })).patient;
    const request = { patient_id: patient.id, video_consent: consent.checked, pinned_bundle: about.pinned_bundle };
    location.hash = `#/run/${(await records("CreateVisit", request)).visit.id}/${side.value}`;
  }
  return form(
    begin,
    nameField(),
    field("Patient's code", code),
    known,
    field("Arm to test first", side),
    tick("The patient agrees to video being kept", consent),
    h("button", { class: "main" }, "Begin the visit"),
  );
}

function visitRow(visit) {
  const side = sideName(visit.entries.at(-1)?.side ?? "SIDE_RIGHT");
  const link = visit.signature ? h("a", { href: `#/visit/${visit.id}` }, "Signed") : h("a", { href: `#/run/${visit.id}/${side}` }, "Resume");
  return row(userText(visit.patient.code), [when(visit.created), totalText(visit, "left", "total"), totalText(visit, "right", "total"), link]);
}

export async function homePage() {
  const list = h("div");
  const wanted = h("input", { maxlength: 64 });
  async function find() {
    const patient = wanted.value.trim() ? await findPatient(wanted.value) : { id: "" };
    const fetchPage = async (page) => {
      const found = patient ? await records("ListVisits", { page, patient_id: patient.id }) : { visits: [] };
      return [found.visits.map(visitRow), found.next_token];
    };
    list.replaceChildren(h("div", {}, await pagedTable(["Patient", "Begun", "Left", "Right", "State"], fetchPage, "There are none.")));
  }
  await find();
  return h(
    "div",
    { class: "columns" },
    h("section", {}, h("h1", {}, "New visit"), beginning()),
    h("section", {}, h("h2", {}, "Visits"), form(find, h("div", { class: "row" }, field("Only this patient", wanted), h("button", {}, "Find"))), list),
  );
}
