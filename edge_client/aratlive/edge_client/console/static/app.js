// Shows the page that the address names. All lasting state is the server's, so a reload loses nothing.
import { about, call, isBlinded, raterName } from "./api.js";
import { guarded, h, trouble, userText } from "./dom.js";
import { homePage } from "./home.js";
import { queuePage } from "./queue.js";
import { runPage } from "./run.js";
import { trialPage } from "./trial.js";
import { reportPage, visitPage } from "./visit.js";

const PAGES = { "": homePage, run: runPage, visit: visitPage, report: reportPage, review: queuePage, trial: trialPage };
const main = document.querySelector("main");
let leaving = new AbortController();

async function show() {
  if (location.hash.startsWith("#key=")) {
    localStorage.consoleKey = location.hash.slice("#key=".length);
    history.replaceState(null, "", "#/");
  }
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  trouble("");
  if (!about.items) Object.assign(about, await call("about"));
  const [name, ...parts] = location.hash.slice(2).split("/");
  const page = isBlinded() && name !== "trial" ? queuePage : Object.hasOwn(PAGES, name) ? PAGES[name] : homePage;
  const content = await page(signal, ...parts);
  if (signal.aborted) return;
  const links = [...(isBlinded() ? [] : [["#/", "Visits"]]), ["#/review", "Review"]];
  document.querySelector("nav").replaceChildren(...links.map(([href, text]) => h("a", { href }, text)));
  const notes = [about.demo && "Demo with rendered patients", isBlinded() && "Blinded"].filter(Boolean);
  document.querySelector("#who").replaceChildren(...notes.map((note) => `${note} · `), userText(raterName() || "No name yet"));
  main.replaceChildren(content);
  (main.querySelector("[data-first]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", guarded(show));
guarded(show)();
