// Make the figures' marks work by pointer and by keyboard. A figure is one tab stop; arrows move within it.
function activate(figure) {
  const stops = new Map();
  for (const mark of figure.querySelectorAll("[data-columns]")) {
    const columns = JSON.parse(mark.dataset.columns);
    const entry = entryOf(mark);
    if (columns.length > 1 && !entry) continue;
    mark.classList.add("choice");
    mark.addEventListener("click", (event) => choose(aimedAt(event, figure) ?? mark));
    if (entry) {
      widenLine(mark);
      describe(mark, entry);
    } else if (figure.id !== "dendrogram") continue;
    // An edge and its label are one stop, but a matrix has each pair twice.
    if (!stops.has(mark.dataset.columns)) stops.set(mark.dataset.columns, mark);
  }
  const marks = [...stops.values()];
  marks.forEach((mark, at) => {
    mark.setAttribute("role", "button");
    mark.tabIndex = at ? -1 : 0;
    mark.addEventListener("keydown", (event) => onKey(event, marks, at));
  });
}

function choose(mark) {
  const entry = entryOf(mark);
  if (entry) showPair(entry);
  else listOnly({ column: JSON.parse(mark.dataset.columns)[0] });
}

// A line that is under the pointer wins over a neighbour's reach, and of two such lines the stronger.
function aimedAt({ target, clientX, clientY }, figure) {
  const isLine = (part) => part.matches(".choice > path") && part.parentElement.querySelector(".reach");
  if (!isLine(target)) return null;
  const under = document.elementsFromPoint(clientX, clientY).filter((part) => figure.contains(part) && isLine(part));
  return (under.findLast((part) => !part.matches(".reach")) ?? under.at(-1))?.parentElement;
}

// A thin line is hard to hit, so an invisible wide one lies over it.
function widenLine(mark) {
  const line = mark.querySelector(":scope > path");
  if (!line) return;
  const [wide, solid] = [line.cloneNode(), line.cloneNode()];
  wide.removeAttribute("style");
  wide.classList.add("reach");
  Object.assign(solid.style, { stroke: "transparent", strokeDasharray: "none" }); // A dotted line has gaps.
  mark.append(wide, solid);
}

function describe(mark, entry) {
  if (mark.querySelector("title")) return;
  const tooltip = document.createElementNS(mark.namespaceURI, "title");
  const kinds = entry.kinds.map((kind) => TAGS[kind]).join(", ");
  tooltip.textContent = `${entry.columns.map((column) => names[column]).join(" with ")}: ${kinds}; ${entry.gain[1]} bits`;
  mark.prepend(tooltip);
}

function onKey(event, marks, at) {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (!step && event.key !== "Enter" && event.key !== " ") return;
  event.preventDefault();
  if (!step) return choose(marks[at]);
  const ahead = step > 0 ? marks.slice(at + 1) : marks.slice(0, at).reverse();
  const second = (mark) => JSON.parse(mark.dataset.columns)[1];
  const inMatrix = marks[at].tagName !== "g" && (event.key === "ArrowDown" || event.key === "ArrowUp");
  const next = inMatrix ? ahead.find((mark) => second(mark) === second(marks[at])) : ahead[0];
  if (!next) return;
  marks[at].tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

document.querySelectorAll("#figures figure").forEach(activate);
