// Results as you type, pages that follow history, and copying. Every page also works without scripts.

import "./cards.js";
import "./keys.js";
import { markHit } from "./marks.js";
import { fetchPage, morph, restoreFocus, STOPPED } from "./place.js";

const TYPING_PAUSE_MS = 90;
const LIVE_PAUSE_MS = 1500;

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
    const page = await fetchPage(address, { signal });
    const fresh = page.getElementById("results") ?? page.querySelector("main") ?? page.body;
    results?.replaceChildren(...fresh.childNodes);
    history.replaceState(null, "", address);
  } catch {
    if (!signal.aborted) results?.replaceChildren(STOPPED);
  }
}

/**
 * A period and a range are two ways to say the same, so setting one clears the other.
 * @param {HTMLFormElement} form
 * @param {EventTarget | null} changed
 */
function clearOtherTimes(form, changed) {
  const [period, ...range] = ["period", "since", "until"].map((name) => form.querySelector(`[name=${name}]`));
  const others = changed === period ? range : range.some((end) => end === changed) ? [period] : [];
  for (const field of others) {
    if (field instanceof HTMLInputElement || field instanceof HTMLSelectElement) field.value = "";
  }
}

/** @param {HTMLFormElement} form */
function refreshOnInput(form) {
  let latest = new AbortController();
  for (const type of ["input", "submit"]) {
    form.addEventListener(type, (event) => {
      event.preventDefault();
      clearOtherTimes(form, event.target);
      latest.abort();
      latest = new AbortController();
      const { signal } = latest;
      setTimeout(() => refresh(form, signal), TYPING_PAUSE_MS);
    });
  }
}

/**
 * Brings the page up to date whenever history has changed. A reader who is at its end stays there.
 * @param {Element} main
 */
async function follow(main) {
  // History may have changed since the page was made, so the first look always fetches it.
  for (let seen = ""; ; ) {
    await new Promise((resume) => setTimeout(resume, LIVE_PAUSE_MS));
    if (document.hidden) continue;
    const revision = await (await fetch("revision")).text();
    if (!revision || revision === seen) continue;
    const fresh = (await fetchPage(location.href)).querySelector("main");
    const isAtEnd = scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 4;
    if (fresh) morph(main, fresh);
    if (isAtEnd && document.getElementById("conversation")) scrollTo(0, document.documentElement.scrollHeight);
    seen = revision;
  }
}

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLElement) || target.dataset.copy === undefined) return;
  const label = target.dataset.label ?? target.textContent;
  target.dataset.label = label;
  target.textContent = await navigator.clipboard.writeText(target.dataset.copy).then(
    () => "Copied",
    () => "The browser refused",
  );
  target.addEventListener("blur", () => target.replaceChildren(label), { once: true });
});

const filters = document.querySelector("form.filters");
if (filters instanceof HTMLFormElement) refreshOnInput(filters);
const live = document.querySelector("main[data-live]");
if (live) {
  follow(live).catch(() => {
    live.prepend(Object.assign(document.createElement("p"), { className: "notice", textContent: STOPPED }));
  });
}
markHit();
const query = document.querySelector("input[name=q]");
if (!restoreFocus() && query instanceof HTMLInputElement && location.pathname.endsWith("/search")) {
  query.focus({ preventScroll: true });
  query.setSelectionRange(query.value.length, query.value.length);
}
