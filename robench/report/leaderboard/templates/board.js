const byId = (id) => document.getElementById(id);
const duels = JSON.parse(byId("duels").textContent);
const tables = [...document.querySelectorAll("table")];

function sortBy(table, header) {
  const isText = header.classList.contains("text");
  const startsAscending = isText || header.cellIndex === 0;
  const current = header.getAttribute("aria-sort");
  const ascending = current ? current === "descending" : startsAscending;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const sign = ascending ? 1 : -1;
  const rows = [...table.tBodies[0].rows].sort((one, other) => {
    const [a, b] = [one, other].map((row) => row.cells[header.cellIndex].textContent);
    if (isText) return sign * a.localeCompare(b, "en", { numeric: true });
    const [x, y] = [a, b].map(parseFloat);
    // Cells without a figure go last in both directions.
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
  });
  table.tBodies[0].append(...rows);
}

function filter() {
  const words = byId("filter").value.toLowerCase().split(",").map((word) => word.trim()).filter(Boolean);
  for (const table of tables) {
    const column = Number(table.dataset.nameColumn);
    if (table.tHead.rows[0].cells[column].textContent !== "defense") continue;
    for (const row of table.tBodies[0].rows) {
      const name = row.cells[column].textContent.toLowerCase();
      row.hidden = words.length > 0 && !words.some((word) => name.includes(word));
    }
  }
}

function verdict(first, second) {
  if (first === second) return "Choose two different defenses.";
  const { accuracy, pairs } = duels.budgets[byId("budget").selectedIndex];
  // Each pair is stored once, from the side of the later name.
  const [later, earlier, p, differ] = pairs[Math.max(first, second)][Math.min(first, second)];
  const [wins, losses] = first > second ? [later, earlier] : [earlier, later];
  const lead = accuracy[first] - accuracy[second];
  const [a, b] = [duels.names[first], duels.names[second]];
  return (
    `${a} is ${Math.abs(lead).toFixed(1)} points ${lead < 0 ? "behind" : "ahead of"} ${b}: ` +
    `it does better on ${wins} of the targets and worse on ${losses}. ` +
    `${differ ? "That is more than noise" : "The paired test cannot tell them apart"} (Holm p ${p}).`
  );
}

function update() {
  document.querySelectorAll(".budget").forEach((view, index) => {
    view.hidden = index !== byId("budget").selectedIndex;
  });
  filter();
  if (byId("verdict")) byId("verdict").value = verdict(byId("first").selectedIndex, byId("second").selectedIndex);
}

for (const table of tables) {
  for (const header of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    button.addEventListener("click", () => sortBy(table, header));
    header.append(button);
  }
}
document.querySelectorAll("#first, #second").forEach((select, index) => {
  select.append(...duels.names.map((name) => new Option(name)));
  select.selectedIndex = index;
});
document.querySelector(".controls").addEventListener("input", update);
window.addEventListener("pageshow", update);
