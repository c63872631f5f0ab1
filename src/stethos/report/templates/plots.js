// Draws each figure when it scrolls into view, at the width of the screen or the paper.
// A layout's `meta` may hold `modes` ([start, end, name]), `lanes` ([y, label]) and `thinned`.

const NARROW = 600;
const LETTER_WIDTH = 6.5;
const CAPITAL_WIDTH = 8.2;
const CONFIG = {displaylogo: false, showSendToCloud: false, modeBarButtonsToRemove: ["lasso2d", "select2d"]};
const AXIS = {gridcolor: "#eceef2", zeroline: false, automargin: true, exponentformat: "none"};
const TEMPLATE = {layout: {
  font: {family: "system-ui, sans-serif", size: 12, color: "#1d2433"},
  colorway: PALETTE,
  margin: {l: 64, r: 12, t: 28, b: 40},
  legend: {orientation: "h", x: 0, y: 1, yanchor: "bottom"},
  xaxis: AXIS, yaxis: AXIS,
}};

const figures = new Map();  // from an element to its data and layout
const inView = new Set();
const whole = document.getElementById("whole");
let zoom = null;  // the range of x that all linked figures show

async function unpacked(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

// Lengths count an escaped character once. Texts that start alike keep the place where they part.
function shortened(text, most, others) {
  const lettersOf = words => words.match(/&\w+;|[^]/gu) ?? [];
  const letters = lettersOf(text);
  if (letters.length <= most) return text;
  const partings = others.filter(other => other !== text).map(lettersOf)
    .map(other => [...letters, ""].findIndex((letter, i) => letter !== other[i]));
  const [parting, third] = [Math.max(0, ...partings), Math.floor(most / 3)];
  if (parting >= most - 2) letters.splice(third, parting - 2 * third, "…");
  if (letters.length <= most) return letters.join("");
  return `${letters.slice(0, Math.max(1, Math.floor(most) - 1)).join("")}…`;
}

function label(text, place) {
  return {text, showarrow: false, xanchor: "left", font: {size: 11}, ...place};
}

function addModes(layout, width) {
  const [from, to] = layout.xaxis.range;
  layout.meta.modes.forEach(([start, end, name], i) => {
    const [x0, x1] = [Math.max(start, from), Math.min(end, to)];
    if (x1 <= x0) return;
    const fillcolor = i % 2 ? "rgba(102, 112, 133, 0.1)" : "rgba(102, 112, 133, 0.02)";
    const band = {type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", line: {width: 0}};
    layout.shapes.push({...band, x0, x1, fillcolor});
    const room = ((x1 - x0) / (to - from) * width - 6) / CAPITAL_WIDTH;
    const place = {x: x0, yref: "paper", y: 1, yanchor: "top", hovertext: name, opacity: 0.7};
    if (room >= name.length) layout.annotations.push(label(name, place));
  });
}

function addThinning(layout, width) {
  const {stretch, exact} = layout.meta.thinned;
  const [from, to] = layout.xaxis.range;
  if (exact.some(([start, end]) => start <= from && to <= end)) return;
  const hovertext = `thinned to the extremes of each ${stretch}`;
  const text = width < NARROW ? "thinned" : hovertext;
  const place = {xref: "paper", x: 1, xanchor: "right", yref: "paper", y: 0, yshift: -32};
  layout.annotations.push(label(text, {...place, hovertext, font: {size: 11, color: "#667085"}}));
  if (!zoom) return;
  for (const [x0, x1] of exact)
    layout.shapes.push({type: "line", yref: "paper", y0: 0, y1: 0, x0, x1, line: {width: 4, color: "#667085"}});
}

// The range of y that the curves cover within the zoom, with the samples on either side of it.
function rangeInZoom(data) {
  let [low, high] = [Infinity, -Infinity];
  for (const {x, y} of data.filter(trace => !trace.yaxis))
    y.forEach((value, i) => {
      const isNear = (x[i + 1] ?? x[i]) >= zoom[0] && (x[i - 1] ?? x[i]) <= zoom[1];
      if (value !== null && isNear) [low, high] = [Math.min(low, value), Math.max(high, value)];
    });
  const margin = (high - low) * 0.12 || Math.abs(high) * 0.05 || 1;
  return low <= high ? {range: [low - margin, high + margin]} : {};
}

function fitted(element, width) {
  const layout = structuredClone(figures.get(element).layout);
  const isLinked = element.classList.contains("linked");
  // On a phone, a legend takes a line for every two names, or for each if one is long.
  const named = figures.get(element).data.filter(trace => trace.name && trace.showlegend !== false);
  const namesALine = named.some(trace => trace.name.length > 16) ? 1 : 2;
  const legendLines = width < NARROW ? Math.floor((named.length - 1) / namesALine) : 0;
  const height = Number(element.dataset.height) + 20 * Math.max(0, legendLines);
  element.style.height = `${height}px`;
  Object.assign(layout, {template: TEMPLATE, width, height});
  layout.shapes ??= [];
  layout.annotations ??= [];
  if (isLinked && zoom) {
    layout.xaxis = {...layout.xaxis, range: [...zoom]};
    if (!layout.yaxis?.range) layout.yaxis = {...layout.yaxis, ...rangeInZoom(figures.get(element).data)};
  }
  const inner = width - 80;
  for (const [y, text] of layout.meta?.lanes ?? []) {
    const place = {xref: "paper", x: 0, y, yanchor: "bottom", hovertext: text, borderpad: 0};
    layout.annotations.push(label(shortened(text, inner / LETTER_WIDTH, layout.meta.lanes.map(lane => lane[1])), place));
  }
  if (layout.meta?.modes) addModes(layout, inner);
  if (layout.meta?.thinned) addThinning(layout, width);
  return layout;
}

function draw(element, width = element.clientWidth) {
  const isNew = !element.on;
  const displayModeBar = width < NARROW ? false : "hover";
  const most = (width - 130) / (LETTER_WIDTH + 0.5);
  const names = figures.get(element).data.map(trace => trace.name ?? "");
  const data = figures.get(element).data.map(trace => trace.name ? {...trace, name: shortened(trace.name, most, names)} : trace);
  Plotly.react(element, data, fitted(element, width), {...CONFIG, displayModeBar});
  if (isNew && element.classList.contains("linked"))
    element.on("plotly_relayout", change => {
      if (change["xaxis.autorange"]) zoomTo(null);
      else if (Object.keys(change).some(key => key.startsWith("xaxis.range"))) zoomTo(element.layout.xaxis.range);
    });
}

function zoomTo(range) {
  zoom = range && [...range];
  whole.hidden = !zoom;
  for (const element of inView) if (element.classList.contains("linked")) draw(element);
}

function zoomRound(moment) {
  const [from, to] = figures.get(plots[0]).layout.xaxis?.range ?? [0, 200];
  zoomTo([moment - (to - from) / 20, moment + (to - from) / 20]);
}

function watch(entries) {
  for (const {target, isIntersecting} of entries) {
    if (!isIntersecting) inView.delete(target);
    else {
      inView.add(target);
      draw(target);
    }
  }
}

async function start() {
  const elements = [...document.querySelectorAll(".figure")];
  const texts = Promise.all(elements.map(element => unpacked(element.nextElementSibling)));
  if (!window.Plotly) {
    const textContent = await unpacked(document.getElementById("plotly"));
    document.head.append(Object.assign(document.createElement("script"), {textContent}));
  }
  (await texts).forEach((text, i) => figures.set(elements[i], JSON.parse(text)));
  const watcher = new IntersectionObserver(watch, {rootMargin: "300px"});
  elements.forEach(element => watcher.observe(element));

  whole.onclick = () => zoomTo(null);
  for (const link of document.querySelectorAll("a[data-zoom]"))
    link.onclick = () => zoomTo(JSON.parse(link.dataset.zoom));
  for (const link of document.querySelectorAll("a[data-moment]"))
    link.onclick = () => zoomRound(Number(link.dataset.moment));
  const asked = parseFloat(new URLSearchParams(location.search).get("at"));  // by a fleet's page
  if (Number.isFinite(asked) && plots.length) zoomRound(asked);
  const redraw = () => inView.forEach(element => draw(element));
  addEventListener("resize", () => matchMedia("print").matches || redraw());
  addEventListener("afterprint", redraw);
  addEventListener("beforeprint", () => {
    zoom = null;  // paper must show the whole run
    whole.hidden = true;
    elements.filter(element => element.checkVisibility() && !element.closest(".on-screen")).forEach(element => draw(element, PAPER_WIDTH));
  });
  document.body.classList.add("ready");
}

start();
