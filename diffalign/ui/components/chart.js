// Client side of charts.show_chart: updates a Plotly figure in place, reports clicks, saves images.
// It is concatenated with canvas.js.

const MAX_CLICK_MOVEMENT = 8; // In pixels, between pointerdown and pointerup.
const MAX_CLICK_DISTANCE = 40; // In pixels, from the pointer to the selected mark.
const NARROW_WIDTH = 600;
const FRAME_BOTTOM_MARGIN = 44; // Room for the axis title, without Plotly's slider.
const EXPORT = { width: 760, color: "#20262e", background: "#ffffff", lineHeight: 15, lineLength: 115 };
const CONFIG = { displayModeBar: false, showAxisDragHandles: false };

export default function ({ parentElement, data, setTriggerValue }) {
  const chart = (parentElement.chart ??= new Chart(parentElement));
  Object.assign(chart, { data, sendTrigger: setTriggerValue });
  chart.scheduleRender();
  return () => chart.destroy();
}

class Chart {
  constructor(parent) {
    this.root = parent.appendChild(document.createElement("div"));
    this.canvas = this.root.appendChild(document.createElement("canvas"));
    this.plot = this.root.appendChild(document.createElement("div"));
    Object.assign(this.root, { className: "chart", role: "figure" });
    this.queue = Promise.resolve();
    this.observer = new ResizeObserver(() => this.scheduleRender());
    this.observer.observe(this.root);

    this.listeners = new AbortController();
    const options = { capture: true, signal: this.listeners.signal };
    // Plotly treats a swipe as a zoom. Without the event, a swipe scrolls and a tap clicks.
    this.root.addEventListener("touchstart", (event) => event.stopPropagation(), { ...options, passive: true });
    // Plotly's click event has the last hovered point, which on a touch screen is the previous tap.
    addEventListener("pointerdown", (event) => (this.pointerDown = event), options);
    addEventListener("pointerup", (event) => this.handlePointerUp(event), options);
    addEventListener("click", ({ target }) => {
      const { chart, format } = target.closest?.("[data-chart]")?.dataset ?? {};
      if (chart && chart === this.data.name) this.saveImage(format);
    }, options);
    addEventListener("framechange", ({ target, detail }) => {
      if (target.dataset.framesOf !== this.data.name) return;
      this.isMoving = detail.isMoving;
      this.isMoving ? this.paintCanvas() : this.scheduleRender();
    }, options);
  }

  scheduleRender() {
    this.root.ariaLabel = this.data.alt;
    this.root.style.minHeight = `${this.data.height}px`;
    this.root.ariaBusy = true;
    const rendered = (this.queue = this.queue.then(() => this.render()).catch(console.error));
    rendered.then(() => (this.root.ariaBusy = rendered !== this.queue));
  }

  async render() {
    await loadScript(this.data.script);
    const width = this.root.clientWidth;
    if (!width || !this.data.figure) return;
    const style = getComputedStyle(this.root);
    const [color, background, family] = ["text-color", "background-color", "font"].map((name) =>
      style.getPropertyValue(`--st-${name}`));
    const narrowLayout = width < NARROW_WIDTH && this.data.narrow;
    const inputs = [this.data.figure, color, narrowLayout && "narrow", this.getFrameIndex()];
    if (inputs.some((input, index) => input !== this.renderedInputs?.[index])) {
      this.figure = parseFigure(this.data.figure);
      const layout = mergeProperties(this.figure.layout, narrowLayout || {});
      if (this.figure.frames) {
        Object.assign(layout, { sliders: [], updatemenus: [], margin: { ...layout.margin, b: FRAME_BOTTOM_MARGIN } });
      }
      this.topMargin = layout.margin?.t;
      const themed = { height: this.data.height, ...applyTheme(layout, color, background, family), width };
      await Plotly.react(this.plot, this.getTraces().flatMap(hideCanvasTrace), themed, CONFIG);
      if (!this.renderedInputs) this.plot.on("plotly_relayout", () => this.paintCanvas());
      this.renderedInputs = inputs;
    } else if (width !== this.plot.layout.width) {
      await Plotly.relayout(this.plot, { width });
    }
    this.paintCanvas();
    // With fixed margins Plotly does not make room for a legend that wraps.
    const { margin } = this.plot.layout;
    const legendHeight = Number(this.plot.querySelector(".legend .bg")?.getAttribute("height") ?? 0);
    const top = Math.max(this.topMargin, legendHeight);
    if (margin?.autoexpand === false && top !== margin.t) await Plotly.relayout(this.plot, "margin.t", top);
  }

  getFrameIndex() {
    return document.querySelector(`[data-frames-of="${CSS.escape(this.data.name)}"]`)?.valueAsNumber;
  }

  // Returns the figure's traces, with the properties of the player's frame if there is one.
  getTraces() {
    const frame = this.figure.frames?.[this.getFrameIndex()];
    return this.figure.data.map((trace, index) =>
      mergeProperties(trace, frame?.data[frame.traces.indexOf(index)] ?? {}));
  }

  // While the player moves, the canvas replaces all of Plotly's traces.
  paintCanvas() {
    if (!this.renderedInputs) return;
    const traces = this.getTraces().filter((trace) => this.isMoving || isCanvasTrace(trace));
    this.canvas.hidden = !traces.length;
    if (traces.length) paintTraces(this.canvas, this.plot, traces, this.plot.layout.template.layout.font);
    this.root.classList.toggle("moving", Boolean(this.isMoving));
  }

