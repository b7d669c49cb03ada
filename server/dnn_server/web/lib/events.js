// A job's events. EventSource cannot send a token, so they are read with fetch.

import { ofJob, Problem, request, unreachable } from "./api.js";
import { pause } from "./timing.js";

const SILENT_SECONDS = 25; // the server sends something every ten
const RETRY_SECONDS = 1;

/**
 * Gives each event once, across any number of broken connections, until the job has ended.
 * @param {string} job
 * @param {AbortSignal} signal
 * @param {(events: JobEvent[]) => void} take
 */
export async function watch(job, signal, take) {
  let last = 0;
  for (;;) {
    const silence = new AbortController();
    try {
      const options = { headers: { "Last-Event-ID": String(last) }, signal: AbortSignal.any([signal, silence.signal]) };
      const response = await request("GET", ofJob(job, "events"), options);
      if (response.status === 204 || !response.body) return;
      for await (const events of batches(response.body, silence)) {
        last = events[events.length - 1].sequence;
        take(events);
        if (events.some((event) => event.succeeded || event.failed || event.cancelled)) return;
      }
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof Problem)) unreachable();
      else if (error.reason !== "UNAVAILABLE") throw error;
    }
    await pause(RETRY_SECONDS, signal);
  }
}

/** @param {ReadableStream<Uint8Array<ArrayBuffer>>} body @param {AbortController} silence @returns {AsyncGenerator<JobEvent[]>} */
async function* batches(body, silence) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const timer = setTimeout(() => silence.abort(), 1000 * SILENT_SECONDS);
    const { done, value } = await reader.read().finally(() => clearTimeout(timer));
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    const events = lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6)));
    if (events.length) yield events;
  }
}
