// The wire's values in a clinician's words.
import { about } from "./api.js";

export const SIDES = ["left", "right"];
export const SUBSCALES = ["grasp", "grip", "pinch", "gross"];
export const SCORES = [0, 1, 2, 3];
const MEASURES = { sparc: "smoothness (SPARC)", ldlj: "jerk (LDLJ)" };

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const sideName = (side) => side.slice("SIDE_".length).toLowerCase();
export const itemNamed = (name) => about.items.find((item) => item.name === name);
export const itemsOf = (subscale) => about.items.filter((item) => item.subscale === subscale);
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const phaseTitle = (phase, item) => item.phases.find((one) => one.phase === phase)?.title;
// Rounded down, so that it never claims certainty.
export const confidence = (estimate) => `${Math.min(Math.floor(100 * Math.max(...estimate.probabilities)), 99)}%`;
export const scoreText = (estimate) => (estimate.score === undefined ? "no score" : `${estimate.score} (${confidence(estimate)})`);
export const totalText = (view, side, name) => view.totals[side]?.[name] ?? "–";
export const measureText = ({ name, value, sigma, unit }) =>
  `${MEASURES[name] ?? name.replaceAll("_", " ")} ${value.toFixed(2)} ± ${sigma.toFixed(2)} ${unit === "1" ? "" : unit}`.trim();

// Assessments that version 0.1.0 stored name a phase by its code.
export const withPhaseTitles = (text, item) =>
  text.replace(/\b(IP|T|MTR|PR)\b/g, (code) => phaseTitle(`PHASE_${code}`, item) ?? code);
