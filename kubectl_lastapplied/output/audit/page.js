"use strict";
// Only one page of rows is ever in the document, and all that a cluster said goes in as text.
const PAGE = 50;
const LEVELS = ["error", "warning", "info", "accepted", "fixed"];
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

const data = JSON.parse(one("#data").textContent);
const findings = data.rows.map((row) => {
  const texts = row.map((index) => data.texts[index]);
  const finding = Object.fromEntries(data.columns.map((name, index) => [name, texts[index]]));
  const { id, check, cluster, namespace, object, path, message, reason } = finding;
  finding.text = [id, check, cluster, namespace, object, path, message, reason].join(" ").toLowerCase();
  return finding;
});
const headings = all("th");
const selects = all("select");
const shortcuts = all("button[data-column]");
const collator = new Intl.Collator("en", { numeric: true });
const selectFor = (column) => selects.find((each) => each.dataset.column === column);
let matching = findings;
let start = 0;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function remedyOf(finding) {
  const command = element("code", "", finding.remedy);
  const button = element("button", "", "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(finding.remedy);
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
  };
  return element("div", "remedy", command, button);
}

function cellOf(finding, column) {
  const small = (text) => (text ? element("small", "", text) : "");
  if (column === "level") {
    const pill = element("span", `pill ${finding.level}`, finding.severity);
    return [pill, small(finding.status === "new" ? "" : finding.status)];
  }
  if (column === "object") return [finding.object, small(finding.id)];
  if (column !== "message") return [finding[column]];
  const cause = [finding.path && element("code", "path", finding.path), finding.message];
  if (finding.status === "fixed") return cause;
  const reason = finding.reason && `Reason in the baseline: ${finding.reason}`;
  return [...cause, remedyOf(finding), small(finding.advice), small(reason)];
}

function draw() {
  const rows = matching.slice(start, start + PAGE).map((finding) =>
    element("tr", "", ...headings.map((each) => element("td", "", ...cellOf(finding, each.dataset.sort)))),
  );
  one("tbody").replaceChildren(...rows);
  const [first, last, total] = [start + 1, start + rows.length, matching.length].map((n) => n.toLocaleString("en"));
  one("#count").textContent = rows.length ? `${first}–${last} of ${total}` : "No findings";
  one("#previous").disabled = start === 0;
  one("#next").disabled = start + PAGE >= matching.length;
}

function filter() {
  const words = one("#search").value.toLowerCase().split(/\s+/);
  const chosen = selects.filter((each) => each.value).map((each) => [each.dataset.column, each.value]);
  matching = findings.filter(
    (finding) =>
      chosen.every(([column, value]) => finding[column] === value) &&
      words.every((word) => finding.text.includes(word)),
  );
  for (const button of shortcuts) {
    button.ariaPressed = selectFor(button.dataset.column).value === button.dataset.value;
  }
  start = 0;
  draw();
}

function valuesOf(column) {
  if (column === "level") return LEVELS;
  if (column === "status") return ["new", "expired", "accepted", "fixed"];
  return [...new Set(findings.map((finding) => finding[column]))].sort(collator.compare);
}

function sortBy(heading) {
  const column = heading.dataset.sort;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const each of headings) each.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const rank = new Map(valuesOf(column).map((value, index) => [value, index]));
  findings.sort((a, b) => sign * (rank.get(a[column]) - rank.get(b[column])));
  filter();
}

function turn(pages) {
  start += pages * PAGE;
  draw();
  one("#findings").scrollIntoView();
}

for (const select of selects) {
  for (const value of valuesOf(select.dataset.column).filter(Boolean)) select.add(new Option(value, value));
  select.onchange = filter;
}
for (const button of shortcuts) {
  button.onclick = () => {
    const select = selectFor(button.dataset.column);
    select.value = select.value === button.dataset.value ? "" : button.dataset.value;
    filter();
  };
}
for (const heading of headings) heading.onclick = () => sortBy(heading);
one("#search").oninput = filter;
one("#previous").onclick = () => turn(-1);
one("#next").onclick = () => turn(1);
one("#clear").onclick = () => {
  for (const input of [one("#search"), ...selects]) input.value = "";
  filter();
};
filter();
