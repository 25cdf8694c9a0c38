// The keyboard.

/** @param {1 | -1} step */
function moveFocus(step) {
  const items = [...document.querySelectorAll("[data-item]")]
    .filter((item) => item instanceof HTMLElement)
    .filter((item) => item.checkVisibility());
  const current = items.findLastIndex((item) => item.contains(document.activeElement));
  const next = current < 0 ? items.find((item) => item.getBoundingClientRect().top >= 0) : items[current + step];
  next?.focus();
}

function goToSearch() {
  const field = document.querySelector("input[type=search]");
  if (field instanceof HTMLInputElement) field.select();
  else location.assign("search");
}

/** Presses a card's button, or opens its form and goes into that. @param {HTMLElement} control */
function press(control) {
  control.click();
  const entry = control.closest("details[open]")?.querySelector("textarea, button");
  if (entry instanceof HTMLElement) entry.focus();
  if (entry instanceof HTMLTextAreaElement) entry.setSelectionRange(entry.value.length, entry.value.length);
}

/** @param {HTMLElement} fold */
function close(fold) {
  fold.removeAttribute("open");
  fold.querySelector("summary")?.focus();
}

/**
 * What a key does where it was pressed, if anything.
 * @param {KeyboardEvent} event
 * @param {HTMLElement} target
 * @returns {(() => void) | undefined}
 */
function actionOf({ key, ctrlKey, metaKey, altKey }, target) {
  const fold = target.closest("details.edit[open]");
  if (fold instanceof HTMLElement && key === "Escape") return () => close(fold);
  if (fold && key === "Enter" && (ctrlKey || metaKey)) return () => fold.querySelector("button")?.click();
  if (ctrlKey || metaKey || altKey) return;
  if (target.matches("input, textarea, select")) {
    return key === "ArrowDown" && target.matches("[type=search]") ? () => moveFocus(1) : undefined;
  }
  const inList = target.matches("a[data-item]");
  if (key === "j" || (inList && key === "ArrowDown")) return () => moveFocus(1);
  if (key === "k" || (inList && key === "ArrowUp")) return () => moveFocus(-1);
  if (key === "/") return goToSearch;
  const control = target.closest(".card")?.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  return control instanceof HTMLElement ? () => press(control) : undefined;
}

document.addEventListener("keydown", (event) => {
  const action = event.target instanceof HTMLElement ? actionOf(event, event.target) : undefined;
  if (!action) return;
  event.preventDefault();
  action();
});
