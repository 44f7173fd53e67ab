// Entities by category, in the order found.

const PREVIEW_PATTERNS = 4;

const parts = (joined) => (joined ? joined.split("|") : []);
const chips = (texts) => texts.map((text) => span("chip", text));

function patternChips(patterns) {
  const pieces = (pattern) => pattern.split(/(@ENTITY)/).map((piece) => (piece === "@ENTITY" ? span("gap", "___") : piece));
  return patterns.map((pattern) => span("chip", pieces(pattern)));
}

/** One card a category, with its plot. Choosing a card lists its entities. */
function categoryCards(entities) {
  const found = entities.filter((entity) => !entity.known);
  const lowest = found.reduce((low, entity) => Math.min(low, entity.score), 1);
  const lastIteration = found.at(-1)?.iteration ?? 1;
  const groups = [...Map.groupBy(entities, (entity) => entity.category)].sort(([a], [b]) => a.localeCompare(b));
  return groups.map(([category, members], index) => {
    const fresh = members.filter((entity) => !entity.known);
    return html(
      "label",
      {},
      html("input", { type: "radio", name: "category", value: category, ...(index === 0 && { checked: "" }) }),
      html("b", {}, category),
      span("aside", `${number(fresh.length)} new, ${number(members.length - fresh.length)} given`),
      driftPlot(fresh, lowest, lastIteration),
    );
  });
}

function entityList(section) {
  const entities = table("entities");
  for (const entity of entities) entity.known = entity.iteration === 0;
  section.querySelector(".categories").append(...categoryCards(entities));

  return new ReviewList(section, {
    noun: ["entity", "entities"],
    rows: () => entities,
    words: (entity) => `${entity.name} ${entity.spellings ?? ""}`,
    passes: (entity, fields) => Boolean(fields.search.trim()) || entity.category === fields.category,
    summary: (entity) => [
      meter(entity.score, "Score"),
      span(
        "title",
        html("b", {}, entity.name),
        " ",
        span("relation", entity.category),
        span("badge", entity.known ? "given" : `iteration ${entity.iteration}`),
        entity.mentions > 0 && span("aside", counted(entity.mentions, "mention")),
      ),
      span("preview", patternChips(parts(entity.patterns).slice(0, PREVIEW_PATTERNS))),
    ],
    details: (entity) =>
      Object.entries({ Patterns: patternChips(parts(entity.patterns)), Spellings: chips(parts(entity.spellings)) }).map(
        ([heading, nodes]) => html("p", {}, span("heading", heading), nodes.length ? nodes : "None"),
      ),
  });
}
