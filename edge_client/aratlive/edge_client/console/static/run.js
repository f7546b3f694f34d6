// Runs one arm's items.
import { about, call, records } from "./api.js";
import { button, guarded, h, row, table, trouble, userText } from "./dom.js";
import { listenToPedal } from "./pedal.js";
import { drawViews } from "./pictures.js";
import { phaseLights, resultStage, skipStage } from "./stage.js";
import { SUBSCALES, capital, entryOf, entryText, itemNamed, totalText, wireSide } from "./words.js";

const POLL_MS = { capturing: 200, scoring: 50, other: 400 };
const SERVER_LATE_MS = 3000;
// Kept between items, so that capture goes on while the server is away.
let last = { visit: null, trials: [] };

export async function runPage(signal, visitId, side, chosenItem) {
  let { visit, trials } = last;
  let [live, stage, drawn, assessed, busy, scoringSince] = [{ problem: "Looking…" }, {}, "", null, false, 0];
  const declined = new Set();
  const [panel, views, list] = [h("div", { class: "stack" }), h("div", { class: "views" }), h("aside", { "aria-label": "Items" })];
  const [heading, setUp] = [h("h1"), h("p", { class: "set-up" })];
  const [status, pedal] = [h("p", { role: "status" }), h("button", { id: "pedal", class: "main", "data-first": true, onclick: () => act(stage.main?.[1]) })];
  const others = h("span", { class: "row" });

  async function load() {
    [{ visit }, { trials }] = await Promise.all([
      records("GetVisit", { visit_id: visitId }),
      records("ListTrials", { visit_id: visitId, page: { size: 500 } }),
    ]);
    last = { visit, trials };
  }
  await load().catch((error) => {
    if (visit?.id !== visitId) throw error;
    trouble(error.message);
  });
  if (visit.signature) location.replace(`#/visit/${visitId}`);

  const current = () => itemNamed(chosenItem) ?? about.items.find((item) => !entryOf(visit, side, item.name));
  const place = () => ({ visit_id: visitId, item: (current() ?? about.items[0]).name, side });
  const attemptState = () => (live.item === current()?.name ? live.attempt?.state : undefined);
  const latestTrial = () => trials.find((trial) => trial.item === current()?.name && trial.side === wireSide(side));
  const shownResult = () => (assessed?.id === latestTrial()?.id && !["capturing", "scoring", "failed"].includes(attemptState()) ? assessed : null);
  // A skip is put forward straight after its deciding score. Later it stays in the list.
  const offeredSkip = () =>
    !chosenItem && !attemptState() && !latestTrial() &&
    visit.skips.find((skip) => skip.side === wireSide(side) && skip.subscale === current()?.subscale && !declined.has(skip.subscale) &&
      about.items.filter((item) => item.subscale === skip.subscale).length - skip.items.length <= (skip.score || skip.subscale === "gross" ? 1 : 2));
  const credited = () => SUBSCALES.filter((name) =>
    visit.entries.some((e) => e.side === wireSide(side) && e.kind === "ENTRY_KIND_CREDITED" && itemNamed(e.item).subscale === name));

  async function change(request) {
    last.visit = visit = (await records("UpdateVisit", { visit_id: visitId, ...request })).visit;
    chosenItem = undefined;
    history.replaceState(null, "", `#/run/${visitId}/${side}`);
  }
  async function enter(kind, score) {
    const trial = score === undefined ? null : shownResult();
    if (attemptState() === "capturing") await call("interrupt");
    // A trial that could not be seen says nothing about a score given by eye.
    const trial_id = trial?.assessment.gates[0].passed ? trial.id : "";
    await change({ entries: [{ side: wireSide(side), item: current().name, kind, score, trial_id }] });
  }
  const confirm = (score) => enter("ENTRY_KIND_PERFORMED", score);
  const start = () => call("start", place());
  const subscaleOf = (subscale) => ({ side: wireSide(side), subscale });
  const undoSkip = (subscale) => change({ undo_skip: subscaleOf(subscale) }).then(() => declined.add(subscale));

  const act = guarded(async (action) => {
    if (!action || busy) return;
    busy = true;
    try {
      trouble("");
      await action();
      await refresh();
    } finally {
      busy = false;
      pedal.focus({ preventScroll: true });
    }
  });

  function currentStage() {
    const [item, skip, result, state] = [current(), offeredSkip(), shownResult(), attemptState()];
    if (!item) return { status: `✓ Total ${totalText(visit, side, "total")} of 57`, tone: "good", main: ["Finish and sign", () => (location.hash = `#/visit/${visitId}`)] };
    if (state === "capturing") return { status: `● Recording ${Math.floor(live.attempt.seconds)} s`, tone: "busy", main: ["End the attempt", () => call("end")], other: ["Cancel", () => call("interrupt")] };
    if (state === "scoring" && Date.now() - scoringSince < SERVER_LATE_MS) return { status: "Scoring…", tone: "" };
    if (state === "scoring") {
      const next = about.items[about.items.indexOf(item) + 1];
      return { status: "Saved, to be scored later", tone: "warn", findings: ["The server is away or behind."], main: next && ["Next item", () => (location.hash = `#/run/${visitId}/${side}/${next.name}`)] };
    }
    if (state === "failed") return { status: "✕ Not scored", tone: "warn", findings: [live.attempt.problem], main: ["Redo", start] };
    if (result) return resultStage(result.assessment, { confirm, redo: start });
    if (skip) return skipStage(skip, { accept: () => change({ skip: subscaleOf(skip.subscale) }), decline: () => declined.add(skip.subscale) });
    const problem = live.item === item.name ? live.problem : "Looking…";
    return { status: problem ? "○ Not ready" : "✓ Ready", tone: problem ? "warn" : "good", findings: problem ? [problem] : [], main: ["Start", start] };
  }

  function itemList() {
    const rows = SUBSCALES.flatMap((name) => [
      row([capital(name), " ",
        credited().includes(name) && button("Undo skip", () => act(() => undoSkip(name)), { class: "link", "aria-label": `Undo skip of ${name}` }),
        visit.skips.some((s) => s.side === wireSide(side) && s.subscale === name) && button("Skip the rest", () => act(() => change({ skip: subscaleOf(name) })), { class: "link", "aria-label": `Skip the rest of ${name}` }),
      ], [totalText(visit, side, name)], { class: "sum" }),
      ...about.items.filter((item) => item.subscale === name).map((item) =>
        row(h("a", { href: `#/run/${visitId}/${side}/${item.name}` }, item.title), [entryText(entryOf(visit, side, item.name))], { "aria-current": item === current() && "step" })),
    ]);
    const other = side === "left" ? "right" : "left";
    return [
      table([[userText(visit.patient.code), `, ${side} arm`], "Score"], [rows, row("Total", [totalText(visit, side, "total")], { class: "sum" })], { class: "items" }),
      h("p", { class: "row" }, h("a", { href: `#/run/${visitId}/${other}` }, `${capital(other)} arm`), h("a", { href: `#/visit/${visitId}` }, "Finish and sign")),
    ];
  }

  function draw() {
    const item = current();
    stage = currentStage();
    const heard = shownResult()?.assessment.phases ?? (["capturing", "scoring"].includes(attemptState()) ? live.attempt.phases : []);
    Object.assign(status, { className: `status ${stage.tone}` });
    if (status.textContent !== stage.status) status.textContent = stage.status;
    const picture = JSON.stringify([item?.name, stage.findings, stage.main?.[0], stage.other?.[0], heard, visit.entries]);
    if (picture === drawn) return; // or the focus would be lost five times a second
    drawn = picture;
    const isOffer = stage.status.startsWith("Skip");
    heading.textContent = isOffer ? `${capital(item.subscale)} subscale` : item ? item.title : `The ${side} arm is done`;
    setUp.textContent = item && !isOffer ? `${capital(side)} arm. ${item.set_up}` : "";
    pedal.replaceChildren(stage.main?.[0] ?? "Wait", " ", h("kbd", {}, "Space"));
    panel.replaceChildren(h("div", { class: "stack" },
      item && !isOffer && h("ul", { class: "phases" }, phaseLights(item, heard, attemptState() !== "capturing")),
      stage.findings?.length > 0 && h("ul", { class: "findings" }, stage.findings.map((text) => h("li", {}, text)))));
    others.replaceChildren(...[
      stage.other && button([stage.other[0], " ", h("kbd", {}, "hold Space")], () => act(stage.other[1])),
      ...(item && !isOffer ? [0, 1, 2, 3] : []).map((score) => button(["Give ", h("kbd", {}, String(score))], () => act(() => confirm(score)))),
      item && !isOffer && button(["Not tested ", h("kbd", {}, "N")], () => act(() => enter("ENTRY_KIND_NOT_TESTED"))),
      credited().length > 0 && button(["Undo skip ", h("kbd", {}, "U")], () => act(() => undoSkip(credited().at(-1)))),
    ].filter(Boolean));
    list.replaceChildren(...itemList());
  }

  async function refresh() {
    const [asked, before] = [place(), attemptState()];
    const found = { ...(await call("live", { ...asked, shown: live.version })), item: asked.item };
    if (asked.item !== place().item) return;
    if (found.attempt?.state === "scoring" && before !== "scoring") scoringSince = Date.now();
    if (found.attempt?.state === "stored" && !trials.some((trial) => trial.id === found.attempt.trial_id)) await load();
    const wanted = latestTrial();
    if (wanted && wanted.id !== assessed?.id) assessed = (await records("GetTrial", { trial_id: wanted.id })).trial;
    live = found;
    if (found.views) await drawViews(views, found.views);
    draw();
  }

  async function poll() {
    let failed = false;
    while (!signal.aborted) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS[attemptState()] ?? POLL_MS.other));
      if (busy || signal.aborted) continue;
      await refresh().then(() => failed && ((failed = false), trouble("")), (error) => ((failed = true), trouble(error.message)));
    }
  }

  listenToPedal(signal, {
    tap: () => act(stage.main?.[1]),
    hold: () => act(stage.other?.[1]),
    shortcut(key) {
      if (key === "u" && credited().length) act(() => undoSkip(credited().at(-1)));
      if (!current() || offeredSkip()) return;
      if (/^[0-3]$/.test(key)) act(() => confirm(Number(key)));
      if (key === "n") act(() => enter("ENTRY_KIND_NOT_TESTED"));
    },
  });
  await guarded(refresh)();
  draw();
  poll();
  return h("div", { class: "run" }, h("div", { class: "stack" }, heading, setUp, views, status, panel, h("div", {}, pedal, others)), list);
}
