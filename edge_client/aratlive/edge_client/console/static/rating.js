// The rater's scores and marks, with the machine's beside them. One column is chosen, and the keys go to it.
import { button, h } from "./dom.js";
import { SCORES, capital, scoreText } from "./words.js";

export const ELEMENT_KEYS = ["q", "w", "e", "r"];
const MARKS = { "": "", impaired: "impaired", unimpaired: "normal" };
const NEXT_MARK = { "": "impaired", impaired: "unimpaired", unimpaired: "" };
const markOf = (part, code) => ["impaired", "unimpaired"].find((list) => part[list].includes(code)) ?? "";

// Column 0 is the task, and the rest are its phases.
export function ratingGrid({ item, work, machine, onChange, onChoose }) {
  const parts = [work, ...work.phases];
  const painters = [];
  let chosen = 0;

  function paint() {
    painters.forEach((one) => one());
  }
  function change(column, edit) {
    chosen = column;
    edit(parts[column]);
    paint();
    onChange();
  }
  const setScore = (column, score) => change(column, (part) => (part.score = score));
  const cycleMark = (column, code) => change(column, (part) => {
    const mark = NEXT_MARK[markOf(part, code)];
    for (const list of ["impaired", "unimpaired"]) part[list] = [...part[list].filter((other) => other !== code), ...(list === mark ? [code] : [])];
  });

  function scoreButton(column, score) {
    const element = button(String(score), () => setScore(column, parts[column].score === score ? undefined : score));
    painters.push(() => element.setAttribute("aria-pressed", parts[column].score === score));
    return element;
  }
  function markButton(column, [code, title]) {
    const found = machine?.elements.find((one) => one.phase === parts[column].phase && one.element === code);
    const words = h("b");
    const element = button(
      [h("span", {}, capital(title), found && h("small", { class: found.implicated ? "implicated" : "" }, ` ${Math.round(100 * found.probability)}%`)), " ", words],
      () => cycleMark(column, code));
    painters.push(() => {
      const mark = markOf(parts[column], code);
      [element.className, words.textContent] = [`mark ${mark}`, MARKS[mark]];
    });
    return element;
  }
  function group(column, title, estimate, elements) {
    const element = h("div", { role: "group", "aria-label": title },
      h("p", {}, h("b", {}, title), estimate && h("small", {}, ` machine: ${scoreText(estimate)}`)),
      h("div", { class: "scores" }, SCORES.map((score) => scoreButton(column, score))),
      elements.map((one) => markButton(column, one)));
    painters.push(() => element.setAttribute("aria-current", column === chosen));
    return element;
  }

  const task = group(0, "Task", machine?.task, []);
  const phases = item.phases.map(({ phase, title, elements }, index) =>
    group(index + 1, title, machine?.phases.find((one) => one.phase === phase)?.estimate, elements));
  paint();
  return {
    task,
    phases,
    chosenPhase: () => chosen - 1,
    score: (score) => setScore(chosen, score),
    mark(index) {
      const [code] = item.phases[chosen - 1]?.elements[index] ?? [];
      if (code) cycleMark(chosen, code);
    },
    chooseNext(step) {
      chosen = (chosen + step + parts.length) % parts.length;
      paint();
      onChoose(chosen - 1);
    },
  };
}
