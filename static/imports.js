// Another encoding or sheet gives other columns, so the whole preview is read again.
document.addEventListener("change", (event) => {
  if (!event.target.matches("[name=encoding], [name=sheet]")) return;
  event.stopPropagation();
  event.target.form.submit();
}, true);
