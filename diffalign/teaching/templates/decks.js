// Each deck shows one precomputed slide at a time. Its sliders choose which.
const NARROW_WIDTH = 600;
const TRANSPARENT = "rgba(0,0,0,0)";
const NO_TRANSITION = { frame: { duration: 0, redraw: false }, transition: { duration: 0 }, mode: "immediate" };

function drawFigure(container, json) {
  const { data, layout, frames, narrow } = JSON.parse(json);
  const { color, fontFamily, backgroundColor } = getComputedStyle(document.body);
  for (const [name, part] of Object.entries((container.clientWidth < NARROW_WIDTH && narrow) || {})) {
    layout[name] = typeof part === "object" ? { ...layout[name], ...part } : part;
  }
  container.style.height = `${layout.height}px`;
  Object.assign(layout, {
    width: container.clientWidth, paper_bgcolor: TRANSPARENT, plot_bgcolor: TRANSPARENT,
    font: { ...layout.font, color, family: fontFamily },
    hoverlabel: { ...layout.hoverlabel, bgcolor: backgroundColor, font: { color } },
    dragmode: false, // So that a swipe scrolls the page.
  });
  const config = { displayModeBar: false, doubleClick: false, showAxisDragHandles: false };
  return Plotly.newPlot(container, { data, layout, frames, config });
}

function initializeDeck(deck) {
  const queryAll = (selector) => [...deck.querySelectorAll(selector)];
  const figures = queryAll("script"), captions = queryAll(".caption"), containers = queryAll(".figure");
  const sliders = queryAll(".slider input"), getStops = (slider) => JSON.parse(slider.dataset.stops);
  let requestedSlide = 0, drawnFigures = [], isDrawing = false, isStale = false;

  // A quick drag skips the slides that there is no time to draw.
  async function drawSlide() {
    isStale = true;
    if (isDrawing) return;
    isDrawing = true;
    while (isStale) {
      await new Promise(requestAnimationFrame);
      isStale = false;
      const slide = requestedSlide, [figureIndices, frame] = JSON.parse(captions[slide].dataset.slide);
      captions.forEach((caption, index) => caption.classList.toggle("shown", index === slide));
      const previousFigures = drawnFigures;
      drawnFigures = figureIndices;
      for (const [index, container] of containers.entries()) {
        if (previousFigures[index] !== figureIndices[index]) await drawFigure(container, figures[figureIndices[index]].textContent);
        if (frame !== null) await Plotly.animate(container, [frame], NO_TRANSITION);
      }
      deck.dataset.shown = slide;
    }
    isDrawing = false;
  }

  // The runs vary one parameter at a time, so the other sliders go back to the start.
  function selectSlide(moved) {
    for (const slider of sliders) {
      if (slider !== moved) slider.value = slider.dataset.start;
      const [text, slide] = getStops(slider)[slider.value];
      slider.parentNode.querySelector("output").value = text;
      slider.setAttribute("aria-valuetext", text);
      if (slider === (moved || sliders[deck.dataset.initialSlider])) requestedSlide = slide;
    }
    return drawSlide();
  }

  for (const slider of sliders) {
    slider.oninput = () => selectSlide(slider);
    for (const button of slider.parentNode.querySelectorAll("button")) {
      button.onclick = () => {
        slider.value = Number(slider.value) + Number(button.dataset.move);
        selectSlide(slider);
      };
    }
  }

  let width = deck.clientWidth;
  const redrawSlide = () => {
    drawnFigures = [];
    width = deck.clientWidth;
    drawSlide();
  };
  // A phone also "resizes" when its address bar hides, which changes no width.
  addEventListener("resize", () => deck.clientWidth !== width && redrawSlide());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawSlide);
  return selectSlide();
}

// One at a time, from the top, so that the page can be read while the rest are drawn.
(async () => {
  for (const deck of document.querySelectorAll(".deck")) await initializeDeck(deck);
})();
