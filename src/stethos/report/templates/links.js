// Makes each name that has a section, and each moment on the plots' clock, a link to its evidence.

const sections = new Map([...document.querySelectorAll("h2[id], h3[id]")]
  .filter(heading => heading.textContent.includes(": "))
  .map(heading => [heading.textContent.slice(0, heading.textContent.lastIndexOf(": ")), heading.id]));
const firstPlot = document.querySelector(".figure.linked");
const MENTION = /(?<=^|\b(?:[Aa]t|[Ff]rom|[Ss]ince|until) )(\d+(?:\.\d+)?) s\b|[\p{L}\d_]+(?:\[\w+\])?/gu;

function linkOf(mention, isName) {
  const [textContent, seconds] = mention;
  if (seconds === undefined)
    return isName && sections.has(textContent)
      && Object.assign(document.createElement("a"), {textContent, href: `#${sections.get(textContent)}`});
  if (!firstPlot) return null;
  firstPlot.id ||= "plots";
  const link = Object.assign(document.createElement("a"), {textContent, href: `#${firstPlot.id}`});
  link.dataset.moment = seconds;
  return link;
}

for (const element of document.querySelectorAll(".summary, li, td")) {
  for (const node of [...element.childNodes].filter(child => child.nodeType === Node.TEXT_NODE)) {
    // In a sentence, a check's name may be a plain word, unless it stands in a list after a colon.
    const colon = element.tagName === "LI" ? node.data.indexOf(": ") : -1;
    for (const mention of [...node.data.matchAll(MENTION)].reverse()) {
      const link = linkOf(mention, mention[0].includes("_") || (colon >= 0 && mention.index > colon));
      if (!link) continue;
      const word = node.splitText(mention.index);
      word.splitText(mention[0].length);
      word.replaceWith(link);
    }
  }
}
