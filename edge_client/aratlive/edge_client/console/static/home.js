// Begins a visit, or goes back to one.
import { call, records } from "./api.js";
import { button, choice, field, form, h, refill, row, table, tick, userText } from "./dom.js";
import { poll } from "./follow.js";
import { nameField } from "./rater.js";
import { SIDES, when } from "./words.js";

const POLL_MS = 3000;

function beginning() {
  const visit_id = crypto.randomUUID(); // one for the form, however often it is sent
  const code = h("input", { required: true, pattern: ".*\\S.*", maxlength: 64, autocomplete: "off", "data-first": true });
  const side = choice([["right", "Right"], ["left", "Left"]]);
  const consent = h("input", { type: "checkbox" });
  const known = h("p", { class: "soft", "aria-live": "polite" }, "Use a study or clinic code, never a name.");
  code.addEventListener("change", async () => {
    if (!code.value.trim()) return;
    known.textContent = await records("ListPatients", { code: code.value }).then(
      ({ patients }) => (patients.length ? "This patient has been seen before." : "This is a new patient."),
      () => "The code cannot be looked up just now.");
  });
  async function begin() {
    await call("begin", { visit_id, code: code.value, side: side.value, video_consent: consent.checked });
    location.hash = `#/run/${visit_id}`;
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

function visitRow({ id, patient, created, totals, is_signed, is_delivered, has_conflicts }) {
  const code = patient.id ? h("a", { href: `#/patient/${patient.id}` }, userText(patient.code)) : userText(patient.code);
  const link = is_signed ? h("a", { href: `#/visit/${id}` }, "Signed") : h("a", { href: `#/run/${id}` }, "Resume");
  const remark = has_conflicts ? " · needs a decision" : !is_delivered && " · not sent yet";
  return row(code, [when(created), ...SIDES.map((side) => totals[side]?.total ?? "–"), [link, remark]]);
}

export async function homePage(signal) {
  const [list, wanted] = [h("div"), h("input", { maxlength: 64 })];
  let [code, pages] = ["", []];
  function draw() {
    const rows = pages.flatMap((page) => page.rows);
    refill(list, pages, () => [
      pages[0].warning && h("p", { class: "notice" }, pages[0].warning),
      rows.length ? table(["Patient", "Begun", "Left", "Right", "State"], rows.map(visitRow)) : h("p", {}, "There are none."),
      pages.at(-1).next_token && button("Show more", showMore),
    ]);
  }
  async function showMore() {
    const before = pages;
    pages = [...before, await call("visits", { code, token: before.at(-1).next_token })];
    draw();
  }
  async function refresh() {
    const asked = code;
    const page = await call("visits", { code });
    if (asked !== code || pages.length > 1) return;
    pages = [page];
    draw();
  }
  function find() {
    [code, pages] = [wanted.value.trim(), []];
    return refresh();
  }
  await find();
  poll(signal, () => POLL_MS, refresh);
  return h("div", { class: "home" },
    h("section", {}, h("h1", {}, "New visit"), beginning()),
    h("section", {}, h("h2", {}, "Visits"), form(find, h("div", { class: "row" }, field("Only this patient", wanted), h("button", {}, "Find"))), list));
}
