// Facts, and the passages behind them.

const CONTEXT = 70; // In a preview, the characters kept on each side of a name.

/** A passage with both names marked. A preview leaves out what lies far from them. */
function highlight(passage, preview) {
  // Offsets count code points, as Python does. String indices would count an emoji twice.
  const characters = Array.from(data.texts.text[passage.text]);
  const { head_start, head_end, tail_start, tail_end } = passage;
  const cuts = [...new Set([0, head_start, head_end, tail_start, tail_end, characters.length])].sort((a, b) => a - b);
  return cuts.slice(1).map((end, index) => {
    const start = cuts[index];
    const piece = characters.slice(start, end);
    const roles = [head_start <= start && end <= head_end && "head", tail_start <= start && end <= tail_end && "tail"];
    if (roles.some(Boolean)) return html("mark", { class: roles.filter(Boolean).join(" ") }, piece.join(""));

    const [before, after] = [start > 0 ? CONTEXT : 0, end < characters.length ? CONTEXT : 0];
    if (!preview || piece.length < before + after + 30) return piece.join("");
    const left = piece.slice(0, before).join("").replace(/\s\S{0,20}$/u, " ");
    const right = piece.slice(piece.length - after).join("").replace(/^\S{0,20}\s/u, " ");
    return `${left}…${right}`;
  });
}

const triple = (fact) => [span("head", fact.head), " ", span("relation", fact.relation), " ", span("tail", fact.tail)];

function factList(section) {
  const facts = table("facts");
  for (const passage of table("passages")) (facts[passage.fact].held ??= []).push(passage);
  const curve = table("curve");

  const { relation, score, shownScore } = section.querySelector("form").elements;
  relation.append(...[...new Set(data.facts.relation)].sort().map((name) => new Option(name, name)));
  const showScore = () => (shownScore.value = decimal(score.valueAsNumber));
  score.addEventListener("input", showScore);
  showScore();

  return new ReviewList(section, {
    noun: ["fact"],
    rows: () => facts,
    words: (fact) => `${fact.head} ${fact.relation} ${fact.tail}`,
    passes: (fact, fields) => fact.score >= +fields.score && (!fields.relation || fact.relation === fields.relation),
    remark(fields) {
      // The estimate is for new facts of all relations together.
      const whole = fields.show === "new" && !fields.relation && !fields.search && +fields.score > 0;
      const at = whole && curve.findLast((point) => point.score <= +fields.score);
      return at?.precision && `estimated precision ≈ ${Math.round(100 * at.precision)}%`;
    },
    summary: (fact) => [
      meter(fact.score, "Score"),
      span("title", triple(fact), fact.known && span("badge", "known"), span("aside", counted(fact.passages, "passage"))),
      fact.held && span("preview", highlight(fact.held[0], true)),
    ],
    details({ held = [], passages }) {
      const quotes = held.map((passage) =>
        html(
          "blockquote",
          {},
          html("p", { dir: "auto" }, highlight(passage)),
          html("footer", {}, `Weight ${decimal(passage.weight)} · document `, html("cite", {}, String(passage.document))),
        ),
      );
      const note = `This page holds ${held.length} of ${counted(passages, "passage")}. See data/evidence.parquet.`;
      return [...quotes, held.length < passages && html("p", { class: "muted" }, note)];
    },
  });
}
