// The dialog that shows one pair or triple: its verdicts, its rates and its information diagram.
const dialog = byId("pair");
const THIN = Number(dialog.dataset.thin);

function showPair(entry) {
  byId("pair-title").replaceChildren(...namesOf(entry.columns));
  byId("verdicts").replaceChildren(...verdicts(entry));
  byId("rates").hidden = !entry.table;
  byId("no-table").hidden = Boolean(entry.table);
  byId("diagram").hidden = !entry.table?.regions;
  if (entry.table) offerClasses(entry.table);
  if (entry.table?.regions) fillDiagram(entry.table);
  dialog.showModal();
  for (const scrolled of [dialog, byId("observed"), byId("expected")]) scrolled.scrollTo(0, 0);
}

function verdicts(entry) {
  const has = (kind) => entry.kinds.includes(kind);
  const q = ([, text]) => (text.startsWith("<") ? `q < ${text.slice(1)}` : `q = ${text}`).replaceAll(" ", "\u00a0");
  const item = (kind, claim, figures) =>
    make("li", { className: kind }, make("b", {}, claim), make("span", { className: "aside" }, figures));
  const sentence = entry.summary ? `${entry.summary} ` : "";
  const test = `${sentence}${entry.share ? `Share ${entry.share[1]}; ` : ""}${q(entry.interactionQ)}.`;
  if (entry.columns.length === 3) return [item("triple", "How two of them combine depends on the third.", test)];

  const gain = `Adjusted gain ${entry.gain[1]} bits (95% interval ${entry.interval}); ${q(entry.gainQ)}.`;
  const items = [
    has("effect")
      ? item("effect", "The effect of each depends on the other.", test)
      : entry.listed
        ? item("", "No evidence that either one's effect depends on the other.", test)
        : item("", "The scan left this pair out, or did not keep it.", "This page has no test of its interaction."),
    has("synergy")
      ? item("synergy", "They tell more together than apart.", gain)
      : has("redundancy")
        ? item("redundancy", "Some of what they tell is the same.", gain)
        : item("", "No evidence that they tell more or less together than apart.", gain),
  ];
  if (entry.linkage) items.push(item("", "Linkage", `r² = ${entry.linkage} between their allele counts.`));
  return items;
}

function offerClasses(table) {
  const choice = byId("class");
  choice.replaceChildren(...table.classes.map((one) => make("option", {}, one.name)));
  choice.hidden = table.classes.length === 1;
  byId("only-class").hidden = !choice.hidden;
  byId("only-class").textContent = table.classes[0].name;
  choice.onchange = () => showRates(table, table.classes[choice.selectedIndex]);
  choice.onchange();

  byId("rates").classList.toggle("large", table.across.length > 10 || table.down[0].length > 20);
  byId("rates").style.setProperty("--fit", Math.min(1, 12 / table.across.length));

  const isPair = table.columns.length === 2;
  const total = Number(dialog.dataset.classes);
  byId("model").textContent = isPair ? "From their two main effects" : "From the three pairs alone";
  byId("rates-note").textContent = [
    isPair
      ? "Their main effects are what a logistic model gives when the two columns' effects simply add up."
      : "The pairs alone are what a logistic model gives with a term for each two of the columns.",
    "These rates allow for nothing else, so they can differ from what the test found.",
    table.whole ? "" : "Only the commonest levels are shown.",
    total > 2 && table.classes.length < total
      ? `Of ${amount(total)} classes, the ${table.classes.length} furthest from that model can be chosen.`
      : "",
  ].join(" ");
}

function showRates(table, chosen) {
  byId("overall").textContent = percent(chosen.overall);
  byId("observed").replaceChildren(grid(table, chosen, "observed"));
  byId("expected").replaceChildren(grid(table, chosen, "expected"));
}

function grid(table, chosen, side) {
  const label = (text, scope) => make("th", { scope, title: text }, make("bdi", {}, text));
  const down = table.columns.slice(0, -1);
  const across = make("th", { colSpan: table.across.length, className: "axis" }, nameOf(table.columns.at(-1)));
  const head = make(
    "thead",
    {},
    make("tr", {}, make("td", { colSpan: down.length }), across),
    make(
      "tr",
      {},
      ...down.map((column) => make("th", { className: "axis", scope: "col" }, nameOf(column))),
      ...table.across.map((level) => label(level, "col")),
    ),
  );
  let occupied = 0; // Only cells with rows have rates.
  const lines = table.down[0].map((_, line) => {
    const sizes = table.sizes.slice(line * table.across.length, (line + 1) * table.across.length);
    const cells = sizes.map((size) => (size ? cell(size, chosen, occupied++, side) : make("td")));
    return make("tr", {}, ...table.down.map((levels) => label(levels[line], "row")), ...cells);
  });
  const longestWord = Math.max(...table.across.flatMap((level) => level.split(/[\s-]/).map((word) => word.length)));
  const upright = table.across.length > 6 && longestWord > 7;
  return make("table", { className: upright ? "grid upright" : "grid" }, head, make("tbody", {}, ...lines));
}

function cell(size, chosen, at, side) {
  const share = chosen[side][at];
  const title =
    `${percent(chosen.observed[at])} of ${amount(size)} rows; ${percent(chosen.expected[at])} expected` +
    (size < THIN ? "; too few rows to trust" : "");
  const made = make("td", { className: size < THIN ? "thin" : "rate", title }, make("span", {}, percent(share)));
  made.append(make("small", {}, amount(size)));
  made.style.setProperty("--shade", `${5 + 55 * Math.min(share / chosen.darkest, 1)}%`);
  return made;
}

function fillDiagram({ circles, regions }) {
  const [labels, figures] = [".circle-name", ".region"].map((part) => dialog.querySelectorAll(part));
  circles.forEach((text, at) => (labels[at].textContent = text));
  regions.forEach((text, at) => (figures[at].textContent = text));
}

// Large grids scroll together, so that a cell stays beside its twin.
let following = null;
for (const [one, other] of [["observed", "expected"], ["expected", "observed"]]) {
  byId(one).addEventListener("scroll", ({ target }) => {
    // The follower's own event must not pull the leader back.
    following = following === one ? null : other;
    if (following) byId(other).scrollTo(target.scrollLeft, target.scrollTop);
  });
}

byId("close").addEventListener("click", () => dialog.close());
// The dialog has no padding, so only the backdrop gives the dialog itself as a click's target.
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
for (const button of document.querySelectorAll("button[data-columns]")) {
  button.addEventListener("click", () => showPair(entryOf(button)));
}
