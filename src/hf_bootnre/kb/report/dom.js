// The page's data, and helpers for the other scripts. page.py joins them all into one module.

const data = JSON.parse(document.getElementById("data").textContent);

/** The rows of one of the page's tables, which are stored by column. */
function table(name) {
  const columns = Object.entries(data[name] ?? {});
  return (columns[0]?.[1] ?? []).map((_, index) => {
    const row = {};
    for (const [column, values] of columns) row[column] = values[index];
    return row;
  });
}

/** Strings among the children become text nodes, so the user's text is never read as markup. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const span = (className, ...children) => html("span", { class: className }, ...children);

const number = (n) => n.toLocaleString("en");
const counted = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
const decimal = (value) => value?.toFixed(2) ?? "–";

/** For search: "sao_paulo" finds "São Paulo". */
const simplify = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();

function meter(value, title) {
  const node = html("span", { class: "meter", title }, decimal(value));
  node.style.setProperty("--value", value ?? 0);
  return node;
}
