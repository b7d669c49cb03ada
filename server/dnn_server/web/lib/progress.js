// What a job's events add up to.

const ENDINGS = ["succeeded", "failed", "cancelled"];
const TIMED_EPOCHS = 500; // the latest, by which the time left is judged

export class JobProgress {
  /** @type {(Epoch & {time: number})[]} */
  epochs = [];
  /** @type {Map<number, Trial>} */
  trials = new Map();
  /** @type {number[]} The finished ones, as the server ranks them. */
  ranking = [];
  /** @type {string[]} */
  notices = [];
  /** @type {Started | undefined} */
  started;
  /** The latest, until training starts. @type {JobEvent["progress"]} */
  step;
  /** @type {JobEvent["encoder"]} */
  encoder;
  #resumedAt = 0; // among the epochs

  /** @param {Job} job As it stood before the events were asked for. */
  constructor(job) {
    this.job = job;
    this.state = job.state;
    this.succeeded = job.succeeded;
    this.failed = job.failed;
    this.waitingBecause = job.waiting_because;
  }

  get hasEnded() {
    return ENDINGS.includes(this.state);
  }

  get keptEpoch() {
    return this.succeeded?.kept_epoch ?? this.epochs.at(-1)?.kept_epoch;
  }

  /** @param {JobEvent} event */
  add(event) {
    if (event.epoch) this.epochs.push({ ...event.epoch, time: Date.parse(event.time ?? "") });
    if (event.trial) this.trials.set(event.trial.number, event.trial);
    if (event.ranking.length) this.ranking = event.ranking;
    if (event.queued) this.notices.push(...event.queued.notices);
    if (event.encoder) this.encoder = event.encoder;
    if (event.encoder?.is_fallback) this.notices.push(event.encoder.reason);
    this.step = event.progress;
    if (event.started) [this.started, this.#resumedAt] = [event.started, this.epochs.length];
    if (event.sequence <= this.job.sequence) return;
    this.state = event.type === "queued" || ENDINGS.includes(event.type) ? event.type : "running";
    this.succeeded = event.succeeded;
    this.failed = event.failed;
    this.waitingBecause = event.queued?.reason ?? "";
  }

  secondsLeft() {
    const first = this.epochs[Math.max(this.#resumedAt, this.epochs.length - TIMED_EPOCHS)];
    const last = this.epochs.at(-1);
    if (!first || !last || last.time === first.time) return undefined;
    return (((last.time - first.time) / 1000) * (last.epochs - last.number)) / (last.number - first.number);
  }

  /** @param {keyof Epoch} name @returns {[number, number][]} */
  points(name) {
    return this.epochs.filter((epoch) => epoch[name] !== undefined).map((epoch) => [epoch.number, Number(epoch[name])]);
  }
}
