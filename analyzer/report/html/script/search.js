// The search box, and the line that says what it found in a tree.
import { byId, html, onKeys } from "./dom.js";
import { countOf, formatShare } from "./figures.js";
import { figure } from "./frames.js";
import { choose, state } from "./state.js";

/** @import { Tree } from "./tree.js" */

export function startSearch() {
  const input = /** @type {HTMLInputElement} */ (byId("search"));
  input.addEventListener("input", () => choose({ search: input.value.trim().toLowerCase() }));
  onKeys(input, {
    Enter: () => document.querySelector("#panel .match")?.scrollIntoView({ block: "center" }),
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (input.hidden) choose({ tab: "flame" });
    input.focus();
    input.select();
  });
}

/**
 * @param {Tree} tree
 * @param {ReturnType<Tree["search"]>} found
 */
export function describeSearch(tree, { outermost, sum, isPartial }) {
  const { measure, search, collapsed } = state;
  if (!search) return null;
  const share = measure.isChange ? "" : ` (${formatShare(sum, tree.amounts(measure).total[0])})`;
  const bound = !isPartial ? "" : measure.isChange ? "about " : "at least ";
  return html(
    "span",
    { id: "found", role: "status" },
    outermost.length
      ? [`Found on ${countOf(outermost.length, "path")}: ${bound}`, figure(measure, sum), share]
      : `Nothing found for this cost${collapsed.size ? " outside the collapsed crates" : ""}`,
  );
}
