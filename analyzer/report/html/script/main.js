// Draws the page once its data is unpacked, and connects each part to the choices that it shows.
import { startAddress } from "./address.js";
import { byId } from "./dom.js";
import { startExplorer } from "./explorer.js";
import { drawFindings } from "./findings.js";
import { drawSites } from "./sites.js";
import { OPENING_CHOICES, choose, state, watch } from "./state.js";
import { drawTimeline } from "./timeline.js";
import { hideTooltip } from "./tooltip.js";
import { drawHeader, drawTotals } from "./totals.js";

for (const id of ["status", "needs-script"]) document.getElementById(id)?.remove();
document.querySelector("main")?.removeAttribute("hidden");
startAddress();
drawHeader();
drawFindings();
watch(["measure"], drawTotals);
watch(["measure", "width"], drawSites);
watch(["measure", "width"], drawTimeline);
startExplorer();
// Whoever is sent an address of a view in the lower half should see that view.
const isOpeningView = state.tab === OPENING_CHOICES.tab && !state.zoom.length && !state.search;
if (!isOpeningView) byId("explorer").scrollIntoView();
window.addEventListener("wheel", hideTooltip, { passive: true });
window.addEventListener("resize", () => {
  if (window.innerWidth !== state.width) choose({ width: window.innerWidth });
});
performance.mark("usable");
