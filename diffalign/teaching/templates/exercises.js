// Checks the typed answers to the exercises, and prints the exercises alone.
const RELATIVE_TOLERANCE = 0.01;

// Returns every value that `text` can denote: a comma may be a decimal mark or a thousands separator.
function parseAnswer(text) {
  const compact = text.replace(/\s/g, "").replace("−", "-");
  const readings = [compact.replace(",", "."), compact.replace(/,(?=\d{3}(?!\d))/g, "")];
  return readings.flatMap((reading) => {
    const match = reading.match(/^(-?[\d.]+(?:e[-+]?\d+)?)(?:\/([\d.]+))?(%?)$/i);
    return match ? [match[1] / (match[2] ?? 1) / (match[3] ? 100 : 1)] : [];
  }).filter(Number.isFinite);
}

function isCorrectAnswer(value, expected, isExact) {
  if (isExact) return value === expected;
  const isRounded = Math.abs(value - expected.toPrecision(2)) < 1e-9;
  return isRounded || Math.abs(value - expected) <= RELATIVE_TOLERANCE * Math.abs(expected);
}

function getFeedback(text, { expected, exact, hint }) {
  const values = parseAnswer(text);
  if (!values.length) return ["", "Type a number, such as 12, 0.25, 25% or 1/4."];
  const isCorrect = values.some((value) => isCorrectAnswer(value, Number(expected), exact === "true"));
  return isCorrect ? ["correct", "✓ Correct."] : ["wrong", `✗ Not yet. ${hint}`];
}

for (const form of document.querySelectorAll("form.question")) {
  const input = form.querySelector("input"), output = form.querySelector("output");
  input.oninput = () => (output.value = "");
  form.onsubmit = (event) => {
    event.preventDefault();
    [output.className, output.value] = getFeedback(input.value, form.dataset);
  };
}

document.querySelector("#print-exercises").onclick = () => {
  document.body.classList.add("exercises-only");
  print();
};
addEventListener("afterprint", () => document.body.classList.remove("exercises-only"));
