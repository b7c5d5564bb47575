// The embedded data, and the helpers that the other scripts share. Text from the data is never parsed as HTML.
const { names, entries } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

const keyOf = (columns) => [...columns].sort((one, other) => one - other).join();
const entryByKey = new Map(entries.map((entry) => [keyOf(entry.columns), entry]));
const entryOf = (mark) => entryByKey.get(keyOf(JSON.parse(mark.dataset.columns)));

const TAGS = {
  redundancy: "same twice",
  synergy: "more together",
  effect: "interaction",
  triple: "interaction of three",
};

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const nameOf = (column) => make("bdi", { className: "name" }, names[column]);

function namesOf(columns) {
  const joint = (at) => (at === 0 ? "" : at === columns.length - 1 ? " and " : ", ");
  return columns.flatMap((column, at) => [joint(at), nameOf(column)]);
}

const amount = (number) => number.toLocaleString("en-US", { maximumFractionDigits: number < 100 ? 1 : 0 });

// Shares come in hundred-thousandths. Neither a rare class nor a rare exception is rounded away.
function percent(share) {
  const value = share / 1000;
  if (value >= 99.5 && value < 100) return ">99%";
  if (value > 0 && value < 0.01) return "<0.01%";
  return `${value < 10 ? Number(value.toPrecision(2)) : Math.round(value)}%`;
}
