// Show the targets on the whole screen, and note when each one was there.

import { Take } from "./camera.js";

const LEAD_IN_MS = 2000; // the window also takes a moment to grow to the screen's size

const stage = document.getElementById("stage");
const leadIn = document.getElementById("lead-in");
const dot = document.getElementById("dot");

// This error means that the person has looked away from the targets, and may go on later.
export class Paused extends Error {}

// A sitting is one person's way through the targets, with any number of pauses.
export class Sitting {
  shown = []; // each target that was shown in full, as {xPx, yPx, startMs, endMs}

  #plan;
  #take;
  #screenPx = null;
  #interruption = null;

  constructor(plan, video) {
    this.#plan = plan;
    this.#take = new Take(video, plan.bits_per_s);
  }

  // Show the targets that are left. `checkScreen` gets the screen's size, and may refuse it.
  // After `Paused`, this can be called again. After any other error, the sitting is of no use.
  async run(checkScreen) {
    const listeners = new AbortController();
    this.#interruption = null;
    leadIn.hidden = false;
    try {
      await stage.requestFullscreen();
      this.#pauseOnLeaving(listeners.signal);
      this.#take.resume();
      await this.#waitUntil(performance.now() + LEAD_IN_MS);
      this.#screenPx ??= screenSizePx();
      await checkScreen(this.#screenPx);
      leadIn.hidden = true;
      for (const target of this.#plan.targets.slice(this.shown.length)) {
        this.shown.push(await this.#show(target));
      }
    } finally {
      listeners.abort();
      this.#take.pause();
      dot.hidden = true;
      if (document.fullscreenElement) document.exitFullscreen();
    }
  }

  // Return the two files. The targets' times count from the video's first frame.
  async files() {
    // With three decimals, a spreadsheet's 5,402 could not be told from five thousand.
    const seconds = (timeMs) => ((timeMs - this.#take.firstFrameMs) / 1000).toFixed(4);
    const header = ["time_s", "end_s", "x_px", "y_px", "screen_width_px", "screen_height_px"];
    const screen = [...this.#screenPx];
    if (this.#plan.screen_mm) {
      header.push("screen_width_mm", "screen_height_mm");
      screen.push(...this.#plan.screen_mm);
    }
    const rows = this.shown.map(({ startMs, endMs, xPx, yPx }) => {
      return [seconds(startMs), seconds(endMs), xPx, yPx, ...screen];
    });
    const lines = [header, ...rows].map((cells) => `${cells.join(",")}\n`);
    return { video: await this.#take.finish(), targets: new Blob(lines, { type: "text/csv" }) };
  }

  // Return how many frames a second were recorded while the targets were shown.
  frameRateHz() {
    let [frames, totalMs] = [0, 0];
    for (const { startMs, endMs } of this.shown) {
      frames += this.#take.framesBetween(startMs, endMs);
      totalMs += endMs - startMs;
    }
    return (1000 * frames) / totalMs;
  }

  #pauseOnLeaving(signal) {
    const pause = (reason) => {
      this.#interruption ??= new Paused(reason);
      this.#take.pause(); // a hidden tab gets no animation frame, so `run` may not notice for long
    };
    const onChange = () => {
      if (document.hidden) pause("the page was hidden");
      if (!document.fullscreenElement) pause("full screen was left");
    };
    document.addEventListener("visibilitychange", onChange, { signal });
    document.addEventListener("fullscreenchange", onChange, { signal });
    window.addEventListener("blur", () => pause("another window came to the front"), { signal });
  }

  async #show([x, y]) {
    const [xPx, yPx] = [Math.round(x * this.#screenPx[0]), Math.round(y * this.#screenPx[1])];
    dot.style.left = `${xPx / devicePixelRatio}px`;
    dot.style.top = `${yPx / devicePixelRatio}px`;
    dot.hidden = false;
    // The dot is drawn in the first of these frames, and is on the screen when the second begins.
    await nextFrameMs();
    const startMs = await nextFrameMs();
    const endMs = await this.#waitUntil(startMs + 1000 * this.#plan.target_s);

    if (String(screenSizePx()) !== String(this.#screenPx)) {
      throw new Error("The screen's size has changed.");
    }
    if (this.#take.error) throw new Error(`The video cannot be encoded: ${this.#take.error}`);
    if (this.#take.lastFrameMs < startMs) throw new Paused("the camera gave no pictures");
    return { xPx, yPx, startMs, endMs };
  }

  // Return the time of the first animation frame from `endMs` on, unless the person leaves.
  async #waitUntil(endMs) {
    while (true) {
      const nowMs = await nextFrameMs();
      if (this.#interruption) throw this.#interruption;
      if (nowMs >= endMs) return nowMs;
    }
  }
}

function nextFrameMs() {
  // On a busy computer, the time that the callback is given may be well in the past.
  return new Promise((resolve) => requestAnimationFrame(() => resolve(performance.now())));
}

// These are the screen's own pixels, whatever the browser's zoom is.
function screenSizePx() {
  const { width, height } = stage.getBoundingClientRect();
  return [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
}
