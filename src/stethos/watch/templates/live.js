// Asks the process for its state five times a second. Users' text only ever becomes text nodes.

const STATE_MS = 200, PLOT_MS = 1000, ANSWER_MS = 3000, SHELF_SECONDS = 3600;
const byId = id => document.getElementById(id);
const shown = new Map();  // from an element's id to the JSON that it shows
let lastHeard = null;

// A token in the fragment reaches no server's log, and is kept for this tab alone.
function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  sessionStorage.token = decodeURIComponent(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}

async function ask(path, method = "GET") {
  const headers = sessionStorage.token ? {Authorization: `Bearer ${sessionStorage.token}`} : {};
  const response = await fetch(`api/${path}`, {method, headers, signal: AbortSignal.timeout(ANSWER_MS)});
  if (!response.ok) throw Object.assign(new Error(), {status: response.status});
  return response.json();
}

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), {className});
  element.append(...children.filter(Boolean));
  return element;
}

function fill(id, items, render) {
  const json = JSON.stringify(items);
  if (shown.get(id) !== json) byId(id).replaceChildren(...items.map(render));
  shown.set(id, json);
}

const when = time => time ? `${time.slice(0, 10)} ${time.slice(11, 19)} UTC` : "";
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const pairs = (values, between) => Object.entries(values).map(pair => pair.join(between)).join(", ");

function button(text, path) {
  // A failed request needs no message of its own: the incident stays as it is, under the banner.
  return Object.assign(make("button", "", text), {onclick: () => ask(path, "POST").catch(() => {})});
}

function details(incident) {
  const values = ["first", "worst", "present"].filter(key => incident[key] !== null);
  const times = [`Since ${when(incident.opened)}`];
  if (incident.count > 1) times.push(`${incident.count} times`);
  if (incident.returned) times.push(`normal since ${when(incident.returned)}`);
  if (incident.acknowledged) times.push(`acknowledged ${when(incident.acknowledged)}`);
  if (incident.state === "shelved") times.push(`shelved until ${when(incident.shelved_until)}`);
  const others = (incident.candidates ?? []).slice(1, 4).map(other => pairs(other.faults, " is "));
  const steps = (incident.plan ?? []).map(step => make("li", "", pairs(step, " = ")));
  return [
    make("p", "", incident.explanation),
    values.length && make("p", "", values.map(key => `${key} ${+incident[key].toPrecision(6)}`).join(" · ")),
    others.length && make("p", "", `Or else: ${others.join("; ")}`),
    steps.length && make("div", "", "The plan, which is not sent:", make("ol", "", ...steps)),
    incident.reason && make("p", "", incident.reason),
    make("p", "quiet", times.join(", ")),
  ].filter(Boolean);
}

function card({id, name, level, state, acknowledged, closed}) {
  const shelve = seconds => `incidents/${id}/shelve?seconds=${seconds}`;
  return make("section", `incident ${state === "shelved" ? "stale" : level}`,
    make("h3", "", `${name} `, make("span", "", `${level}, ${state}`)),
    Object.assign(make("div", ""), {id: `details-${id}`}),
    !acknowledged && button("Acknowledge", `incidents/${id}/acknowledge`),
    !closed && (state === "shelved" ? button("Unshelve", shelve(0)) : button("Shelve for 1 h", shelve(SHELF_SECONDS))));
}

function headline(state) {
  const open = state.outstanding.filter(incident => !incident.closed);
  const blind = Object.values(state.checks).filter(check => check === "stale").length;
  const unseen = state.unacknowledged ? `, ${state.unacknowledged} to acknowledge` : "";
  const worst = ["fail", "warn", "stale"].find(level => open.some(incident => incident.level === level));
  if (worst) return [worst, `${count(open.length, "open incident")}${unseen}`];
  const warning = Object.keys(state.checks).filter(name => state.checks[name] === "warn");
  warning.push(...state.parts.filter(part => part.is_faulty).map(part => part.name));
  if (warning.length) return ["warn", `No open incident, but a warning stands: ${warning.join(", ")}${unseen}`];
  if (blind) return ["stale", `${count(blind, "check")} cannot be judged${unseen}`];
  return unseen ? ["warn", `Normal now${unseen}`] : ["ok", "All is normal"];
}

