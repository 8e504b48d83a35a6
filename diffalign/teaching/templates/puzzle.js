// The matching puzzle, shared by the lesson and the dashboard. teaching/puzzles.py builds its data.
const GROUP_NAMES = ["blue", "yellow", "green"];
const UNASSIGNED = -1;
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PUZZLE_HTML = `
<div class="toolbar">
  <div class="levels" role="group" aria-label="Level"></div>
  <button type="button" class="another">New puzzle</button>
</div>
<p class="hint"></p>
<div class="boards">
  <div><b>The tree: who passed it to whom</b>
    <div class="board cases" role="group" aria-label="Cases"></div></div>
  <div><b>The network: who knows whom</b>
    <div class="board people" role="group" aria-label="People"></div></div>
</div>
<div class="toolbar">
  <p class="status" role="status"></p>
  <div><button type="button" class="clear">Start again</button>
  <button type="button" class="check">Check my answer</button></div>
</div>
<div class="result" tabindex="-1"></div>`;

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function joinNames(names, type = "conjunction") {
  return new Intl.ListFormat("en-GB", { type }).format(names);
}

function listEdges(vertices) {
  return vertices.flatMap(({ neighbours }, a) => neighbours.filter((b) => a < b).map((b) => [a, b]));
}

// Returns the index of the vertex nearest to `origin` in `direction`, or undefined if there is none.
function findVertexInDirection(vertices, origin, [dx, dy]) {
  const scored = vertices.map(({ point }, index) => {
    const [x, y] = [point[0] - origin[0], point[1] - origin[1]];
    return { index, along: x * dx + y * dy, across: Math.abs(x * dy - y * dx) };
  });
  const getCost = ({ along, across }) => along + 2 * across;
  return scored.filter(({ along }) => along > 0.09).sort((a, b) => getCost(a) - getCost(b))[0]?.index;
}

// A graph whose vertices are buttons, so that touch, Tab, Enter and Space need no extra handlers.
class Board {
  constructor(container, vertices, onSelect) {
    this.vertices = vertices;
    container.innerHTML = '<div><svg aria-hidden="true"></svg></div>';
    this.svg = container.querySelector("svg");
    this.buttons = vertices.map(({ name, point, group }, index) => {
      const button = createElement("button", { type: "button", className: `vertex group-${group}` },
        createElement("span", {}, name), createElement("small"));
      Object.assign(button.style, { left: `${100 * point[0]}%`, top: `${100 * point[1]}%` });
      button.onclick = () => onSelect(index);
      button.onkeydown = (event) => {
        if (!(event.key in ARROW_DIRECTIONS)) return;
        event.preventDefault();
        this.buttons[findVertexInDirection(vertices, point, ARROW_DIRECTIONS[event.key])]?.focus();
      };
      return button;
    });
    const readingOrder = vertices.map((_, index) => index)
      .sort((a, b) => vertices[a].name.localeCompare(vertices[b].name));
    this.svg.after(...readingOrder.map((index) => this.buttons[index]));
  }

  // Each edge is [vertex index, vertex index, CSS class].
  drawEdges(edges) {
    this.svg.innerHTML = edges.map(([a, b, className = ""]) => {
      const [x1, y1, x2, y2] = [a, b].flatMap((end) => this.vertices[end].point).map((z) => 100 * z);
      return `<line class="${className}" x1="${x1}%" y1="${y1}%" x2="${x2}%" y2="${y2}%"/>`;
    }).join("");
  }

  labelVertex(index, partnerName) {
    const { name, group, neighbours } = this.vertices[index];
    const neighbourNames = joinNames(neighbours.map((other) => this.vertices[other].name));
    const parts = [name, GROUP_NAMES[group], `joined to ${neighbourNames}`, partnerName && `matched to ${partnerName}`];
    this.buttons[index].ariaLabel = parts.filter(Boolean).join(", ");
    this.buttons[index].querySelector("small").textContent = partnerName ?? "";
  }
}

