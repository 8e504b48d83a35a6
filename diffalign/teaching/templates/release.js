// The release round. teaching/release_round.py aligns every combination of the choices in advance.
const PREVIEW_ROW_COUNT = 4;

function drawReleaseTree(svg, { points }, { parents, identified }) {
  const identifiedCases = new Set(identified.map((entry) => entry.case));
  const [x, y] = [0, 1].map((axis) => points.map((point) => `${4 + 92 * point[axis]}%`));
  const edges = parents.map((parent, u) =>
    parent < 0 ? "" : `<line x1="${x[parent]}" y1="${y[parent]}" x2="${x[u]}" y2="${y[u]}"/>`);
  const vertices = points.map((_, u) =>
    `<circle class="${identifiedCases.has(u) ? "identified" : ""}" cx="${x[u]}" cy="${y[u]}" r="6"/>`);
  svg.innerHTML = [...edges, ...vertices].join("");
}

function buildPreviewRows({ ids }, { columns, parents }) {
  const allColumns = { case: ids, ...columns };
  if (parents.some((parent) => parent >= 0)) allColumns["infected by"] = parents.map((parent) => ids[parent] ?? "");
  const buildRow = (tag, cells) => createElement("tr", {}, ...cells.map((cell) => createElement(tag, {}, cell)));
  return [
    buildRow("th", Object.keys(allColumns)),
    ...ids.slice(0, PREVIEW_ROW_COUNT).map((_, u) => buildRow("td", Object.values(allColumns).map((cells) => cells[u]))),
  ];
}

function describeGoal({ releases, maxIdentified, choices }, release) {
  const getDetail = ({ options }) => options.reduce((total, index) => total + index);
  const maxDetail = getDetail({ options: choices.map(({ options }) => options.length - 1) });
  const passing = releases.filter(({ identified }) => identified.length <= maxIdentified);
  const points = `You keep ${getDetail(release)} of ${maxDetail} points of detail`;
  if (!passing.length) return `${points}. In this outbreak, no choice meets the goal.`;
  if (!passing.includes(release)) return `${points}, but miss the goal. Hold something back.`;
  return getDetail(release) < Math.max(...passing.map(getDetail))
    ? `${points}, and meet the goal. Another choice meets it and keeps more.`
    : `${points}, and meet the goal. No choice that meets it keeps more.`;
}

function mountReleaseRound(form, round) {
  const renderRelease = () => {
    const options = [...form.querySelectorAll(":checked")].map((input) => input.value).join();
    const release = round.releases.find((candidate) => candidate.options.join() === options);
    const identified = release.identified.toSorted((a, b) => b.probability - a.probability);
    form.querySelector(".count").textContent = `${identified.length} of ${round.ids.length}`;
    form.querySelector(".goal").textContent = describeGoal(round, release);
    form.querySelector("table").replaceChildren(...buildPreviewRows(round, release));
    form.querySelector("ul").replaceChildren(...identified.map(({ case: u, probability }) =>
      createElement("li", {}, `${round.ids[u]} is ${round.names[u]} (${Math.round(100 * probability)}%)`)));
    drawReleaseTree(form.querySelector("svg"), round, release);
  };
  form.onchange = renderRelease;
  renderRelease();
}
