// Calls to the console, and what it says of itself.

export const about = {};

export async function call(path, body = {}) {
  const headers = {
    "Content-Type": "application/json",
    "Console-Key": localStorage.consoleKey ?? "",
    "Console-Rater": encodeURIComponent(localStorage.rater ?? ""),
    ...(sessionStorage.blinded && { "Console-Blinded": "1" }),
  };
  const response = await fetch(`/api/${path}`, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The console has stopped. Start it again, and this page carries on.");
  });
  if (response.ok) return response.json();
  if (response.status === 403) throw new Error("Open the address that `aratlive console` printed.");
  throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
}

export const records = (method, request) => call(`records/${method}`, request);
export const isBlinded = () => about.blinded || Boolean(sessionStorage.blinded);
export const raterName = () => about.caller || localStorage.rater || "";
