// The table of pairs: search, filter, sort, and a few rows at a time.
const FIRST_ROWS = 12;
const JOINTS = ["and", "with", "by", "x", "*", "&"]; // may stand between two names in a search
const listed = entries.filter((entry) => entry.listed);
const view = { sort: null, descending: true, rows: FIRST_ROWS, column: null };
const title = (entry) => entry.columns.map((column) => names[column]).join(" ");
const share = (entry) => entry.share?.[0] ?? -1;
const strength = (entry) => (entry.kinds.length ? 100 : 0) + Math.abs(entry.gain[0]);
const collator = new Intl.Collator("en", { numeric: true });

function compare(one, other) {
  if (!view.sort) return share(other) - share(one) || strength(other) - strength(one);
  const sign = view.descending ? -1 : 1;
  if (view.sort === "name") return sign * collator.compare(title(one), title(other));
  if (view.sort === "kinds") return sign * collator.compare(one.kinds.join() || "z", other.kinds.join() || "z");
  const [first, second] = [one[view.sort], other[view.sort]];
  return first && second ? sign * (first[0] - second[0]) : !first - !second; // Some entries lack a figure.
}

function matches(entry) {
  const kind = byId("kind").value;
  if (kind && !entry.kinds.includes(kind)) return false;
  if (view.column !== null) return entry.columns.includes(view.column);
  const text = title(entry).toLowerCase();
  const words = byId("search").value.toLowerCase().split(/[\s,×]+/);
  return words.every((word, at) => text.includes(word) || (at > 0 && JOINTS.includes(word)));
}

// Paper has no controls to show what was left out.
function describeFilter() {
  const [kind, search] = [byId("kind"), byId("search").value.trim()];
  const rules = [kind.value && kind.selectedOptions[0].text, search && `columns that match “${search}”`].filter(Boolean);
  byId("filter").textContent = rules.length ? `This list is filtered: ${rules.join("; ")}.` : "";
}

function row(entry) {
  const number = (text, style = "wide") => make("td", { className: `number ${style}` }, text ?? "");
  const tags = entry.kinds.flatMap((kind) => [make("span", { className: `tag ${kind}` }, TAGS[kind]), " "]);
  return make(
    "tr",
    { onclick: () => showPair(entry) },
    make("td", {}, make("button", { className: "pair" }, ...namesOf(entry.columns))),
    make("td", {}, ...(tags.length ? tags : [make("span", { className: "aside" }, "none")])),
    number(entry.share?.[1]),
    number(entry.interactionQ[1]),
    number(entry.gain[1], ""),
    number(entry.interval, "wide aside"),
    number(entry.gainQ?.[1]),
  );
}

function fillTable() {
  const found = listed.filter(matches).sort(compare);
  const shown = found.slice(0, view.rows);
  byId("pair-table").tBodies[0].replaceChildren(...shown.map(row));
  describeFilter();
  byId("more").hidden = shown.length === found.length;
  const scanned = Number(byId("pairs").dataset.scanned);
  byId("status").textContent = [
    found.length ? `Showing ${amount(shown.length)} of ${amount(found.length)}.` : "No pair matches.",
    listed.length < scanned ? `This page holds the ${amount(listed.length)} strongest of ${amount(scanned)} scanned.` : "",
  ].join(" ");
}

function sortBy(sort, descending) {
  Object.assign(view, { sort, descending });
  for (const button of document.querySelectorAll("[data-sort]")) {
    const order = descending ? "descending" : "ascending";
    button.parentElement.ariaSort = button.dataset.sort === sort ? order : null;
  }
  fillTable();
}

// Scroll to the table, and list one kind of finding or one column's pairs.
function listOnly({ kind = "", column = null }) {
  byId("kind").value = kind;
  byId("search").value = names[column] ?? "";
  Object.assign(view, { column, rows: FIRST_ROWS });
  sortBy(kind === "effect" || kind === "triple" ? "share" : null, true);
  byId("kind").focus({ preventScroll: true });
  byId("pairs").scrollIntoView();
}

for (const button of document.querySelectorAll("[data-sort]")) {
  const sort = button.dataset.sort;
  const largestFirst = sort === "gain" || sort === "share";
  button.addEventListener("click", () => sortBy(sort, view.sort === sort ? !view.descending : largestFirst));
}
for (const button of document.querySelectorAll("[data-kind]")) {
  button.addEventListener("click", () => listOnly({ kind: button.dataset.kind }));
}
byId("search").addEventListener("input", () => {
  view.column = null;
  fillTable();
});
byId("kind").addEventListener("change", fillTable);
byId("more").addEventListener("click", () => {
  const firstNew = view.rows;
  view.rows += 50;
  fillTable();
  byId("pair-table").tBodies[0].rows[firstNew].querySelector("button").focus();
});
fillTable();
