// A rater's work on one trial. It is kept in this browser, under their name, until it is saved.
import { raterName, records } from "./api.js";

const folded = (name) => name.normalize().toLowerCase();
export const ownRating = (trial) => trial.ratings.find((rating) => folded(rating.rater) === folded(raterName())) ?? {};

export async function dropErasedDrafts() {
  for (const key of Object.keys(localStorage).filter((name) => name.startsWith("draft "))) {
    await records("GetTrial", { trial_id: key.split(" ")[1] }).catch((error) => error.isErased && localStorage.removeItem(key));
  }
}

function workOf(rating, item) {
  const phases = item.phases.map(({ phase }) => {
    const { score, start_s, end_s, impaired = [], unimpaired = [] } = rating.phases?.find((one) => one.phase === phase) ?? {};
    return { phase, score, start_s, end_s, impaired: [...impaired], unimpaired: [...unimpaired] };
  });
  return { score: rating.score, note: rating.note ?? "", phases };
}

export function draftOf(trial, item) {
  const keyFor = (name) => `draft ${trial.id} ${folded(name)}`;
  const key = keyFor(raterName());
  // Work that was begun before any name was given is that of the first name given.
  const kept = localStorage.getItem(key) ?? localStorage.getItem(keyFor(""));
  localStorage.removeItem(keyFor(""));
  // `seen` is the stored rating that the work began from, which is all that saving may replace.
  const draft = kept ? JSON.parse(kept) : { seen: ownRating(trial), work: workOf(ownRating(trial), item) };
  draft.isChanged = () => JSON.stringify(draft.work) !== JSON.stringify(workOf(draft.seen, item));
  draft.keep = () => (draft.isChanged() ? localStorage.setItem(key, JSON.stringify(draft)) : draft.drop());
  draft.drop = () => localStorage.removeItem(key);
  draft.rating = () => {
    const isRated = (part) => [part.score, part.start_s, part.end_s].some((value) => value !== undefined) || part.impaired.length || part.unimpaired.length;
    return { ...draft.work, phases: draft.work.phases.filter(isRated) };
  };
  draft.keep();
  return draft;
}
