// The device's camera, which a browser offers only over HTTPS or on loopback.

import { Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";

export const hasCamera = Boolean(navigator.mediaDevices?.getUserMedia);

/** It is on until the signal ends. @param {AbortSignal} signal */
export async function openCamera(signal) {
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } }).catch(() => {
    throw new Problem("the camera cannot be opened: allow it in the browser, or drop a photograph", "INVALID_INPUT");
  });
  const stop = () => {
    for (const track of stream.getTracks()) track.stop();
  };
  if (signal.aborted) stop();
  signal.throwIfAborted();
  signal.addEventListener("abort", stop);
  const video = h("video", { class: "photograph", playsinline: true, "aria-label": "What the camera sees" });
  video.srcObject = stream;
  await video.play();

  /** @returns {Promise<File>} */
  async function frame() {
    const canvas = h("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d")?.drawImage(video, 0, 0);
    const blob = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92));
    return new File([blob], "camera.jpg");
  }

  return { video, frame };
}
