// Waiting, and not doing the same work twice.

const TYPING_SECONDS = 0.4;

/** @param {number} seconds @param {AbortSignal} [signal] @returns {Promise<void>} */
export async function pause(seconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  signal?.throwIfAborted();
}

/** Runs one at a time. Whatever is asked for meanwhile becomes one more run. @param {() => Promise<void>} work */
export function latest(work) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      isRunning = false;
    }
  };
}

/** Each signal that it gives ends the one before. @param {AbortSignal} outer */
export function turns(outer) {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    return AbortSignal.any([outer, current.signal]);
  };
}

/**
 * Runs once typing has paused. Waiting for a field to lose the focus would redraw the page in the middle of a click.
 * @param {() => unknown} work
 */
export function afterTyping(work) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, 1000 * TYPING_SECONDS);
  };
}