function chip(name, state, colour) {
  return make("span", `chip ${colour}`, `${name} `, make("b", "", state));
}

function partChip({name, state, probability, is_faulty}) {
  const colour = is_faulty ? "warn" : state === "ok" ? "ok" : "stale";
  return chip(name, `${state ?? "unknown"}${probability ? ` ${Math.round(100 * probability)}%` : ""}`, colour);
}

function historyRow(incident) {
  const cells = {name: incident.name, level: incident.level, opened: when(incident.opened),
                 closed: when(incident.closed), what: incident.explanation};
  return make("tr", "", ...Object.entries(cells).map(([heading, text]) => {
    const cell = make("td", "", text);
    cell.dataset.heading = heading;
    return cell;
  }));
}

function show(state) {
  const [level, text] = headline(state);
  Object.assign(byId("headline"), {className: `summary ${level}`});
  fill("headline", [text], String);
  document.title = `${text} · Stethos`;
  const age = state.age === null ? "no sample yet" : `last sample ${state.age.toFixed(1)} s ago`;
  byId("freshness").textContent = `${state.source}: ${age}`;
  // A card outlasts its changing values, so that no button is replaced under a finger.
  const cards = state.outstanding.map(({id, name, level, state, acknowledged, closed}) =>
    ({id, name, level, state, acknowledged, closed}));
  fill("outstanding", cards, card);
  for (const incident of state.outstanding) byId(`details-${incident.id}`).replaceChildren(...details(incident));
  fill("parts", state.parts, partChip);
  fill("checks", Object.entries(state.checks), ([name, check]) => chip(name, check, check));
  fill("warnings", state.warnings, text => make("li", "", text));
  fill("history", state.history.length ? state.history : [null],
    incident => incident ? historyRow(incident) : make("tr", "", make("td", "quiet", "No incident has closed.")));
  fill("unwatched", state.unwatched,
    gap => make("li", "", `Not watched from ${when(gap.start)} to ${when(gap.end)}: the run was ${gap.cause}.`));
}

function alarm(text) {
  byId("lost").hidden = !text;
  fill("lost", [text], String);
  document.body.classList.toggle("lost", Boolean(text));
  if (text) document.title = "NOT LIVE · Stethos";
}

async function keepAsking() {
  takeToken();
  try {
    const state = await ask("state");
    lastHeard = new Date().toISOString();
    show(state);
    alarm(state.is_stalled ? "The process answers, but is not judging. What is shown is out of date." : "");
  } catch (error) {
    const since = lastHeard ? ` What is shown is from ${when(lastHeard)}.` : "";
    alarm(error.status === 401 ? "This page needs its token. Add #token=… to its address."
                               : `The process is lost, and nothing may be watching.${since}`);
  }
  setTimeout(keepAsking, STATE_MS);
}

// `figures` and `draw` are those of the reports' plots.
function plot(element, name, {times, signals}) {
  const plain = text => typeof text !== "string" ? text
    : text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("%{", "%\u200b{");
  const x = times.map(time => new Date(1000 * time).toISOString().slice(0, -1));
  const data = [{x, y: signals[name].map(plain), mode: "lines", line: {width: 1.2}}];
  const title = {text: plain(name), x: 0, xref: "paper", font: {size: 13}};
  figures.set(element, {data, layout: {title, dragmode: false}});
  element.dataset.height = 180;
  draw(element);
}

async function keepPlotting() {
  const plots = document.hidden ? null : await ask("samples").catch(() => null);
  const holder = byId("plots");
  Object.keys(plots ?? {}).forEach((_, i) => holder.children[i] ?? holder.append(make("div", "figure")));
  for (const [i, [name, samples]] of Object.entries(plots ?? {}).entries()) {
    plot(holder.children[i], name, samples);
    await new Promise(resolve => setTimeout(resolve));  // so that an incident need not wait for plots
  }
  setTimeout(keepPlotting, PLOT_MS);
}

keepAsking();
