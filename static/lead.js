// Small conveniences on the lead's pages. Each page works without them.
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit-on-change] select")) target.form.requestSubmit();
});

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  const field = document.getElementById(target.dataset.copy);
  field.select();
  // Browsers offer the clipboard only on HTTPS and localhost. Elsewhere the text is left selected.
  await navigator.clipboard?.writeText(field.value);
  target.textContent = navigator.clipboard ? "Copied" : "Press Ctrl+C";
});

document.addEventListener("submit", (event) => {
  const { target, submitter } = event;
  if (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm)) return event.preventDefault();
  if (target.dataset.busy) submitter.textContent = target.dataset.busy;
});
