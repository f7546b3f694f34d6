// Builds elements. Text only ever becomes a text node, so a name or note cannot be markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), guarded(value));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null && child !== ""));
  return element;
}

const filledFrom = new WeakMap();

// Rebuilds a part of a page only when what it shows has changed, so that the focus and any typing stay put.
export function refill(element, shown, build) {
  if (filledFrom.get(element) === JSON.stringify(shown)) return;
  filledFrom.set(element, JSON.stringify(shown));
  element.replaceChildren();
  fill(element, {}, [build()]);
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const button = (text, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, text);
export const field = (text, control, attributes = {}) => h("label", attributes, text, control);
export const tick = (text, box) => h("label", { class: "tick" }, box, text);
export const userText = (text) => h("bdi", {}, text);

export function form(submit, ...children) {
  const element = h("form", { class: "stack", onsubmit: submit }, children);
  element.addEventListener("submit", (event) => event.preventDefault());
  return element;
}

export const choice = (options, chosen, attributes = {}) =>
  h("select", attributes, options.map(([value, text]) => h("option", { value, selected: String(chosen ?? "") === String(value) }, text)));

export const table = (headings, rows, attributes = {}) =>
  h("table", attributes, h("thead", {}, h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text)))), h("tbody", {}, rows));

export const row = (heading, cells, attributes = {}) =>
  h("tr", attributes, h("th", { scope: "row" }, heading), cells.map((cell) => h("td", {}, cell)));

export function trouble(text) {
  const banner = document.querySelector("#trouble");
  banner.textContent = text;
  banner.hidden = !text;
}

export const guarded = (action) => async (...given) => {
  try {
    await action(...given);
  } catch (error) {
    trouble(error.message);
  }
};

// A table that fetches a page at a time.
export async function pagedTable(headings, fetchPage, none) {
  const element = table(headings, []);
  let token = "";
  const more = button("Show more", addPage);
  async function addPage() {
    more.disabled = true;
    const [rows, next] = await fetchPage(token).finally(() => (more.disabled = false));
    element.tBodies[0].append(...rows);
    [token, more.hidden] = [next, !next];
  }
  await addPage();
  return element.tBodies[0].rows.length ? [element, more] : h("p", {}, none);
}
