// Settling by keyboard: a key answers the first open question, and the last answer sends the form.
import { keyOf } from "./keys.js";
import { Stopwatch } from "./stopwatch.js";

const form = document.querySelector(".ruling");
const stopwatch = new Stopwatch();

form?.addEventListener("submit", () => (form.elements.seconds.value = stopwatch.lap()));
document.addEventListener("keydown", (event) => {
  if (!form || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const open = form.querySelector("fieldset:not(:has(:checked))");
  const key = keyOf(event);
  const control = [...(open?.querySelectorAll("input") ?? []), form.querySelector("a")].find((c) => c.dataset.key === key);
  control?.click();
  if (control?.checked && form.checkValidity()) form.requestSubmit();
});
