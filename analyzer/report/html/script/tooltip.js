// The one tooltip, which follows the pointer or sits below the element that has the focus.
import { byId, refill } from "./dom.js";

/** @import { Child } from "./dom.js" */

const TOOLTIP_GAP = 14;

/**
 * @param {MouseEvent | Element} anchor
 * @param {Child[]} content
 */
export function showTooltip(anchor, content) {
  const tooltip = byId("tooltip");
  refill(tooltip, content);
  tooltip.hidden = false;
  const { left, top, bottom } =
    anchor instanceof Element
      ? anchor.getBoundingClientRect()
      : new DOMRect(anchor.clientX, anchor.clientY);
  const { clientWidth, clientHeight } = document.documentElement;
  const fitsBelow = bottom + TOOLTIP_GAP + tooltip.offsetHeight < clientHeight;
  const x = Math.min(left + TOOLTIP_GAP, clientWidth - tooltip.offsetWidth - TOOLTIP_GAP);
  const y = fitsBelow ? bottom + TOOLTIP_GAP : top - TOOLTIP_GAP - tooltip.offsetHeight;
  tooltip.style.translate = `${Math.max(x, 0)}px ${Math.max(y, 0)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * @param {HTMLElement} element
 * @param {() => Child[]} describe
 */
export function withTooltip(element, describe) {
  element.addEventListener("mousemove", (event) => showTooltip(event, describe()));
  element.addEventListener("focusin", () => {
    if (element.querySelector(":focus-visible")) showTooltip(element, describe());
  });
  for (const type of ["mouseleave", "focusout", "click"])
    element.addEventListener(type, hideTooltip);
  return element;
}
