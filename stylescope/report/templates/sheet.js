// Text as a search sees it. Case, accents, spacing and the kind of quotation mark (phones type curly ones) do not count.
function searchable(text) {
  const bare = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  return bare.replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/\s+/g, " ").trim();
}

function sheetTools(tools) {
  const rows = [...document.querySelectorAll(".wording")], texts = rows.map((row) => searchable(row.dataset.search));
  const [search, button, status] = ["input", "button", "output"].map((tag) => tools.querySelector(tag));
  const shown = () => rows.filter((row) => !row.hidden);
  const allOpen = () => shown().length > 0 && shown().every((row) => row.open);
  const nameButton = () => (button.textContent = allOpen() ? "Close all" : "Open all");

  search.addEventListener("input", () => {
    const wanted = searchable(search.value);
    rows.forEach((row, place) => (row.hidden = !texts[place].includes(wanted)));
    const found = shown();
    status.textContent = !wanted ? "" : found.length ? `${found.length} found` : "No wording matches.";
    if (wanted) found.forEach((row) => row.parentElement.closest("details")?.setAttribute("open", ""));
    nameButton();
  });
  button.addEventListener("click", () => {
    const open = !allOpen();
    shown().forEach((row) => (row.open = open));
    nameButton();
  });
  rows.forEach((row) => row.addEventListener("toggle", nameButton));
}

document.querySelectorAll(".tools").forEach(sheetTools);
