// Open the camera, and encode its frames with their times on the page's clock, performance.now().
//
// MediaRecorder is not used, because it does not say when its first frame was taken.

import { webmFile } from "./webm.js";

const KEY_FRAME_INTERVAL_MS = 2000;
const MAX_WAITING_FRAMES = 4; // a frame that waits for the encoder holds one of the camera's buffers

const CAMERA_FAULTS = {
  NotAllowedError:
    "The camera was refused. Allow it with the icon beside the address, and for this browser in " +
    "the system's privacy settings.",
  NotFoundError: "No camera was found. Plug one in, or switch it on.",
  NotReadableError: "The camera cannot be started. Close any other program that uses it.",
};

// Show a camera in a video element, and return its track. An error's message says what to do.
export async function openCamera(video, deviceId) {
  if (!window.VideoEncoder || !video.requestVideoFrameCallback) {
    throw new Error("This browser cannot record. Open the address in a current Chrome or Edge.");
  }
  closeCamera(video);
  const wanted = { width: 1280, height: 720, frameRate: 30 };
  if (deviceId) wanted.deviceId = { exact: deviceId };
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: wanted });
  } catch (error) {
    throw new Error(CAMERA_FAULTS[error.name] ?? `The camera cannot be opened: ${error.name}.`);
  }
  return video.srcObject.getVideoTracks()[0];
}

export function closeCamera(video) {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
}

export async function snapshot(video) {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.8 });
}

// A take is one video. It records between `resume` and `pause`, and a pause is a gap in its times.
export class Take {
  firstFrameMs = null; // on the page's clock
  lastFrameMs = -Infinity;
  error = null; // the encoder's, which ends the take

  #video;
  #size;
  #encoder;
  #callback;
  #frames = [];
  #keyFrameMs = -Infinity;

  constructor(video, bitsPerS) {
    this.#video = video;
    this.#size = { width: video.videoWidth, height: video.videoHeight };
    this.#encoder = new VideoEncoder({
      output: (chunk) => this.#keep(chunk),
      error: (error) => (this.error = error),
    });
    this.#encoder.configure({
      codec: "vp8",
      ...this.#size,
      bitrate: bitsPerS,
      latencyMode: "realtime",
    });
  }

  resume() {
    this.#callback = this.#video.requestVideoFrameCallback((_, metadata) => {
      this.resume();
      if (!this.error && this.#encoder.encodeQueueSize < MAX_WAITING_FRAMES) this.#encode(metadata);
    });
  }

  pause() {
    this.#video.cancelVideoFrameCallback(this.#callback);
  }

  framesBetween(startMs, endMs) {
    const takenMs = this.#frames.map((frame) => this.firstFrameMs + frame.timeMs);
    return takenMs.filter((timeMs) => startMs <= timeMs && timeMs < endMs).length;
  }

  // Return the WebM file.
  async finish() {
    await this.#encoder.flush();
    return webmFile(this.#frames, this.#size.width, this.#size.height);
  }

  #encode(metadata) {
    const shown = new VideoFrame(this.#video);
    const takenMs = captureTimeMs(shown, metadata);
    if (takenMs >= this.lastFrameMs + 1) {
      this.firstFrameMs ??= takenMs;
      this.lastFrameMs = takenMs;
      const keyFrame = takenMs >= this.#keyFrameMs + KEY_FRAME_INTERVAL_MS;
      if (keyFrame) this.#keyFrameMs = takenMs;
      const timestamp = 1000 * Math.round(takenMs - this.firstFrameMs);
      const frame = new VideoFrame(shown, { timestamp });
      this.#encoder.encode(frame, { keyFrame });
      frame.close();
    }
    shown.close();
  }

  #keep(chunk) {
    const data = new ArrayBuffer(chunk.byteLength);
    chunk.copyTo(data);
    this.#frames.push({ timeMs: chunk.timestamp / 1000, isKey: chunk.type === "key", data });
  }
}

// On a busy computer, the video may already show a later frame than the one that its callback
// describes. That frame's own timestamp says how much later, though it cannot be later than now.
function captureTimeMs(frame, metadata) {
  const describedMs = metadata.captureTime ?? metadata.presentationTime;
  const laterByMs = Math.max(frame.timestamp / 1000 - 1000 * metadata.mediaTime, 0);
  return Math.min(describedMs + laterByMs, performance.now());
}
