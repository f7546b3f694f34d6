// Plays a trial's views, or its skeleton if no video was kept.
import { call } from "./api.js";
import { skeletons } from "./charts.js";
import { button, guarded, h } from "./dom.js";
import { drawJpeg, figure } from "./pictures.js";
import { FRAME_S } from "./timeline.js";

// `onSeek` is told each time shown. Video comes a page at a time, so a long trial opens at once.
export async function player(signal, trial, movement, onSeek) {
  const frames = [];
  let token = "";
  async function loadPage() {
    const page = await call(`video/${trial.id}?token=${token}`);
    frames.push(...page.frames);
    token = page.next_token;
  }
  if (trial.video_cameras.length) await loadPage();
  while (token && !movement) await loadPage(); // nothing else says how long it is
  const seconds = movement ? (movement.joints_m.length - 1) / movement.rate_hz : (frames.at(-1)?.time_s ?? 0);
  const videos = trial.video_cameras.map((camera) => figure(camera.name));
  const [figures, drawSkeleton] = movement && !frames.length ? skeletons(movement) : [videos, () => {}];
  const views = h("div", { class: "views" }, figures);
  const enlarge = (chosen) => figures.forEach((one) => one.classList.toggle("large", one === chosen));
  const enlargeNext = () => enlarge(figures[(figures.findIndex((one) => one.matches(".large")) + 1) % figures.length]);
  figures.forEach((one) => one.addEventListener("click", () => enlarge(one)));
  enlargeNext();
  const slider = h("input", { type: "range", min: 0, max: seconds, step: "any", value: 0, "aria-label": "Time", oninput: () => show(Number(slider.value)) });
  const clock = h("span", { class: "clock" });
  let [now_s, playing, drawn, isDrawing] = [0, null, null, false];

  const frameIndex = () => Math.max(frames.findLastIndex((frame) => frame.time_s <= now_s + 1e-3), 0);
  async function drawVideo() {
    if (isDrawing) return; // or a slow picture could land on top of a later one
    isDrawing = true;
    try {
      while (drawn !== frames[frameIndex()]) {
        drawn = frames[frameIndex()];
        await Promise.all(videos.map((holder, view) => drawn.jpegs[view] && drawJpeg(holder.firstChild, drawn.jpegs[view])));
      }
    } finally {
      isDrawing = false;
    }
  }
  function seek(time_s) {
    now_s = Math.min(Math.max(time_s, 0), seconds);
    [slider.value, clock.textContent] = [now_s, `${now_s.toFixed(2)} s`];
    views.classList.toggle("loading", Boolean(token) && now_s > frames.at(-1).time_s);
    if (movement) drawSkeleton(Math.round(now_s * movement.rate_hz));
    if (frames.length) drawVideo();
    onSeek(now_s);
  }
  function pause() {
    clearInterval(playing);
    [playing, play.textContent] = [null, "Play"];
  }
  function show(time_s) {
    pause();
    seek(time_s);
  }
  function step(count) {
    const next = frames[frameIndex() + count];
    const onGrid_s = (Math.floor((now_s + 1e-3) / FRAME_S) + count) * FRAME_S;
    show(next && Math.abs(next.time_s - now_s) < 0.5 * Math.abs(count) ? next.time_s : onGrid_s);
  }
  function toggle() {
    if (playing) return pause();
    const zero_ms = performance.now() - 1000 * (now_s < seconds - 0.1 ? now_s : 0);
    play.textContent = "Pause";
    playing = setInterval(() => {
      seek((performance.now() - zero_ms) / 1000);
      if (now_s >= seconds) pause();
    }, 1000 * FRAME_S);
  }
  const play = button("Play", toggle, { class: "main" });
  signal.addEventListener("abort", pause);
  guarded(async () => {
    while (token && !signal.aborted) {
      await loadPage();
      seek(now_s);
    }
  })();
  const controls = h("div", { class: "controls" },
    play, button("◀", () => step(-1), { "aria-label": "A frame back" }), button("▶", () => step(1), { "aria-label": "A frame on" }), clock);
  return { views, controls, slider, seconds, hasVideo: frames.length > 0, show, step, toggle, enlargeNext, now: () => now_s };
}
