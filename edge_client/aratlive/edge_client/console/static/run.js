// Shows where a visit stands, and passes keys on to the console.
import { call } from "./api.js";
import { button, guarded, h, refill, row, table, userText } from "./dom.js";
import { followVisit, notices, poll } from "./follow.js";
import { listenToPedal } from "./pedal.js";
import { drawViews } from "./pictures.js";
import { SCORES, SUBSCALES, capital, confidence, itemNamed, itemsOf, totalText } from "./words.js";

const POLL_MS = { recording: 200, scoring: 50, other: 400 };
const DOUBLE_PRESS_MS = 500;
const periodMs = (view) => (view.is_recording ? POLL_MS.recording : view.is_scoring ? POLL_MS.scoring : POLL_MS.other);
const withKey = (label, key) => [label, " ", h("kbd", {}, key)];

function phaseLights(item, heard, isRecording) {
  return item.phases.map(({ phase, title }) => {
    const found = heard.find((one) => one.phase === phase);
    if (!found) return h("li", {}, title, h("div", {}, h("b", {}, "–")));
    if (!found.estimate) return h("li", { class: isRecording ? "now" : "" }, title, h("div", {}, h("b", {}, "▶")));
    const sure = found.estimate.score !== undefined;
    return h("li", { class: "done" }, title, h("div", {}, h("b", {}, sure ? String(found.estimate.score) : "?"), sure && confidence(found.estimate)));
  });
}

function itemList(view, act) {
  const link = (text, action, attributes) => button(text, () => act(action), { class: "link", ...attributes });
  const rows = SUBSCALES.map((subscale) => [
    row([capital(subscale), " ",
      view.skipped.includes(subscale) && link("Undo skip", { name: "undo", subscale }, { "aria-label": `Undo skip of ${subscale}` }), " ",
      view.skippable.includes(subscale) && link("Skip the rest", { name: "skip", subscale }, { "aria-label": `Skip the rest of ${subscale}` }),
    ], [totalText(view, view.side, subscale)], { class: "sum" }),
    itemsOf(subscale).map(({ name, title }) =>
      row(link(title, { name: "open", item: name }), [view.cells[view.side][name].words || "–"], { "aria-current": name === view.stage.item && "step" })),
  ]);
  const other = view.side === "left" ? "right" : "left";
  return [
    table([[userText(view.patient.code), `, ${view.side} arm`], "Score"], [rows, row("Total", [totalText(view, view.side, "total")], { class: "sum" })], { class: "items" }),
    h("p", { class: "row" },
      link(`${capital(other)} arm`, { name: "open", side: other }),
      link("Finish and sign", { name: "finish" }),
      view.is_empty && link("Remove this empty visit", { name: "remove" })),
  ];
}

export async function runPage(signal, visitId) {
  const [panel, views, list] = [h("div", { class: "stack" }), h("div", { class: "views" }), h("aside", { "aria-label": "Items" })];
  const [heading, setUp, warnings, others] = [h("h1"), h("p", { class: "set-up" }), h("div"), h("span", { class: "row" })];
  const [status, hint] = [h("p", { role: "status" }), h("p", { class: "soft", id: "hint", "aria-live": "polite" })];
  const pedal = h("button", { id: "pedal", class: "main", "data-first": true, onclick: (event) => event.detail > 1 || take("main") });
  const visit = await followVisit(signal, "run", visitId, periodMs, draw);
  let lastGiven = null;

  const act = guarded(async (action) => {
    if (action.name === "finish") return void (location.hash = `#/visit/${visitId}`);
    if (visit.isActing) return; // this press was meant for a screen that is about to go
    hint.textContent = "";
    if (action.name !== "give") lastGiven = null;
    await visit.act(action).finally(() => pedal.focus({ preventScroll: true }));
    if (action.name === "remove") location.hash = "#/";
  });
  const take = (which) => visit.view.stage[which] && act(visit.view.stage[which].action);
  const clear = () => visit.view.cells[visit.view.side][visit.view.stage.item]?.is_entered && act({ name: "clear" });

  // The next item opens at once, so a key that bounces or is pressed twice would score that too.
  function give(score, { timeStamp }) {
    if (!visit.view.stage.item) return;
    if (lastGiven && score === lastGiven.score && timeStamp - lastGiven.at_ms < DOUBLE_PRESS_MS) {
      hint.textContent = "A second press so soon was ignored. Press again to give this item the same.";
      return;
    }
    lastGiven = { score, at_ms: timeStamp };
    act({ name: "give", score });
  }

  function draw(view) {
    if (view.signature) return location.replace(`#/visit/${visitId}`);
    const { stage, phases, is_recording, skipped } = view;
    const isEntered = Boolean(view.cells[view.side][stage.item]?.is_entered);
    status.className = `status ${stage.tone}`;
    refill(status, stage.status, () => stage.status);
    refill(heading, stage.heading, () => stage.heading);
    refill(setUp, stage.set_up, () => stage.set_up);
    refill(warnings, [view.warning, view.conflicts], () => notices(view, act));
    refill(pedal, stage.main?.label ?? "", () => withKey(stage.main?.label ?? "Wait", "Space"));
    refill(panel, [stage.item, phases, is_recording, stage.findings], () => [
      stage.item && h("ul", { class: "phases" }, phaseLights(itemNamed(stage.item), phases, is_recording)),
      stage.findings.length > 0 && h("ul", { class: "findings" }, stage.findings.map((text) => h("li", {}, text))),
    ]);
    refill(others, [stage.other?.label, Boolean(stage.item), isEntered, skipped.length > 0], () => [
      stage.other && button(withKey(stage.other.label, "hold Space"), (event) => event.detail > 1 || take("other")),
      stage.item && SCORES.map((score) => button(withKey("Give", String(score)), (event) => give(score, event))),
      stage.item && button(withKey("Not tested", "N"), (event) => give(null, event)),
      isEntered && button(withKey("Clear", "Delete"), clear),
      skipped.length > 0 && button(withKey("Undo skip", "U"), () => act({ name: "undo" })),
    ]);
    refill(list, [view.side, view.cells, view.totals, skipped, view.skippable, stage.item, view.is_empty, view.patient], () => itemList(view, act));
  }

  listenToPedal(signal, {
    tap: () => take("main"),
    hold: () => take("other"),
    shortcut(event) {
      const key = event.key.toLowerCase();
      if (/^[0-3]$/.test(key)) give(Number(key), event);
      else if (key === "n") give(null, event);
      else if (key === "delete" || key === "c") clear();
      else if (key === "u" && visit.view.skipped.length) act({ name: "undo" });
    },
  });
  visit.begin();
  let shownScene = 0;
  poll(signal, () => (visit.view.is_recording ? POLL_MS.recording : POLL_MS.other), async () => {
    const scene = await call(`views/${visitId}/${shownScene}`).catch(() => null); // the state's poll reports errors
    if (scene?.views) await drawViews(views, scene.views);
    shownScene = scene?.version ?? 0;
  });
  return h("div", { class: "run" }, h("div", { class: "stack" }, warnings, heading, setUp, views, status, panel, h("div", {}, pedal, others), hint), list);
}
