// Paints scatter traces on a canvas, in the coordinates of a rendered Plotly figure.
// For hundreds of marks, this is an order of magnitude faster than Plotly's SVG elements.

const TYPED_ARRAYS = {
  f4: Float32Array, f8: Float64Array, i1: Int8Array, i2: Int16Array, i4: Int32Array,
  u1: Uint8Array, u2: Uint16Array, u4: Uint32Array,
};
const COLOURED_SPAN = /<span style="color:(.*?)">(.*?)<\/span>|([^<]+)/g;

// Parses a figure's JSON, and decodes the one-dimensional arrays that Plotly encodes as base64.
function parseFigure(json) {
  return JSON.parse(json, (_, value) => {
    if (value?.bdata === undefined || value.shape) return value;
    const bytes = Uint8Array.from(atob(value.bdata), (character) => character.charCodeAt(0));
    return new TYPED_ARRAYS[value.dtype](bytes.buffer);
  });
}

// Returns functions from a trace's data to pixels, and a test for being inside its subplot.
// Plotly has no public API for this. Its version is capped in pyproject.toml.
function getProjection(plot, { xaxis = "x", yaxis = "y" }) {
  const [x, y] = [xaxis, yaxis].map((id) => plot._fullLayout[`${id[0]}axis${id.slice(1)}`]);
  const isWithin = (axis, pixel) => pixel >= axis._offset && pixel <= axis._offset + axis._length;
  return {
    bounds: [x._offset, y._offset, x._length, y._length],
    projectX: (value) => x._offset + x.c2p(x.d2c(value)),
    projectY: (value) => y._offset + y.c2p(y.d2c(value)),
    contains: (left, top) => isWithin(x, left) && isWithin(y, top),
  };
}

function paintTraces(canvas, plot, traces, font) {
  const { width, height } = plot.layout;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  for (const trace of traces) {
    const { bounds, projectX, projectY } = getProjection(plot, trace);
    context.save();
    if (trace.cliponaxis !== false) {
      context.beginPath();
      context.rect(...bounds);
      context.clip();
    }
    const points = Array.from(trace.x, (x, index) => [projectX(x), projectY(trace.y[index])]);
    if (trace.mode.includes("lines")) paintLines(context, trace, points);
    if (trace.mode.includes("markers")) paintMarkers(context, trace, points);
    if (trace.mode.includes("text")) paintText(context, trace, points, font);
    context.restore();
  }
}

function paintLines(context, { line, fillcolor }, points) {
  context.beginPath();
  let isConnected = false;
  for (const [x, y] of points) {
    const isGap = Number.isNaN(x + y);
    if (!isGap) isConnected ? context.lineTo(x, y) : context.moveTo(x, y);
    isConnected = !isGap;
  }
  if (fillcolor) Object.assign(context, { fillStyle: fillcolor }).fill();
  context.setLineDash(line.dash ? [9, 9] : []);
  if (line.width) Object.assign(context, { strokeStyle: line.color, lineWidth: line.width }).stroke();
  context.setLineDash([]);
}

function paintMarkers(context, { marker, line }, points) {
  const colour = marker.color ?? line.color;
  Object.assign(context, { fillStyle: colour, strokeStyle: colour });
  points.forEach(([x, y], index) => {
    const radius = (marker.size[index] ?? marker.size) / 2;
    const symbol = Array.isArray(marker.symbol) ? marker.symbol[index] : marker.symbol;
    const arm = 0.85 * radius;
    context.beginPath();
    if (symbol === "x") {
      for (const sign of [1, -1]) {
        context.moveTo(x - arm, y - sign * arm);
        context.lineTo(x + arm, y + sign * arm);
      }
    } else if (symbol === "square") {
      context.rect(x - radius, y - radius, 2 * radius, 2 * radius);
    } else {
      context.arc(x, y, radius, 0, 2 * Math.PI);
    }
    context.lineWidth = symbol === "x" ? 0.8 * radius : marker.line?.width || 1;
    symbol === "x" || symbol === "circle-open" ? context.stroke() : context.fill();
  });
}

function paintText(context, { text, textposition, textfont }, points, font) {
  const size = textfont?.size ?? font.size;
  const [vertical, horizontal] = textposition.split(" ");
  context.font = `${size}px ${font.family}`;
  points.forEach(([x, y], index) => {
    const spans = [...text[index].matchAll(COLOURED_SPAN)].map(([, colour, coloured, plain]) => ({
      colour: colour ?? font.color,
      content: coloured ?? plain,
    }));
    const { width } = context.measureText(spans.map(({ content }) => content).join(""));
    let left = x - width * { left: 1, center: 0.5, right: 0 }[horizontal];
    const baseline = y + size * { top: -0.25, middle: 0.25, bottom: 0.75 }[vertical];
    for (const { colour, content } of spans) {
      Object.assign(context, { fillStyle: colour }).fillText(content, left, baseline);
      left += context.measureText(content).width;
    }
  });
}
