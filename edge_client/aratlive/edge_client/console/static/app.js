// Shows the page that the address names. A visit's state is the console's, so a reload loses nothing.
import { about, call, isBlinded, redrawPage } from "./api.js";
import { guarded, h, refill, trouble } from "./dom.js";
import { dropErasedDrafts } from "./draft.js";
import { homePage } from "./home.js";
import { patientPage } from "./patient.js";
import { queuePage } from "./queue.js";
import { showWho } from "./rater.js";
import { runPage } from "./run.js";
import { trialPage } from "./trial.js";
import { reportPage, visitPage } from "./visit.js";

const PAGES = { "": homePage, run: runPage, visit: visitPage, report: reportPage, patient: patientPage, review: queuePage, trial: trialPage };
const [RETRY_MS, RECORDING_POLL_MS] = [2000, 1000];
const main = document.querySelector("main");
let leaving = new AbortController();

async function show() {
  if (location.hash.startsWith("#key=")) {
    localStorage.consoleKey = location.hash.slice("#key=".length);
    history.replaceState(null, "", "#/");
  }
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  let content;
  try {
    if (!about.items) Object.assign(about, await call("about"));
    const links = [...(isBlinded() ? [] : [["#/", "Visits"]]), ["#/review", "Review"]];
    refill(document.querySelector("nav"), links, () => links.map(([href, text]) => h("a", { href }, text)));
    showWho();
    const [name, ...parts] = location.hash.slice(2).split("/");
    const page = isBlinded() && name !== "trial" ? queuePage : Object.hasOwn(PAGES, name) ? PAGES[name] : homePage;
    content = await page(signal, ...parts);
  } catch (error) {
    if (signal.aborted) return;
    // The page before must not stay, since it would seem to be this one. What failed may come back.
    main.replaceChildren();
    setTimeout(() => signal.aborted || redrawPage(), RETRY_MS);
    throw error;
  }
  if (signal.aborted) return;
  trouble("");
  main.replaceChildren(content);
  (main.querySelector("[data-first]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
  showRecording();
}

// A recording is never out of sight: every other page leads back to it.
async function showRecording() {
  const { visit_id, title } = isBlinded() ? {} : await call("recording").catch(() => ({}));
  const href = `#/run/${visit_id}`;
  const isElsewhere = Boolean(visit_id) && location.hash !== href;
  refill(document.querySelector("#recording"), [isElsewhere, href, title], () => isElsewhere && h("a", { href }, `● Recording: ${title}`));
}

addEventListener("hashchange", guarded(show));
// Another tab has changed the rater, or their blinding.
addEventListener("storage", ({ key }) => {
  if (key === "blinded") main.replaceChildren();
  if (key === "blinded" || (key === "rater" && /^#\/(trial|review)/.test(location.hash))) redrawPage();
  else if (key === "rater") showWho();
});
setInterval(showRecording, RECORDING_POLL_MS);
guarded(show)().then(dropErasedDrafts);
