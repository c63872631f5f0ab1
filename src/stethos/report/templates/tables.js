// Sorts a table by the column that is clicked, and filters long ones.

const PAPER_WIDTH = 690;
const SEVERITY = ["crashed", "unreadable", "fail", "warn", "undecided", "pass"];
const NUMBER = /^[-+]?[\d,.]+(e[-+]?\d+)?(%|\s|$)/;
const collator = new Intl.Collator("en", {numeric: true});

function compareCells(a, b) {
  if (SEVERITY.includes(a) && SEVERITY.includes(b)) return SEVERITY.indexOf(a) - SEVERITY.indexOf(b);
  const [x, y] = [a, b].map(text => NUMBER.test(text) ? parseFloat(text.replaceAll(",", "")) : NaN);
  return x - y || collator.compare(a, b);
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  table.querySelectorAll("th").forEach(other => other.ariaSort = null);
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = row => row.cells[heading.cellIndex].textContent;
  const body = table.tBodies[0];
  const rows = [...body.rows].sort((a, b) => !text(a) - !text(b) || sign * compareCells(text(a), text(b)));
  rows.forEach(row => body.append(row));
}

// A long table's later rows are folded into a table of their own, which follows it.
function filterBy(input) {
  const wanted = input.value.toLowerCase();
  const table = input.nextElementSibling;
  const rest = table.nextElementSibling?.matches("details:has(table)") ? table.nextElementSibling : null;
  for (const row of [table, rest].flatMap(part => [...part?.querySelectorAll("tbody tr") ?? []]))
    row.hidden = !row.textContent.toLowerCase().includes(wanted);
  if (rest && wanted) rest.open = true;
  history.replaceState(filters.map(filter => filter.value), "");
}

// On a phone, a table that does not fit becomes cards, so that no column is out of view.
function fitTables() {
  for (const frame of document.querySelectorAll(".table:not(.wordy)")) {
    if (frame.scrollWidth <= frame.clientWidth) continue;
    const headings = frame.querySelectorAll("th");
    frame.querySelectorAll("td").forEach(cell => cell.dataset.heading = headings[cell.cellIndex].textContent);
    frame.classList.add("wordy");
  }
}

fitTables();
addEventListener("resize", fitTables);
addEventListener("toggle", fitTables, true);
const filters = [...document.querySelectorAll(".filter")];
const remembered = history.state ?? [];
document.querySelectorAll("th").forEach(heading => heading.onclick = () => sortBy(heading));
filters.forEach((input, i) => {
  input.oninput = () => filterBy(input);
  input.value = remembered[i] ?? "";
  if (input.value) filterBy(input);
});
