// Active time: it runs while the page is visible and the person has lately touched a key, the mouse or the screen.
const IDLE_AFTER = 45_000;

export class Stopwatch {
  #total = 0;
  #last = document.hidden ? null : performance.now();

  constructor() {
    for (const type of ["keydown", "pointerdown", "pointermove", "scroll"]) {
      addEventListener(type, () => this.#tick(), { capture: true, passive: true });
    }
    document.addEventListener("visibilitychange", () => this.#tick());
  }

  #tick() {
    const now = performance.now();
    if (this.#last !== null) this.#total += Math.min(now - this.#last, IDLE_AFTER);
    this.#last = document.hidden ? null : now;
  }

  get active() {
    return this.#last !== null && performance.now() - this.#last < IDLE_AFTER;
  }

  /** The active seconds since the last lap. */
  lap() {
    this.#tick();
    const seconds = Math.round(this.#total / 100) / 10;
    this.#total = 0;
    return seconds;
  }
}
