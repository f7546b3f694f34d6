// Who is at the keyboard.
import { about, isBlinded, raterName } from "./api.js";
import { field, h, userText } from "./dom.js";

export function showWho() {
  const notes = [about.demo && "Demo with rendered patients", isBlinded() && "Blinded"].filter(Boolean);
  document.querySelector("#who").replaceChildren(...notes.map((note) => `${note} · `), userText(raterName() || "No name yet"));
}

export function nameField(onChange = () => {}, attributes = {}) {
  const input = h("input", { required: true, maxlength: 64, value: raterName(), readonly: Boolean(about.caller), "data-first": !raterName() });
  input.addEventListener("input", () => {
    localStorage.rater = input.value.trim();
    showWho();
  });
  input.addEventListener("change", onChange);
  return field("Your name", input, attributes);
}
