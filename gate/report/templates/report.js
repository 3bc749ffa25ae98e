// Looking up and sorting classes. Cells are only ever read and moved, never parsed as markup.
const table = document.getElementById("class-table"), body = table.tBodies[0];
const box = document.getElementById("find"), rows = [...body.rows];
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();
box.parentElement.hidden = false;
box.addEventListener("input", () => {
  const wanted = plain(box.value);
  for (const row of rows) row.hidden = !plain(row.cells[0].textContent).includes(wanted);
});
// A link may lead into a folded group.
function unfold() {
  const target = document.getElementById(location.hash.slice(1)), group = target?.closest("details");
  if (group) { group.open = true; target.scrollIntoView(); }
}
addEventListener("hashchange", unfold);
unfold();
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((x) => { x.open = true; }));
for (const heading of table.tHead.rows[0].cells) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  button.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const number = (row) => parseFloat(text(row).split("\u2192").pop().replaceAll(",", "")) || 0;
    const compare = heading.classList.contains("n")
      ? (a, b) => number(a) - number(b)
      : (a, b) => text(a).localeCompare(text(b), undefined, { numeric: true });
    body.replaceChildren();
    for (const row of rows.toSorted((a, b) => sign * compare(a, b))) body.append(row);
  });
}
