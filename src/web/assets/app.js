// Results as you type, and keys. Every page also works without this.

const TYPING_PAUSE_MS = 90;

/**
 * Replaces the results with those for the form's values, and puts the values in the address.
 * @param {HTMLFormElement} form
 * @param {AbortSignal} signal
 */
async function refresh(form, signal) {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value);
  const address = new URL(location.pathname, location.href);
  address.search = new URLSearchParams(fields).toString();
  const results = document.getElementById("results");
  try {
    const response = await fetch(address, { signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("results") ?? page.querySelector("main") ?? page.body;
    results?.replaceChildren(...fresh.childNodes);
    history.replaceState(null, "", address);
  } catch {
    if (!signal.aborted) results?.replaceChildren("The dashboard has stopped. Run `backstory web` again.");
  }
}

/** @param {HTMLFormElement} form */
function refreshOnInput(form) {
  let latest = new AbortController();
  for (const type of ["input", "submit"]) {
    form.addEventListener(type, (event) => {
      event.preventDefault();
      latest.abort();
      latest = new AbortController();
      const { signal } = latest;
      setTimeout(() => refresh(form, signal), TYPING_PAUSE_MS);
    });
  }
}

/** @param {1 | -1} step */
function moveFocus(step) {
  const items = [...document.querySelectorAll("[data-item]")]
    .filter((item) => item instanceof HTMLElement)
    .filter((item) => item.checkVisibility());
  const current = items.findLastIndex((item) => item.contains(document.activeElement));
  const next = current < 0 ? items.find((item) => item.getBoundingClientRect().top >= 0) : items[current + step];
  next?.focus();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof HTMLElement)) return;
  const isTyping = target.matches("input, textarea, select");
  if (isTyping ? key === "ArrowDown" && target.matches("[type=search]") : key === "j") moveFocus(1);
  else if (isTyping) return;
  else if (key === "k") moveFocus(-1);
  else if ((key === "ArrowDown" || key === "ArrowUp") && target.matches("a.row")) moveFocus(key === "ArrowUp" ? -1 : 1);
  else if (key !== "/") return;
  else if (searchField instanceof HTMLInputElement) searchField.select();
  else location.assign("search");
  event.preventDefault();
}

const searchField = document.querySelector("input[type=search]");
const filters = document.querySelector("form.filters");
if (filters instanceof HTMLFormElement) refreshOnInput(filters);
if (searchField instanceof HTMLInputElement && location.pathname.endsWith("/search")) {
  searchField.focus({ preventScroll: true });
  searchField.setSelectionRange(searchField.value.length, searchField.value.length);
}
document.addEventListener("keydown", onKey);