function explainTruth({ cases, people }, u) {
  const { candidates, group, truth } = cases[u];
  if (candidates.length > 1) {
    const names = joinNames(candidates.map((v) => people[v].name).sort(), "disjunction");
    return `The tree fits with ${names} here, so nobody can be sure.`;
  }
  const groupSize = people.filter((person) => person.group === group).length;
  if (groupSize === 1) return `Only ${people[truth].name} is ${GROUP_NAMES[group]}.`;
  const rivals = [groupSize, GROUP_NAMES[group], "people"].filter(Boolean).join(" ");
  return `Of the ${rivals}, only ${people[truth].name} lets the whole tree fit.`;
}

function explainMistake({ cases, people }, assignment, u, missingEdgeCount) {
  const { name, group, neighbours, truth, candidates } = cases[u];
  const v = assignment[u], person = people[v];
  if (v === truth || v === UNASSIGNED) return "";
  if (candidates.includes(v)) return "Your choice was a fair one.";
  if (person.group !== group) {
    return `${name} is ${GROUP_NAMES[group]}, and ${person.name} is ${GROUP_NAMES[person.group]}.`;
  }
  if (person.neighbours.length + missingEdgeCount < neighbours.length) {
    return `${name} has ${neighbours.length} lines, and ${person.name} only ${person.neighbours.length}.`;
  }
  const w = neighbours.find((w) => assignment[w] !== UNASSIGNED && !person.neighbours.includes(assignment[w]));
  if (w === undefined) return `With ${person.name} here, another part of the tree has no room.`;
  return `${name} is joined to ${cases[w].name}, but ${person.name} is not joined to ${people[assignment[w]].name}.`;
}

function buildResult(puzzle, assignment, missingEdgeCount) {
  const { cases, people } = puzzle;
  const buildScore = (label, guesses) => {
    const correctCount = cases.filter(({ truth }, u) => guesses[u] === truth).length;
    return createElement("span", {}, `${label}: `, createElement("b", {}, `${correctCount} of ${cases.length}`));
  };
  const buildGuess = (v, truth, suffix = "") => v === UNASSIGNED
    ? createElement("td", {}, "no guess")
    : createElement("td", { className: v === truth ? "correct" : "wrong" },
      `${v === truth ? "✓" : "✗"} ${people[v].name}${suffix}`);
  const rows = cases.map(({ name, truth, guess, probability }, u) => createElement("tr", {},
    createElement("th", { scope: "row" }, `${name} is ${people[truth].name}`),
    buildGuess(assignment[u], truth),
    buildGuess(guess, truth, ` (${Math.round(100 * probability)}%)`),
    createElement("td", {}, `${explainMistake(puzzle, assignment, u, missingEdgeCount)} ${explainTruth(puzzle, u)}`)));
  const headings = ["The truth", "You", "The algorithm", "Why"].map((text) => createElement("th", { scope: "col" }, text));
  const missingEdges = listEdges(cases).filter(([a, b]) => !people[cases[a].truth].neighbours.includes(cases[b].truth));
  const gapNotes = missingEdges.map((edge) =>
    ` The gap in the network was between ${joinNames(edge.map((u) => people[cases[u].truth].name))}.`);
  return [
    createElement("p", { className: "scores" }, buildScore("You", assignment), " ",
      buildScore("The algorithm", cases.map(({ guess }) => guess))),
    createElement("p", {}, "The algorithm saw the same two pictures. It asks of each case and each person " +
      "how well their neighbours fit, and their neighbours’ neighbours. The percentage is how sure it was.", ...gapNotes),
    createElement("table", {}, createElement("tr", {}, ...headings), ...rows),
  ];
}

