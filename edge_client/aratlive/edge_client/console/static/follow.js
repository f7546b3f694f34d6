// Keeps a page in step with the console, which alone holds a visit's state.
import { call, redrawPage } from "./api.js";
import { button, h, trouble } from "./dom.js";

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Runs `refresh` until the page is left. An error is shown for as long as it lasts.
export async function poll(signal, periodMs, refresh) {
  let failed = false;
  while ((await pause(periodMs()), !signal.aborted)) {
    try {
      await refresh();
      if (failed) trouble("");
      failed = false;
    } catch (error) {
      failed = true;
      if (signal.aborted) return;
      trouble(error.message);
      if (error.isErased) redrawPage(); // which takes it off the screen
    }
  }
}

// Calls `draw` with each new view of the visit. An action carries the version that was on the screen when it was
// asked for, and the console refuses it if that is out of date.
export async function followVisit(signal, page, visitId, periodMs, draw) {
  let [drawn, turn, acting] = ["", 0, Promise.resolve()];
  const followed = { view: null, isActing: false, act, refresh };

  function show(view) {
    followed.view = view;
    if (JSON.stringify(view) === drawn || signal.aborted) return;
    drawn = JSON.stringify(view);
    draw(view);
  }
  async function refresh() {
    const asked = ++turn;
    const view = await call(`${page}/${visitId}`);
    if (asked === turn) show(view); // or an action has answered since, with something newer
  }
  async function send(action) {
    trouble("");
    followed.isActing = true;
    turn += 1;
    try {
      show(await call(`act/${visitId}?page=${page}`, action));
    } catch (error) {
      refresh().catch(() => {}); // the poll reports it if the console has gone
      throw error;
    } finally {
      followed.isActing = false;
    }
  }
  function act(action) {
    const sent = acting.then(send.bind(null, { seen: followed.view.version, ...action }));
    acting = sent.catch(() => {});
    return sent;
  }

  followed.view = await call(`${page}/${visitId}`);
  followed.begin = () => {
    show(followed.view);
    poll(signal, () => periodMs(followed.view), () => followed.isActing || refresh());
  };
  return followed;
}

// What stands between the visit and the server: a warning, and the changes that clashed with somebody else's.
export function notices(view, act) {
  return [
    view.warning && h("p", { class: "notice" }, view.warning),
    view.conflicts.map(({ id, words, can_insist }) => h("p", { class: "notice conflict row" },
      h("bdi", {}, words),
      can_insist && button("Use mine", () => act({ name: "insist", id })),
      button(can_insist ? "Keep theirs" : "Dismiss", () => act({ name: "concede", id })))),
  ];
}
