// Sorting, filtering and "show all". What the reader has chosen is kept by the table's id, so that it outlasts a refresh.
const FIRST_ROWS = 10;
const tableViews = new Map();
const viewOf = id => tableViews.get(id) ?? tableViews.set(id, {column: -1, sign: 1, isWhole: false, filter: ""}).get(id);
const whole = value => Math.round(value).toLocaleString("en");
const byText = new Intl.Collator("en", {numeric: true}).compare;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), {textContent: text, className});
}

function sortKey(cell) {
  const text = cell.dataset.value ?? [...cell.childNodes].filter(it => it.nodeName !== "SMALL").map(it => it.textContent).join("");
  return cell.classList.contains("text") ? text.trim() : parseFloat(text.replaceAll(",", ""));
}

function sortRows(rows, {column, sign}) {
  const keys = new Map(rows.map(row => [row, sortKey(row.cells[column])]));
  rows.sort((first, second) => {
    const [a, b] = [keys.get(first), keys.get(second)];
    return typeof a === "string" ? sign * byText(a, b) : isNaN(a) - isNaN(b) || sign * (a - b) || 0;
  });
}

function arrangeTable(table) {
  const view = viewOf(table.id), body = table.tBodies[0], box = table.parentNode;
  const rows = [...body.querySelectorAll(":scope > tr:not(.rest)")];
  [...table.tHead.rows[0].cells].forEach((header, at) => {
    header.setAttribute("aria-sort", at !== view.column ? "none" : view.sign > 0 ? "ascending" : "descending");
  });
  if (view.column >= 0) {
    sortRows(rows, view);
    body.prepend(...rows);
  }
  const found = rows.filter(row => row.cells[0].textContent.toLowerCase().includes(view.filter));
  const isLong = found.length > FIRST_ROWS + 2;
  const shown = new Set(isLong && !view.isWhole ? found.slice(0, FIRST_ROWS) : found);
  for (const row of rows) row.toggleAttribute("hidden", !shown.has(row));
  table.closest("section").classList.toggle("empty", !rows.length);

  if (!box.nextElementSibling?.classList.contains("more")) box.after(element("p", "", "more"));
  const more = box.nextElementSibling;
  if (!more.firstChild) more.append(element("span", ""), element("button", ""));
  const [count, button] = more.children;
  more.hidden = !isLong && found.length === rows.length;
  count.textContent = `${whole(shown.size)} of ${whole(rows.length)} ${table.dataset.noun} shown. `;
  button.textContent = view.isWhole ? "Show fewer" : `Show all ${whole(found.length)}`;
  button.dataset.expands = table.id;
  button.hidden = !isLong;
}

function arrangeTables(root) {
  root.querySelectorAll("table.sortable").forEach(arrangeTable);
}

document.addEventListener("click", ({target}) => {
  const header = target.closest(".sortable th");
  const table = header?.closest("table") ?? document.getElementById(target.dataset.expands ?? "");
  if (!table) return;
  const view = viewOf(table.id);
  if (header) Object.assign(view, {sign: view.column === header.cellIndex ? -view.sign : 1, column: header.cellIndex});
  else view.isWhole = !view.isWhole;
  arrangeTable(table);
  if (!header && !view.isWhole) target.scrollIntoView({block: "nearest"});
});

document.addEventListener("input", ({target}) => {
  if (!target.dataset.filters) return;
  viewOf(target.dataset.filters).filter = target.value.trim().toLowerCase();
  arrangeTable(document.getElementById(target.dataset.filters));
});
