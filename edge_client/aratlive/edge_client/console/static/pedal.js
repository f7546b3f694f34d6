// One key does two things: a tap takes the main action, and a hold takes the other.
const KEYS = [" ", "Enter", "PageDown", "ArrowRight"];
const OTHER_KEYS = ["PageUp", "ArrowLeft", "Backspace", "r", "R"];
const HOLD_MS = 700;

export function listenToPedal(signal, { tap, hold, shortcut }) {
  let timer = null;
  const cancel = () => {
    clearTimeout(timer);
    timer = null;
  };
  // Space and Enter still work any other button or link that has the focus.
  const isOurs = (event) => KEYS.includes(event.key) && (KEYS.indexOf(event.key) > 1 || !event.target.matches("a, button:not(#pedal)"));
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.altKey || event.metaKey) return;
    if (isOurs(event)) {
      event.preventDefault();
      if (!event.repeat) {
        cancel();
        timer = setTimeout(() => (cancel(), hold()), HOLD_MS);
      }
    } else if (!event.repeat && OTHER_KEYS.includes(event.key)) {
      event.preventDefault();
      hold();
    } else if (!event.repeat) shortcut(event);
  }, { signal });
  addEventListener("keyup", (event) => {
    if (!isOurs(event)) return;
    event.preventDefault();
    if (timer !== null) (cancel(), tap());
  }, { signal });
  addEventListener("blur", cancel, { signal });
  signal.addEventListener("abort", cancel);
}
