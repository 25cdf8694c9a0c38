// Changes a learning or a tool where it stands: its card gives way to the one that confirms the change.

import { fetchPage, STOPPED } from "./place.js";

/** @param {Element} card @param {string} why */
function refuse(card, why) {
  card.querySelector(".notice")?.remove();
  card.append(Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent: why }));
}

/** @param {Element} card @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function change(card, form, button) {
  const body = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  const page = await fetchPage(location.href, { method: "POST", body });
  const fresh = page.querySelector(".card");
  if (!(fresh instanceof HTMLElement)) return refuse(card, page.querySelector(".empty p")?.textContent ?? STOPPED);
  const evidence = card.querySelector(".evidence");
  if (evidence) fresh.querySelector(".foot")?.before(evidence);
  // By keyboard, the user may already have gone on to the next card.
  const hasFocus = card.contains(document.activeElement) || document.activeElement === document.body;
  card.replaceWith(fresh);
  if (hasFocus) fresh.focus({ preventScroll: true });
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const card = form instanceof HTMLFormElement ? form.closest(".card") : null;
  if (!card || !(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  if (card.ariaBusy === "true") return;
  card.ariaBusy = "true";
  await change(card, form, event.submitter).catch(() => refuse(card, STOPPED));
  card.ariaBusy = null;
});
