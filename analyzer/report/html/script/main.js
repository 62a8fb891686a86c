// Draws the page once its data is unpacked, and connects each part to the choices that it shows.
import { byId } from "./dom.js";
import { startExplorer } from "./explorer.js";
import { drawFindings } from "./findings.js";
import { startSearch } from "./search.js";
import { drawSites } from "./sites.js";
import { choose, state, watch } from "./state.js";
import { drawTimeline } from "./timeline.js";
import { hideTooltip } from "./tooltip.js";
import { drawHeader, drawTotals } from "./totals.js";

byId("status").remove();
document.querySelector("main")?.removeAttribute("hidden");
drawHeader();
drawFindings();
watch(["measure"], drawTotals);
watch(["measure", "width"], drawSites);
watch(["measure", "width"], drawTimeline);
startSearch();
startExplorer();
window.addEventListener("wheel", hideTooltip, { passive: true });
window.addEventListener("resize", () => {
  if (window.innerWidth !== state.width) choose({ width: window.innerWidth });
});
performance.mark("usable");
