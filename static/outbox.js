// Sends actions one at a time, in order. Each stays in localStorage until the server has it, so a closed tab or a
// lost network delays a label but never drops it. The server treats a repeat as a no-op.
const TIMEOUT = 20_000;

export class Outbox {
  #sending = false;
  #failures = 0;
  #timer;
  #count = 0;

  /** `page` gives `loaded()`, the task ids it already has, and is told of each `reply`, `refusal` and `state`. */
  constructor(url, owner, page) {
    this.url = url;
    this.prefix = `calibrate:${owner}:`;
    this.page = page;
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    this.pending = keys.sort().map((key) => ({ key, action: JSON.parse(localStorage.getItem(key)) }));
    addEventListener("online", () => this.flush());
  }

  add(action) {
    const key = `${this.prefix}${Date.now()}:${String(this.#count++).padStart(6, "0")}`;
    this.pending.push({ key, action });
    this.page.state();
    this.flush();
    if (action.task) localStorage.setItem(key, JSON.stringify(action));
  }

  get unsaved() {
    return this.pending.filter(({ action }) => action.task).length;
  }

  async flush() {
    if (this.#sending || !this.pending.length) return;
    clearTimeout(this.#timer);
    this.#sending = true;
    this.page.state(this.#failures ? undefined : "");
    const { key, action } = this.pending[0];
    const { body, trouble } = await this.#send(action);
    this.#sending = false;
    if (trouble) {
      this.page.state(trouble);
      this.#timer = setTimeout(() => this.flush(), Math.min(500 * 2 ** this.#failures++, 10_000));
      return;
    }
    this.#failures = 0;
    this.pending.shift();
    localStorage.removeItem(key);
    this.page.state("");
    if (body.error) this.page.refusal(body.error);
    else this.page.reply(body);
    this.flush();
  }

  post(body, keepalive = false) {
    return fetch(this.url, {
      method: "POST",
      redirect: "manual",
      keepalive,
      signal: AbortSignal.timeout(TIMEOUT),
      headers: { "Content-Type": "application/json", "X-CSRFToken": document.cookie.match(/calibrate_csrf=(\w+)/)?.[1] },
      // Half an emoji, cut off by the note's length limit, is not valid JSON text.
      body: JSON.stringify(body, (_, value) => value?.toWellFormed?.() ?? value),
    });
  }

  async #send(action) {
    try {
      const response = await this.post({ ...action, loaded: this.page.loaded() });
      if (response.type === "opaqueredirect" || response.status === 403) {
        return { trouble: "You are signed out. Sign in again in another tab." };
      }
      // Repeating a refused action cannot help, and would hold up the ones behind it.
      if (response.ok || [404, 422].includes(response.status)) return { body: await response.json() };
      return { trouble: (await response.json()).error };
    } catch {
      return { trouble: "The server cannot be reached. Check your connection." };
    }
  }
}
