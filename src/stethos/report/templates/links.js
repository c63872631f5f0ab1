// Makes each name that has a section, and each moment on the page's clock, a link to its evidence.

const named = new Map();  // from a name to its heading: of two, the later is the more particular
const judged = new Map();  // the same for a heading such as "tilt: fail"
document.querySelectorAll("h2, h3").forEach((heading, i) => {
  const verdict = heading.textContent.match(/^(.+): (?:fails?|warn|pass|undecided|untriggered|vacuous)\b/);
  if (verdict) judged.set(verdict[1], heading);
  for (const name of JSON.parse(heading.dataset.names ?? "[]")) named.set(name, heading);
  heading.id ||= `section-${i}`;
});
const plots = [...document.querySelectorAll(".figure.linked")];
plots.forEach((plot, i) => plot.id = `plot-${i}`);

// A name without a letter would be taken for every such number.
const NAMES = [...named.keys(), ...judged.keys()].filter(name => /\p{L}/u.test(name))
  .sort((a, b) => b.length - a.length).map(name => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
const SECONDS = /(?<=^|\b(?:[Aa]t|[Ff]rom|[Ss]ince|until) )(\d+(?:\.\d+)?)(?: to [\d.]+)? s\b/;
const STEPS = /(?<=^|\(|\b(?:[Aa]t|[Ff]rom|[Ss]ince) )steps? (\d+)(?: to \d+)?/;
const NAME = `(?<![\\p{L}\\d_.-])(?:${NAMES.join("|") || "(?!)"})(?![\\p{L}\\d_]|[.-][\\p{L}\\d])`;
const MENTION = new RegExp(`${SECONDS.source}|${STEPS.source}|${NAME}`, "gu");

function evidenceOfMoment(element) {
  const isBelow = plot => element.compareDocumentPosition(plot) & Node.DOCUMENT_POSITION_FOLLOWING;
  return plots.find(isBelow) ?? plots[0] ?? document.getElementById("changes");
}

// In a sentence, a check's name may be a plain word, unless it stands in a list after a colon.
function evidenceOfName(element, {0: name, index, input}) {
  const colon = element.tagName === "LI" ? input.indexOf(": ") : -1;
  const isName = /[^\p{L}]/u.test(name) || input === name || input.startsWith(`${name} fails from `)
    || (colon >= 0 && index > colon);
  return named.get(name) ?? (isName && judged.get(name));
}

for (const element of document.querySelectorAll(".summary, li, td")) {
  for (const node of [...element.childNodes].filter(child => child.nodeType === Node.TEXT_NODE)) {
    for (const mention of [...node.data.matchAll(MENTION)].reverse()) {
      const moment = mention[1] ?? mention[2];
      const evidence = moment ? evidenceOfMoment(element) : evidenceOfName(element, mention);
      if (!evidence) continue;
      const link = Object.assign(document.createElement("a"), {textContent: mention[0], href: `#${evidence.id}`});
      if (moment && plots.length) link.dataset.moment = moment;
      const word = node.splitText(mention.index);
      word.splitText(mention[0].length);
      word.replaceWith(link);
    }
  }
}

const back = document.getElementById("back");
back.onclick = () => history.back();
addEventListener("hashchange", () => back.hidden = !location.hash);
