// Small line plots in SVG.

/**
 * x, y: the ticks of each axis, whose first and last are its ends.
 * lines: [{points: [[x, y, tooltip]], className}]. band: [[x, low, high]].
 */
function plot({ label, width, height, x, y, lines, band = [] }) {
  const scale = (ticks, from, to) => (value) => from + ((to - from) * (value - ticks[0])) / (ticks.at(-1) - ticks[0] || 1);
  const [toX, toY] = [scale(x, 36, width - 12), scale(y, height - 22, 8)];
  const path = (points) => points.map(([a, b]) => `${toX(a)},${toY(b)}`).join(" ");
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    y.map((tick) => svg("line", { x1: toX(x[0]), x2: width - 12, y1: toY(tick), y2: toY(tick) })),
    y.map((tick) => svg("text", { x: 30, y: toY(tick) + 4, "text-anchor": "end" }, decimal(tick))),
    x.map((tick) => svg("text", { x: toX(tick), y: height - 4, "text-anchor": "middle" }, String(tick))),
    svg("polygon", { points: path([...band, ...band.map(([a, , high]) => [a, high]).reverse()]) }),
    lines.map(({ points, className }) =>
      svg(
        "g",
        { class: className },
        svg("polyline", { points: path(points) }),
        points.map(([a, b, tooltip]) => svg("circle", { cx: toX(a), cy: toY(b), r: 2.5 }, svg("title", {}, tooltip))),
      ),
    ),
  );
}

/** The scores of one category's new entities by iteration. All categories share `lowest` and `lastIteration`. */
function driftPlot(entities, lowest, lastIteration) {
  const rounds = [...Map.groupBy(entities, (entity) => entity.iteration)].map(([iteration, group]) => {
    const scores = group.map((entity) => entity.score).sort((a, b) => a - b);
    const median = (scores[(scores.length - 1) >> 1] + scores[scores.length >> 1]) / 2;
    const tooltip = `Iteration ${iteration}: ${counted(scores.length, "name")}, median score ${decimal(median)}`;
    return { point: [iteration, median, tooltip], range: [iteration, scores[0], scores.at(-1)] };
  });
  const bottom = Math.min(0.9, Math.floor(lowest * 10) / 10);
  return plot({
    label: "Score by iteration",
    width: 260,
    height: 110,
    x: [...new Set([1, Math.ceil(lastIteration / 2), lastIteration])],
    y: [bottom, (bottom + 1) / 2, 1],
    lines: [{ points: rounds.map((round) => round.point), className: "first" }],
    band: rounds.map((round) => round.range),
  });
}

function curvePlot(curve) {
  const line = (measure, className) => ({
    className,
    points: curve.map((at) => [at.score, at[measure], `Score ≥ ${decimal(at.score)}: ${measure} ${decimal(at[measure])}`]),
  });
  const ticks = [0, 0.25, 0.5, 0.75, 1];
  const lines = [line("recall", "second"), line("precision", "first")];
  return plot({ label: "Precision and recall by minimum score", width: 460, height: 200, x: ticks, y: ticks, lines });
}
