// Marks the words of a search in the block that was found, and brings the best of them into view.

/** Marks this close together, in characters, are one passage. */
const PASSAGE = 450;

/**
 * Wraps each match in a mark. Returns the marks, each with its place in the block's text.
 * @param {Element} block
 * @param {RegExp} pattern
 */
function mark(block, pattern) {
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode())
    if (!walker.currentNode.parentElement?.closest("summary, header")) texts.push(walker.currentNode);
  const marks = [];
  let start = 0;
  for (const node of texts) {
    const text = node.textContent ?? "";
    for (const { 0: found, index } of [...text.matchAll(pattern)].reverse()) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + found.length);
      const element = document.createElement("mark");
      range.surroundContents(element);
      marks.push({ element, word: found.toLowerCase(), at: start + index });
    }
    start += text.length;
  }
  return marks.sort((a, b) => a.at - b.at);
}

export function markHit() {
  const words = (new URLSearchParams(location.search).get("mark") ?? "").split("\n").filter((word) => word.trim());
  const block = document.getElementById(location.hash.slice(1));
  if (!block || words.length === 0) return;
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+"));
  const any = escaped.sort((a, b) => b.length - a.length).join("|");
  const whole = mark(block, new RegExp(`(?<![\\p{L}\\p{N}])(?:${any})(?![\\p{L}\\p{N}])`, "giu"));
  const marks = whole.length > 0 ? whole : mark(block, new RegExp(any, "giu"));
  const variety = marks.map(({ at }, index) => {
    const near = marks.slice(index, index + 50).filter((other) => other.at < at + PASSAGE);
    return new Set(near.map(({ word }) => word)).size;
  });
  const best = marks[variety.indexOf(variety.reduce((most, count) => Math.max(most, count), 0))]?.element;
  best?.closest("details")?.setAttribute("open", "");
  // The browser scrolls to the address's anchor as the page finishes loading.
  const reveal = () => requestAnimationFrame(() => best?.scrollIntoView({ block: "center" }));
  if (document.readyState === "complete") reveal();
  else addEventListener("load", reveal);
}
