// Tabs, keys, and the list of decisions.

function decisionList(section) {
  const isApplied = (row) => !made.has(keyOf(row));
  return new ReviewList(section, {
    noun: ["decision"],
    rows: () => allDecisions().reverse(),
    words: (row) => SUBJECT.map((column) => row[column]).join(" "),
    summary: (row) => [
      span("aside", row.name ? "Entity" : "Fact"),
      span(
        "title",
        row.name ? [html("b", {}, row.name), " ", span("relation", row.category)] : triple(row),
        isApplied(row) && span("badge", "applied"),
      ),
    ],
    details: (row) => [
      html("p", { class: "muted" }, isApplied(row) ? "This build used it. You can reverse it." : "No build has used it yet."),
    ],
  });
}

const sections = [...document.querySelectorAll("main > section")];
const makers = { facts: factList, entities: entityList, decisions: decisionList };
const lists = {};
let current;

/** A list is made when first shown, and keeps its place when the reader comes back to it. */
function showTab() {
  const shown = sections.find((section) => `#${section.id}` === location.hash) ?? sections[0];
  for (const section of sections) section.hidden = section !== shown;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${shown.id}` ? "page" : null;
  const isStale = !lists[shown.id] || shown.id === "decisions";
  current = lists[shown.id] ??= makers[shown.id]?.(shown);
  if (isStale) current?.refresh();
}

document.addEventListener("decisions", () => {
  const nDecisions = allDecisions().length;
  document.getElementById("n-decisions").textContent = number(nDecisions);
  document.getElementById("save").disabled = nDecisions === 0;
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  // A key held down may move through the rows, but must not decide them unseen.
  if (event.repeat && "aru".includes(event.key)) return;
  if (current?.press(event.key, event.target)) event.preventDefault();
});

document.getElementById("save").addEventListener("click", saveDecisions);
document.getElementById("curve")?.append(curvePlot(table("curve")));
addEventListener("hashchange", showTab);
addEventListener("storage", loadDecisions); // The same page may be open in another tab.
loadDecisions();
showTab();
