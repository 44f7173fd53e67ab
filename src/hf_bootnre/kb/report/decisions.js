// Decisions: kept in the browser's store as they are made, and saved as a CSV file for the next build.

const SUBJECT = ["name", "category", "head", "relation", "tail"];
const STORE = `hf-bootnre:${document.body.dataset.digest}`;

const keyOf = (row) => (row.key ??= JSON.stringify(SUBJECT.map((column) => row[column] ?? "")));
const rowOf = (key) => Object.fromEntries(JSON.parse(key).map((value, index) => [SUBJECT[index], value]));

// The build keeps the decisions that it has applied, so here they can be reversed but not cleared.
const applied = new Map(table("applied").map((row) => [keyOf(row), row.decision]));
let made = new Map();

const decisionOn = (row) => made.get(keyOf(row)) ?? applied.get(keyOf(row));

/** Browsers can refuse or run out of storage. Reviewing then goes on in memory, with a warning. */
function withStorage(action) {
  try {
    action();
  } catch {
    document.getElementById("no-storage").hidden = false;
  }
  document.dispatchEvent(new Event("decisions"));
}

function loadDecisions() {
  withStorage(() => (made = new Map(JSON.parse(localStorage.getItem(STORE)))));
}

/** `decision` is "accept", "reject", or undefined to take it back. */
function decide(row, decision) {
  const key = keyOf(row);
  made.delete(key);
  if (decision && decision !== applied.get(key)) made.set(key, decision);
  withStorage(() => localStorage.setItem(STORE, JSON.stringify([...made])));
}

/** The applied decisions too, so that the newest saved file is the only one that the user needs. */
function allDecisions() {
  const folded = (key) => key.toLowerCase().replaceAll("_", " ");
  const overruled = new Set([...made.keys()].map(folded));
  const kept = [...applied].filter(([key]) => !overruled.has(folded(key)));
  return [...kept, ...made].map(([key, decision]) => ({ ...rowOf(key), decision }));
}

/** Guarded against formulas by the rule of `output.write_csv`, and quoted. */
function csvCell(text) {
  const guarded = text.replace(/^(?='*[=+\-@])/, "'");
  return /[",;\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

function saveDecisions() {
  const columns = ["decision", ...SUBJECT];
  const lines = [columns, ...allDecisions().map((row) => columns.map((column) => csvCell(row[column])))];
  // Without the byte order mark, Excel garbles accents.
  const file = new Blob(["\ufeff", lines.map((cells) => `${cells.join(",")}\n`).join("")], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: "decisions.csv" }).click();
}
