// Draws camera views and skeletons.
import { about } from "./api.js";
import { h } from "./dom.js";

export const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
export const figure = (name, attributes = {}) =>
  h("figure", {}, h("canvas", { role: "img", "aria-label": name, ...attributes }), h("figcaption", {}, name));

export async function drawJpeg(canvas, base64) {
  const picture = base64 ? await createImageBitmap(new Blob([bytesOf(base64)])) : null;
  Object.assign(canvas, { width: picture?.width ?? 320, height: picture?.height ?? 240 });
  if (picture) canvas.getContext("2d").drawImage(picture, 0, 0);
  picture?.close();
}

// A point is [x, y] in the canvas, or null where it was not seen.
export function drawBones(canvas, points, bones, colour, width) {
  const pen = Object.assign(canvas.getContext("2d"), { strokeStyle: colour, lineWidth: width, lineCap: "round" });
  pen.beginPath();
  for (const [a, b] of bones.filter(([from, to]) => points[from] && points[to])) {
    pen.moveTo(...points[a]);
    pen.lineTo(...points[b]);
  }
  pen.stroke();
}

export async function drawViews(holder, views) {
  if (holder.dataset.names !== JSON.stringify(views.map((view) => view.name))) {
    holder.dataset.names = JSON.stringify(views.map((view) => view.name));
    holder.replaceChildren(...views.map((view) => figure(view.name)));
  }
  const canvases = holder.querySelectorAll("canvas");
  for (const [index, view] of views.entries()) {
    const canvas = canvases[index];
    await drawJpeg(canvas, view.jpeg);
    for (const [part, colour] of [["body", "#fff"], ["hand", "#2cff8f"]]) {
      const points = view[part].map(([x, y, visibility]) => (visibility > 0.5 ? [x * canvas.width, y * canvas.height] : null));
      drawBones(canvas, points, about.bones[part], colour, canvas.width / 170);
    }
  }
}
