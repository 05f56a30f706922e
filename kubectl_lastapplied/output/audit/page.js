"use strict";
// The URL's fragment holds the filter, the order and the page, and `draw` shows what it says.
// Only one page of rows is in the document, and all that a cluster said goes in as text.
const [PAGE, BARS] = [50, 10];
const LEVELS = ["error", "warning", "info", "accepted", "fixed"];
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const number = (count) => count.toLocaleString("en");

const data = JSON.parse(one("#data").textContent);
const findings = data.rows.map((row) => {
  const finding = Object.fromEntries(data.columns.map((name, index) => [name, data.texts[row[index]]]));
  const { id, check, cluster, namespace, object, path, message, reason } = finding;
  finding.text = [id, check, cluster, namespace, object, path, message, reason].join(" ").toLowerCase();
  return finding;
});
const [headings, selects, search] = [all("th"), all("select"), one("#search")];
const printing = matchMedia("print");
const values = { level: LEVELS, status: ["new", "expired", "accepted", "fixed"] };
const valuesOf = (column) =>
  (values[column] ??= [...new Set(findings.map((each) => each[column]))].sort(new Intl.Collator("en", { numeric: true }).compare));
let state = new URLSearchParams(location.hash.slice(1));

function change(changes, how = "pushState") {
  for (const [name, value] of Object.entries({ page: "", ...changes })) value ? state.set(name, value) : state.delete(name);
  history[how](null, "", `#${state}`);
  draw();
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function commandOf(text, className) {
  const [command, button] = [element("code", "", text), element("button", "control", "Copy")];
  button.onclick = async () => {
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
  };
  return element("div", `command ${className}`, command, button);
}

function cellOf(finding, column) {
  const small = (text, ...rest) => (text ? element("small", "", text, ...rest) : "");
  if (column === "level") return [element("span", `pill ${finding.level}`, finding.severity), small(finding.status === "new" ? "" : finding.status)];
  if (column === "object") return [finding.object, small(finding.id)];
  if (column !== "message") return [finding[column]];
  const cause = [finding.path && element("code", "path", finding.path), finding.message];
  if (finding.status === "fixed") return cause;
  const value = (title, text) => small(title, element("code", "value", text || "(none)"));
  if (finding.before || finding.after) cause.push(value("Last applied: ", finding.before), value("Live: ", finding.after));
  const diff = finding.diff ? [small("To see the values:"), commandOf(finding.diff, "diff")] : [];
  return [...cause, commandOf(finding.remedy, "remedy"), small(finding.advice), small(finding.reason && `Reason in the baseline: ${finding.reason}`), ...diff];
}

function matching(exceptColumn) {
  const words = search.value.toLowerCase().split(/\s+/);
  const chosen = selects.filter((each) => each.value && each.name !== exceptColumn).map((each) => [each.name, each.value]);
  return findings.filter((each) => chosen.every(([column, value]) => each[column] === value) && words.every((word) => each.text.includes(word)));
}

function asFilter(button) {
  const { column, value } = button.dataset;
  button.ariaPressed = state.get(column) === value;
  button.onclick = () => change({ [column]: state.get(column) === value ? "" : value });
  return button;
}

function drawChart(figure) {
  const [column, byName] = [figure.dataset.chart, new Map()];
  for (const finding of matching(column)) {
    if (!byName.has(finding[column])) byName.set(finding[column], LEVELS.map(() => 0));
    byName.get(finding[column])[LEVELS.indexOf(finding.level)]++;
  }
  const sum = (counts) => counts.reduce((a, b) => a + b, 0);
  // Errors rank first, so that many warnings elsewhere do not push them off the chart.
  const bars = [...byName].sort(([, a], [, b]) => b[0] - a[0] || b[1] - a[1] || sum(b) - sum(a));
  const rest = bars.splice(column === "check" ? bars.length : BARS);
  const longest = Math.max(...bars.map(([, counts]) => sum(counts)));
  const buttons = bars.map(([name, counts]) => {
    const parts = LEVELS.map((level, index) => Object.assign(element("i", level), { title: `${counts[index]} ${level}`, hidden: !counts[index] }));
    parts.forEach((part, index) => (part.style.width = `${(100 * counts[index]) / longest}%`));
    const button = element("button", "bar", element("span", "", name || "(no name)"), element("div", "", ...parts), element("b", "", number(sum(counts))));
    Object.assign(button.dataset, { column, value: name });
    button.tabIndex = -1; // The keyboard has the same filters in the lists.
    return asFilter(button);
  });
  const more = `and ${number(sum(rest.flatMap(([, counts]) => counts)))} findings in ${number(rest.length)} more`;
  figure.lastChild.replaceChildren(...buttons, element("p", "quiet", rest.length ? more : ""));
  figure.querySelector(".legend").replaceChildren(...LEVELS.filter((_, index) => bars.some(([, counts]) => counts[index])).map((level) => element("span", "", element("i", level), level)));
}

function draw(isPrinting = printing.matches) {
  search.value = state.get("search") ?? "";
  for (const select of selects) {
    // A link may name a value that tonight's report no longer has.
    const value = state.get(select.name) ?? "";
    if (![...select.options].some((each) => each.value === value)) select.add(new Option(value, value));
    select.value = value;
  }
  const rows = matching();
  for (const heading of headings) {
    const column = heading.dataset.sort;
    const sign = [`-${column}`, "?", column].indexOf(state.get("sort")) - 1;
    heading.ariaSort = { 1: "ascending", "-1": "descending" }[sign] ?? null;
    if (!heading.ariaSort) continue;
    const rank = new Map(valuesOf(column).map((value, index) => [value, index]));
    rows.sort((a, b) => sign * (rank.get(a[column]) - rank.get(b[column])));
  }
  for (const card of all("#totals button")) {
    asFilter(card).firstChild.textContent = number(rows.filter((each) => each[card.dataset.column] === card.dataset.value).length);
  }
  all("figure").forEach(drawChart);
  const pages = Math.ceil(rows.length / PAGE);
  const page = Math.max(1, Math.min(parseInt(state.get("page")) || 1, pages));
  const start = isPrinting ? 0 : (page - 1) * PAGE;
  const [body, shown] = [element("tbody", ""), isPrinting ? rows : rows.slice(start, start + PAGE)];
  for (const finding of shown) body.append(element("tr", "", ...headings.map(({ dataset }) => element("td", dataset.sort, ...cellOf(finding, dataset.sort)))));
  one("tbody").replaceWith(body);
  one("#count").textContent = rows.length ? `${number(start + 1)}–${number(start + shown.length)} of ${number(rows.length)}` : "No findings";
  for (const [button, to] of [[one("#previous"), page - 1], [one("#next"), page + 1]]) {
    button.disabled = to < 1 || to > pages;
    button.onclick = () => {
      change({ page: to });
      one("#findings").scrollIntoView();
    };
  }
}

for (const select of selects) {
  const names = valuesOf(select.name).filter(Boolean);
  // A closed list shows only the start of a name, so an ARN's own parts go first.
  const alike = (name) => names.filter((each) => each.startsWith(name.slice(0, 12))).map((each) => each.split(/[/:_]/));
  const ownParts = (name) => name.split(/[/:_]/).filter((part) => !alike(name).every((parts) => parts.includes(part))).reverse().join(" ");
  const label = (name) => (name.length > 32 && /[/:_]/.test(name) && ownParts(name) ? `${ownParts(name)} (${name})` : name);
  select.append(new Option(`Any ${select.name}`, ""), ...names.map((name) => new Option(label(name), name)));
  select.onchange = () => change({ [select.name]: select.value });
}
for (const heading of headings) heading.onclick = () => change({ sort: (heading.ariaSort === "ascending" ? "-" : "") + heading.dataset.sort });
search.oninput = () => change({ search: search.value }, state.has("search") ? "replaceState" : "pushState");
one("#clear").onclick = () => change(Object.fromEntries([search, ...selects].map((each) => [each.name, ""])));
one("#skip").onclick = () => one("#count").focus();
onpopstate = () => {
  state = new URLSearchParams(location.hash.slice(1));
  draw();
};
onbeforeprint = () => draw(true);
onafterprint = () => draw(false);
printing.onchange = () => draw();
draw();
