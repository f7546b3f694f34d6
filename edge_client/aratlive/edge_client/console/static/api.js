// Calls to the console, and what it says of itself.

export const about = {};

export async function call(path, body = {}) {
  const headers = {
    "Content-Type": "application/json",
    "Console-Key": localStorage.consoleKey ?? "",
    "Console-Rater": encodeURIComponent(localStorage.rater ?? ""),
    ...(localStorage.blinded && { "Console-Blinded": "1" }),
  };
  // An action is kept alive, so that one made as the page closes still arrives.
  const response = await fetch(`/api/${path}`, { method: "POST", headers, body: JSON.stringify(body), keepalive: path.startsWith("act/") }).catch(() => {
    throw new Error("The console has stopped. Start it again, and this page carries on.");
  });
  if (response.ok) return response.json();
  if (response.status === 403) throw new Error("Open the address that `aratlive console` printed.");
  const { error, stale, erased } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? response.statusText), { isStale: stale, isErased: erased });
}

export const records = (method, request) => call(`records/${method}`, request);
export const isBlinded = () => about.blinded || Boolean(localStorage.blinded);
export const raterName = () => about.caller || localStorage.rater || "";
export const redrawPage = () => dispatchEvent(new Event("hashchange"));
