// Keeping the reader's place: while a page changes under them, and when they come back to it.

export const STOPPED = "The dashboard has stopped. Run `backstory web` again.";

/** @param {string | URL} address @param {RequestInit} [options] */
export async function fetchPage(address, options) {
  const response = await fetch(address, options);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.id : ""}`;

/**
 * Makes `old` like `fresh` with the least replacing, so that focus, scrolling and what the reader unfolded stay.
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.childNodes].map(identity));
  for (const child of [...old.children]) if (!wanted.has(identity(child))) child.remove();
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    // What has an id is looked for further on. What stood before it is gone.
    const kept = child instanceof Element && child.id ? [...old.children].find(({ id }) => id === child.id) : undefined;
    while (kept && next && next.compareDocumentPosition(kept) & Node.DOCUMENT_POSITION_FOLLOWING) next = drop(next);
    if (next && identity(next) === identity(child)) {
      morph(next, child);
      next = next.nextSibling;
    } else old.insertBefore(child, next);
  }
  while (next) next = drop(next);
}

/** Removes a node, and returns the one after it. @param {ChildNode} node */
function drop(node) {
  const after = node.nextSibling;
  node.remove();
  return after;
}

/** Focuses the link by which the reader left this page, if they have come back to it. */
export function restoreFocus() {
  const links = [...document.querySelectorAll("main a")].filter((link) => link instanceof HTMLAnchorElement);
  const left = links.find((link) => link.href === history.state?.left);
  left?.closest("details")?.setAttribute("open", "");
  left?.focus();
  return left !== undefined;
}

document.addEventListener("click", ({ target }) => {
  const link = target instanceof Element ? target.closest("main a") : null;
  if (link instanceof HTMLAnchorElement) history.replaceState({ left: link.href }, "");
});