  handlePointerUp(up) {
    const down = this.pointerDown;
    if (!this.data.clickable || !down || down.button || !this.root.contains(down.target)) return;
    const movement = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY);
    if (movement > MAX_CLICK_MOVEMENT || down.target.closest(".legend")) return;
    const origin = this.plot.getBoundingClientRect();
    const customdata = findNearestMark(this.plot, up.clientX - origin.x, up.clientY - origin.y);
    if (customdata === undefined) return;
    this.sendTrigger("click", { customdata });
    if (this.data.scrollTo) scrollAfterRerun(this.data.scrollTo);
  }

  async saveImage(format) {
    await this.queue;
    const { width, color, background, lineHeight, lineLength } = EXPORT;
    const layout = applyTheme({ ...this.plot.layout, updatemenus: [] }, color, background, "sans-serif");
    const image = await Plotly.toImage(
      { data: this.getTraces(), layout },
      { format: "svg", width, height: layout.height, imageDataOnly: true },
    );
    const svg = new DOMParser().parseFromString(image, "image/svg+xml").documentElement;
    const lines = this.data.caption.match(new RegExp(`\\S.{0,${lineLength}}(?: ·|$)|\\S+`, "g"));
    const height = layout.height + lineHeight * (lines.length + 1);
    const createElement = (tag, attributes, textContent = "") => {
      const element = Object.assign(document.createElementNS(svg.namespaceURI, tag), { textContent });
      for (const name in attributes) element.setAttribute(name, attributes[name]);
      return element;
    };
    const textStyle = { x: 8, fill: color, "font-size": 11, "font-family": "sans-serif" };
    svg.prepend(createElement("rect", { width, height, fill: background }));
    svg.append(...lines.map((text, index) =>
      createElement("text", { ...textStyle, y: layout.height + lineHeight * (index + 1) }, text)));
    svg.setAttribute("height", height);
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    const file = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
    const href = URL.createObjectURL(format === "png" ? await rasterizeSvg(file) : file);
    Object.assign(document.createElement("a"), { href, download: `${this.data.name}.${format}` }).click();
  }

  destroy() {
    this.observer.disconnect();
    this.listeners.abort();
    this.queue.then(() => window.Plotly?.purge(this.plot));
    delete this.root.parentElement?.chart;
    this.root.remove();
  }
}

// Loads the script once for all the charts of a tab.
function loadScript(src) {
  return (window.plotlyLoaded ??= new Promise((onload, onerror) =>
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }))));
}

function isCanvasTrace({ meta }) {
  return meta === "canvas";
}

// Plotly draws nothing for a canvas trace, and keeps it only to provide its hover labels.
function hideCanvasTrace(trace) {
  if (!isCanvasTrace(trace)) return [trace];
  return trace.hoverinfo === "skip" ? [] : [{ ...trace, mode: "none" }];
}

// Returns a copy of `base` with `changes` applied. Nested objects are merged one level deep.
function mergeProperties(base, changes) {
  const entries = Object.entries(changes).map(([name, value]) =>
    [name, value?.constructor === Object ? { ...base[name], ...value } : value]);
  return { ...base, ...Object.fromEntries(entries) };
}

// Figures set no text or background colour, so these come from the page's theme.
function applyTheme(layout, color, background, family) {
  const template = layout.template?.layout ?? {};
  const transparent = "rgba(0,0,0,0)";
  const theme = {
    ...template,
    font: { color, family, size: 12 },
    paper_bgcolor: transparent,
    plot_bgcolor: transparent,
    hoverlabel: { bgcolor: background, bordercolor: "#8d96a3", font: { color, family } },
    xaxis: { showgrid: false, ...template.xaxis },
  };
  return { ...layout, template: { layout: theme } };
}

// Returns the customdata of the visible mark nearest to a pixel, or undefined.
function findNearestMark(plot, left, top) {
  // On a heat map, a mark represents its whole cell, so there is no maximum distance.
  const isHeatMap = plot._fullData.some(({ type }) => type === "heatmap");
  let nearest = { distance: Infinity };
  for (const trace of plot._fullData) {
    if (trace.type !== "scatter" || !trace.customdata || trace.visible !== true) continue;
    const { projectX, projectY, contains } = getProjection(plot, trace);
    const maxDistance = isHeatMap && contains(left, top) ? Infinity : MAX_CLICK_DISTANCE;
    for (let index = 0; index < trace.x.length; index++) {
      const [x, y] = [projectX(trace.x[index]), projectY(trace.y[index])];
      const distance = Math.hypot(x - left, y - top);
      if (contains(x, y) && distance < Math.min(maxDistance, nearest.distance)) {
        nearest = { distance, customdata: trace.customdata[index] };
      }
    }
  }
  return ArrayBuffer.isView(nearest.customdata) ? [...nearest.customdata] : nearest.customdata;
}

// After the next script run, scrolls to the container with `key` unless its start is in view.
function scrollAfterRerun(key) {
  const getRunCount = () => document.getElementById("script-runs")?.textContent;
  const runCount = getRunCount();
  clearInterval(window.scrollTimer);
  window.scrollTimer = setInterval(() => {
    if (getRunCount() === runCount || !document.querySelector('[data-test-script-state="notRunning"]')) return;
    clearInterval(window.scrollTimer);
    const target = document.querySelector(`.st-key-${key}`);
    const top = target?.getBoundingClientRect().top;
    if (top < 0 || top > 0.75 * innerHeight) target.scrollIntoView({ behavior: "smooth" });
  }, 50);
}

async function rasterizeSvg(svg, scale = 3) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(svg) });
  await image.decode();
  const canvas = new OffscreenCanvas(scale * image.width, scale * image.height);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
