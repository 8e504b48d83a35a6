// Client side of charts.show_frame_player: a slider and Play buttons for a chart's frames.

const SETTLE_MS = 200; // A frame that is displayed this long after the last input is reported.

export default function ({ parentElement, data, setTriggerValue }) {
  const player = (parentElement.player ??= new Player(parentElement, data));
  player.update(data, setTriggerValue);
  return () => player.destroy();
}

class Player {
  constructor(parent, { chart, speeds }) {
    const append = (container, tag, properties) =>
      container.appendChild(Object.assign(document.createElement(tag), properties));
    this.root = append(parent, "div", { className: "frame-player" });
    this.buttons = Object.entries(speeds).map(([label, milliseconds]) =>
      append(this.root, "button", {
        value: label,
        textContent: label,
        onclick: ({ target }) => (target === this.activeButton ? this.pause() : this.play(target, milliseconds)),
      }));
    this.slider = append(this.root, "input", { type: "range", min: 0 });
    this.slider.dataset.framesOf = chart;
    this.output = append(this.root, "b");
    this.unacknowledged = [];

    this.slider.oninput = () => {
      this.stopPlayback();
      this.showFrame(this.slider.valueAsNumber);
    };
    this.slider.onchange = () => this.pause();
    // A drag that ends on its initial value has no change event.
    this.slider.onpointerup = this.slider.onpointercancel = () => this.pause();
    // Any other control, such as Share, should act on the displayed frame.
    this.root.addEventListener("focusout", ({ relatedTarget }) => {
      if (this.activeButton && !this.root.contains(relatedTarget)) this.pause();
    });
  }

  update(data, sendTrigger) {
    const isNewFigure = data.labels.join() !== this.labels?.join();
    const isNewIndex = data.index !== this.serverIndex;
    Object.assign(this, { labels: data.labels, serverIndex: data.index, sendTrigger });
    Object.assign(this.slider, { max: data.labels.length - 1, ariaLabel: data.name });
    // The server's echo of a reported frame must not undo a later input.
    const echoPosition = this.unacknowledged.indexOf(data.index);
    this.unacknowledged.splice(0, echoPosition + 1);
    if (isNewFigure || (isNewIndex && echoPosition < 0)) {
      this.stopPlayback();
      this.unacknowledged = [];
      this.showFrame(data.index, false);
    }
  }

  showFrame(index, isMoving = true) {
    clearTimeout(this.settleTimer);
    this.slider.value = index;
    this.output.textContent = this.slider.ariaValueText = this.labels[index];
    this.slider.dispatchEvent(new CustomEvent("framechange", { bubbles: true, detail: { isMoving } }));
  }

  play(button, milliseconds) {
    this.stopPlayback();
    Object.assign((this.activeButton = button), { textContent: "Pause" });
    const last = this.labels.length - 1;
    this.showFrame(this.slider.valueAsNumber % last || 0);
    this.playTimer = setInterval(() => {
      this.showFrame(Math.min(this.slider.valueAsNumber + 1, last));
      if (this.slider.valueAsNumber === last) this.pause();
    }, milliseconds);
  }

  pause() {
    this.stopPlayback();
    this.settleTimer = setTimeout(() => {
      const index = this.slider.valueAsNumber;
      if (index !== (this.unacknowledged.at(-1) ?? this.serverIndex)) {
        this.unacknowledged.push(index);
        this.sendTrigger("frame", { index });
      }
      this.showFrame(index, false);
    }, SETTLE_MS);
  }

  stopPlayback() {
    clearInterval(this.playTimer);
    clearTimeout(this.settleTimer);
    this.activeButton = null;
    for (const button of this.buttons) button.textContent = button.value;
  }

  destroy() {
    this.stopPlayback();
    delete this.root.parentElement?.player;
    this.root.remove();
  }
}
