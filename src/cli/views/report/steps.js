
// The steps of a pipeline, as a graph: a box for each, below those whose results it reads.
function stepsSection({steps}) {
  const BOX = {width: 380, height: 46}, GAP = {x: 24, y: 34}, perLevel = [];
  for (const step of steps) {
    step.level = most(step.reads, source => steps[source].level + 1);
    step.place = perLevel[step.level] ?? 0;
    perLevel[step.level] = step.place + 1;
    step.x = 1 + step.place * (BOX.width + GAP.x);
    step.y = 1 + step.level * (BOX.height + GAP.y);
  }
  const arrow = (from, to) => {
    const x = to.x + BOX.width / 2;
    return svg("path", {d: `M${from.x + BOX.width / 2} ${from.y + BOX.height}L${x} ${to.y}m-4 -7l4 7l4 -7`});
  };
  const box = ({title, rows_in, rows_out, inside_neighbour, seconds, x, y}) => svg("g", {},
    svg("rect", {x, y, rx: 6, ...BOX}),
    svg("text", {x: x + 10, y: y + 18, class: "title"}, title),
    svg("text", {x: x + 10, y: y + 36},
      `${counted(rows_in, "row")} in, ${count(rows_out)} out, ${inside_neighbour ? "inside its neighbour" : time(seconds * 1000)}`));
  const width = most(steps, step => step.x) + BOX.width + 1, height = most(steps, step => step.y) + BOX.height + 1;
  return section("steps", "Steps",
    svg("svg", {width, height, role: "img", "aria-label": "The steps, and which reads which"},
      steps.map(step => [step.reads.map(source => arrow(steps[source], step)), box(step)])));
}