class PuzzleGame {
  constructor(root, levels) {
    Object.assign(this, { root, levels, puzzleIndex: 0 });
    root.innerHTML = PUZZLE_HTML;
    this.levelButtons = levels.map(({ name }, index) =>
      createElement("button", { type: "button", onclick: () => this.startPuzzle(index) }, name));
    this.findElement(".levels").append(...this.levelButtons);
    this.findElement(".clear").onclick = () => this.startPuzzle(this.levelIndex);
    this.findElement(".check").onclick = () => this.showResult();
    this.findElement(".another").onclick = () => {
      this.puzzleIndex += 1;
      this.startPuzzle(this.levelIndex);
    };
    this.startPuzzle(0);
  }

  findElement(selector) {
    return this.root.querySelector(selector);
  }

  startPuzzle(levelIndex) {
    const { puzzles, hint } = this.levels[levelIndex];
    const puzzle = puzzles[this.puzzleIndex % puzzles.length];
    Object.assign(this, { levelIndex, puzzle, selectedCase: 0, assignment: puzzle.cases.map(() => UNASSIGNED) });
    this.levelButtons.forEach((button, index) => (button.ariaPressed = index === levelIndex));
    this.findElement(".hint").textContent = hint;
    this.findElement(".result").replaceChildren();
    this.caseBoard = new Board(this.findElement(".cases"), puzzle.cases, (u) => {
      this.selectedCase = u;
      this.renderAssignment();
    });
    this.personBoard = new Board(this.findElement(".people"), puzzle.people, (v) => this.assignPerson(v));
    this.renderAssignment();
  }

  // Assigning a case's own person again removes the assignment. A person has at most one case.
  assignPerson(v) {
    const u = this.selectedCase, isRemoval = this.assignment[u] === v;
    this.assignment = this.assignment.map((other) => (other === v ? UNASSIGNED : other));
    if (!isRemoval) {
      this.assignment[u] = v;
      const nextCase = [u, 0].map((start) => this.assignment.indexOf(UNASSIGNED, start)).find((w) => w >= 0);
      this.selectedCase = nextCase ?? u;
    }
    this.findElement(".result").replaceChildren();
    this.renderAssignment();
  }

  renderAssignment() {
    const { puzzle: { cases, people }, assignment, selectedCase } = this;
    const treeEdges = listEdges(cases).map(([a, b]) => {
      if (assignment[a] === UNASSIGNED || assignment[b] === UNASSIGNED) return [a, b];
      return [a, b, people[assignment[a]].neighbours.includes(assignment[b]) ? "present" : "absent"];
    });
    const mappedEdges = treeEdges.filter((edge) => edge[2]).map(([a, b, state]) => [assignment[a], assignment[b], state]);
    this.caseBoard.drawEdges(treeEdges);
    this.personBoard.drawEdges([...listEdges(people), ...mappedEdges]);
    cases.forEach((_, u) => {
      this.caseBoard.labelVertex(u, people[assignment[u]]?.name);
      this.caseBoard.buttons[u].ariaPressed = u === selectedCase;
    });
    people.forEach((_, v) => this.personBoard.labelVertex(v, cases[assignment.indexOf(v)]?.name));
    const prompt = assignment.includes(UNASSIGNED)
      ? `Who is ${cases[selectedCase].name}? Pick a person, or pick another case first.`
      : "Every case has a person. Check your answer, or pick a case to change it.";
    const hasAbsentEdge = mappedEdges.some((edge) => edge[2] === "absent");
    this.findElement(".status").textContent = prompt + (hasAbsentEdge ? " A dashed line is not in the network." : "");
  }

  showResult() {
    const result = this.findElement(".result"), { missingEdgeCount } = this.levels[this.levelIndex];
    result.replaceChildren(...buildResult(this.puzzle, this.assignment, missingEdgeCount));
    result.focus({ preventScroll: true });
    result.scrollIntoView({ block: "nearest" });
  }
}

function mountPuzzle(parent, levels) {
  new PuzzleGame(parent.appendChild(createElement("div", { className: "puzzle" })), levels);
}
