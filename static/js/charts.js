// Draws each chart's figure with Plotly, in the page's colours, and follows clicks and drags to the runs.
import { mended, report } from "./failures.js";

const results = document.getElementById("results");
const drawn = new Map(); // for each plot, the figure and theme that it shows
const CONFIG = { displayModeBar: false, showSendToCloud: false, showTips: false, doubleClick: false, showAxisDragHandles: false };

const axis = { automargin: true, showline: false, zeroline: false };
const TEMPLATE = {
  layout: {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: "system-ui, sans-serif", size: 12, color: "--muted" },
    margin: { l: 40, r: 4, t: 12, b: 24 },
    showlegend: false,
    hovermode: "x unified",
    hoverlabel: { bgcolor: "--surface", bordercolor: "--border", font: { color: "--text", size: 12 }, namelength: -1 },
    // On a touch screen, a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: { ...axis, showgrid: false, showline: true, linecolor: "--border-strong", tickangle: 0, spikecolor: "--border-strong", spikethickness: -2, spikedash: "solid" },
    yaxis: { ...axis, gridcolor: "--border", rangemode: "tozero", fixedrange: true, nticks: 5, ticklabelstandoff: 6 },
  },
};

let loading;
/** It is large, so the page is shown first, and a page with nothing to draw never asks for it. */
function loadPlotly() {
  return (loading ??= new Promise((onload) => {
    const src = document.querySelector("[data-plotly]").dataset.plotly;
    const onerror = () => {
      report("The charts could not be loaded.", "charts");
      loading = null;
      setTimeout(drawAll, 5000);
    };
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  }));
}

function colourOf(token) {
  const probe = Object.assign(document.createElement("span"), { hidden: true });
  probe.style.color = `var(${token})`;
  const { color } = getComputedStyle(document.body.appendChild(probe));
  probe.remove();
  return color;
}

/** Only under a key that takes a colour, so that a name which looks like a token stays a name. */
function withColours(json) {
  const known = {};
  const resolve = (token) => (token.startsWith("--") ? (known[token] ??= colourOf(token)) : token);
  return JSON.parse(json, (key, value) => (!/colors?$/.test(key) ? value : Array.isArray(value) ? value.map(resolve) : resolve(value)));
}

async function drawAll() {
  for (const plot of drawn.keys()) {
    if (plot.isConnected) continue;
    Plotly.purge(plot);
    sizes.unobserve(plot);
    drawn.delete(plot);
  }
  if (!results.querySelector(".figures script")) return;
  await loadPlotly();
  mended("charts");
  const theme = colourOf("--surface");
  for (const plot of results.querySelectorAll(".plot")) {
    const json = plot.parentElement.querySelector("script")?.textContent;
    const { clientWidth: width, clientHeight: height } = plot;
    const state = [theme, width, height, json].join();
    if (!json || !width || drawn.get(plot) === state) continue;
    const isNew = !drawn.has(plot);
    drawn.set(plot, state);
    const { data, layout } = withColours(json);
    Plotly.react(plot, data, { ...layout, width, height, template: withColours(JSON.stringify(TEMPLATE)) }, CONFIG);
    if (isNew) listen(plot);
  }
}

function listen(plot) {
  sizes.observe(plot);
  plot.on("plotly_click", ({ points, event }) => {
    const href = [pointAt(plot, points, event)?.customdata].flat()[0];
    if (href) event.ctrlKey || event.metaKey ? open(href) : location.assign(href);
  });
  plot.on("plotly_relayout", ({ "xaxis.range[0]": from, "xaxis.range[1]": to }) => {
    if (from === undefined) return;
    const { edges } = plot.layout.meta;
    const first = Math.min(Math.max(Math.floor(from + 0.5), 0), edges.length - 2);
    const query = new URLSearchParams(location.search);
    query.delete("last");
    query.set("since", edges[first]);
    query.set("until", edges[Math.min(Math.max(Math.ceil(to + 0.5), first + 1), edges.length - 1)]);
    location.search = query;
  });
}

/** A click reports every series of its period. Choose the part of the stack, or else the mark, that it was nearest. */
function pointAt(plot, points, { clientY }) {
  if (points.length === 1) return points[0];
  const y = clientY - plot.getBoundingClientRect().top;
  const topOf = ({ bbox }) => (bbox.y0 + bbox.y1) / 2;
  const shown = points.filter((point) => point.y || point.data.type !== "bar");
  const within = shown.find((point) => point.data.type === "bar" && topOf(point) <= y && !shown.some((other) => other.data.type === "bar" && topOf(other) > topOf(point) && topOf(other) <= y));
  return within ?? shown.sort((one, other) => Math.abs(topOf(one) - y) - Math.abs(topOf(other) - y))[0];
}

const sizes = new ResizeObserver(() => requestAnimationFrame(drawAll));
new MutationObserver((changes) => changes.some(({ target }) => !target.closest(".plot")) && drawAll()).observe(results, { childList: true, subtree: true });
new MutationObserver(drawAll).observe(document.documentElement, { attributeFilter: ["data-theme"] });
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
