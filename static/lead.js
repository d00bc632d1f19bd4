// Small conveniences on the lead's pages. Each page works without them.
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit-on-change] select")) target.form.requestSubmit();
});

// Whether an edit changes the rubric's meaning is asked once there is an edit.
const meaning = document.querySelector(".field:has([name=meaning]):not(:has(.invalid, :checked))");
if (meaning) {
  meaning.hidden = true;
  meaning.form.addEventListener("input", ({ target }) => (meaning.hidden &&= !/^(guidelines|question|level_)/.test(target.name)));
}

// A link to a part of the page opens what is folded there.
if (location.hash.length > 1) document.getElementById(location.hash.slice(1))?.closest("details")?.toggleAttribute("open", true);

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
