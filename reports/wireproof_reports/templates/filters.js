const form = document.getElementById("filters");
const results = [...document.querySelectorAll(".result")];

function applyFilters() {
  const chosen = new FormData(form);
  const words = chosen.get("words").toLowerCase().split(/\s+/);
  for (const result of results) {
    const text = result.textContent.toLowerCase();
    result.hidden = !(
      chosen.getAll("status").includes(result.dataset.status) &&
      ["level", "area"].every((name) => ["", result.dataset[name]].includes(chosen.get(name))) &&
      words.every((word) => text.includes(word))
    );
  }
  document.getElementById("no-match").hidden = results.some((result) => !result.hidden);
}

function reveal(hash) {
  const result = document.getElementById(decodeURIComponent(hash.slice(1)));
  if (!results.includes(result)) return;
  if (result.hidden) {
    form.reset();
    applyFilters();
  }
  result.open = true;
}

form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", () => reveal(link.hash));
}
reveal(location.hash);
