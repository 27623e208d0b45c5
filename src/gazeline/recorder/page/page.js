// Lead the person from the camera's preview, through the targets, to the saved recording.

import { closeCamera, openCamera, snapshot } from "./camera.js";
import { Paused, Sitting } from "./stage.js";

const FACE_CHECK_INTERVAL_MS = 400;
const MIN_GOOD_RATE_HZ = 10;
const CAMERA_LOST = "The camera was disconnected.";

const byId = (id) => document.getElementById(id);
const preview = byId("preview");
const start = byId("start");
const retry = byId("retry");
const cameras = byId("cameras");
const downloads = { video: byId("download-video"), targets: byId("download-targets") };

const plan = await (await fetch("plan")).json();
let sitting = null; // from the first click on Start until the recording is saved
let isRunning = false;

byId("person").textContent = plan.person;
byId("duration").textContent = Math.round(plan.targets.length * plan.target_s);
start.onclick = showTargets;
cameras.onchange = () => connectCamera(cameras.value);
window.onbeforeunload = (event) => {
  if (sitting) event.preventDefault(); // the browser then asks before it drops the recording
};
connectCamera();
watchFace();

async function connectCamera(deviceId) {
  retry.hidden = start.disabled = true;
  show("face", "");
  show("message", "Waiting for the camera. Allow it if the browser asks.");
  try {
    const track = await openCamera(preview, deviceId);
    track.onended = () => cameraFailed(CAMERA_LOST);
    show("message", "");
    await listCameras(track.getSettings().deviceId);
  } catch (error) {
    cameraFailed(error.message);
  }
}

function cameraFailed(message) {
  closeCamera(preview);
  if (!isRunning) setSitting(null); // a running one will stop for want of pictures
  start.disabled = true;
  show("face", "");
  offerRetry(message, () => connectCamera());
}

async function listCameras(currentId) {
  const devices = await navigator.mediaDevices.enumerateDevices();
  const found = devices.filter((device) => device.kind === "videoinput");
  cameras.replaceChildren(...found.map((device) => new Option(device.label, device.deviceId)));
  cameras.value = currentId;
  byId("camera-choice").hidden = found.length < 2;
}

// Start is allowed only while the server finds a face whose gaze it could read.
async function watchFace() {
  if (preview.videoWidth && !isRunning) {
    const picture = await snapshot(preview);
    const problem = await post("face", picture).catch((error) => error.message);
    if (preview.srcObject) {
      show("face", problem ?? "Your face is in view.", { isGood: !problem });
      start.disabled = Boolean(problem);
    }
  }
  setTimeout(watchFace, FACE_CHECK_INTERVAL_MS);
}

async function showTargets() {
  if (isRunning) return;
  isRunning = true;
  show("message", "");
  let files;
  try {
    if (!sitting) setSitting(new Sitting(plan, preview));
    await sitting.run((sizePx) => post("screen", JSON.stringify(sizePx)));
    files = await sitting.files();
  } catch (error) {
    showInterruption(error);
    return;
  } finally {
    isRunning = false;
  }
  closeCamera(preview);
  for (const id of ["instructions", "preview", "face", "start", "camera-choice"]) {
    byId(id).hidden = true;
  }
  save(files);
}

function showInterruption(error) {
  if (error instanceof Paused && preview.srcObject) {
    const done = `${sitting.shown.length} of ${plan.targets.length} targets are done`;
    show("message", `Paused, because ${error.message}. ${done}, and nothing is saved yet.`);
  } else {
    setSitting(null);
    const reason = preview.srcObject ? error.message : CAMERA_LOST;
    show("message", `${reason} Nothing was saved.`);
  }
}

function setSitting(value) {
  sitting = value;
  start.textContent = sitting ? "Continue" : "Start";
  cameras.disabled = Boolean(sitting); // one video has one camera
}

async function save(files) {
  retry.hidden = true;
  show("message", "Saving…", { isGood: true });
  try {
    const path = await post("recording", new Blob([files.targets, "\0", files.video]));
    showSaved(path, Math.round(sitting.frameRateHz()));
    sitting = null;
  } catch (error) {
    const advice = "Keep this page open. Try again, or download both files.";
    offerRetry(`The recording was not saved. ${error.message} ${advice}`, () => save(files));
  }
  for (const [kind, suffix] of Object.entries({ video: "webm", targets: "targets.csv" })) {
    downloads[kind].href ||= URL.createObjectURL(files[kind]);
    downloads[kind].download = `${plan.person}.${suffix}`;
    downloads[kind].hidden = retry.hidden;
  }
}

function showSaved(path, rateHz) {
  const saved = `Saved as ${path}, with ${rateHz} frames a second.`;
  if (rateHz >= MIN_GOOD_RATE_HZ) {
    show("message", `${saved} You can close this page.`, { isGood: true });
  } else {
    show("message", `${saved} That is few. Add light, close other programs, and record again.`);
  }
}

// Return the server's answer, or throw its reason for refusing.
async function post(name, body) {
  const response = await fetch(name, { method: "POST", body }).catch(() => {
    throw new Error("gazeline record does not answer. Is it still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer);
  return answer;
}

function offerRetry(message, action) {
  show("message", message);
  retry.onclick = action;
  retry.hidden = false;
}

function show(id, text, { isGood = false } = {}) {
  if (byId(id).textContent !== text) byId(id).textContent = text; // a screen reader says each change
  byId(id).classList.toggle("good", isGood);
}
