// The wire's values in a clinician's words.
import { about } from "./api.js";

export const PHASES = { PHASE_IP: "Reach", PHASE_T: "Grasp", PHASE_MTR: "Transport", PHASE_PR: "Release" };
export const SUBSCALES = ["grasp", "grip", "pinch", "gross"];
export const SCORES = [0, 1, 2, 3].map((score) => [score, String(score)]);

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const sideName = (side) => side.slice("SIDE_".length).toLowerCase();
export const wireSide = (name) => `SIDE_${name.toUpperCase()}`;
export const itemNamed = (name) => about.items.find((item) => item.name === name);
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const phaseTitle = (phase, item) => (phase === "PHASE_PR" && item.subscale === "gross" ? "Touch" : PHASES[phase]);
// Rounded down, so that it never claims certainty.
export const confidence = (estimate) => `${Math.min(Math.floor(100 * Math.max(...estimate.probabilities)), 99)}%`;
export const scoreText = (estimate) => (estimate.score === undefined ? "no score" : `${estimate.score} (${confidence(estimate)})`);
export const entryOf = (visit, side, item) => visit.entries.find((entry) => entry.side === wireSide(side) && entry.item === item);

export function entryText(entry) {
  if (!entry) return "–";
  if (entry.kind === "ENTRY_KIND_NOT_TESTED") return "not tested";
  return `${entry.score}${entry.kind === "ENTRY_KIND_CREDITED" ? " by skip" : entry.trial_id ? "" : " by hand"}`;
}

export function totalText(visit, side, name) {
  const total = visit.totals.find((one) => one.side === wireSide(side) && one.name === name);
  return !total ? "–" : total.low === total.high ? String(total.low) : `${total.low} to ${total.high}`;
}
