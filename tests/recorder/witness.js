// A witness inside the recording page, which notes when the camera took each frame and when each
// dot appeared. It shares no code, and no source of time but performance.now(), with the page.

window.witness = { frames: [], dots: [] };

// Read every frame straight from the camera's track. Each shows its number as a row of 16 blocks.
const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  const stream = await getUserMedia(wanted);
  readFrames(stream.getVideoTracks()[0].clone());
  return stream;
};

async function readFrames(track) {
  for await (const frame of new MediaStreamTrackProcessor({ track, maxBufferSize: 3 }).readable) {
    const arrivedMs = performance.now();
    const pixels = new Uint8Array(frame.allocationSize());
    await frame.copyTo(pixels); // which starts with the top row's brightness
    let number = 0;
    for (let bit = 0; bit < 16; bit++) {
      if (pixels[Math.floor(((bit + 0.5) * frame.displayWidth) / 16)] > 128) number += 2 ** bit;
    }
    witness.frames.push({ number, takenMs: frame.timestamp / 1000, arrivedMs });
    frame.close();
  }
}

// A dot appears after it is moved or unhidden, and before two more animation frames have begun.
addEventListener("DOMContentLoaded", () => {
  const dot = document.getElementById("dot");
  new MutationObserver(async () => {
    const movedMs = performance.now();
    const { x, y, width, height } = dot.getBoundingClientRect();
    const centrePx = [x + width / 2, y + height / 2].map((side) => side * devicePixelRatio);
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    witness.dots.push({ centrePx, movedMs, shownMs: performance.now() });
  }).observe(dot, { attributeFilter: ["style", "hidden"] });
});
