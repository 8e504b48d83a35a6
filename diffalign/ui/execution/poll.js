// Client side of background.schedule_poll: reruns the enclosing fragment periodically.

const INPUT_TIMEOUT_MS = 2000; // An input that starts no script run in this time was client-side.

export default function ({ parentElement: state, data, setTriggerValue }) {
  state.controller?.abort();
  const { signal } = (state.controller = new AbortController());
  // Streamlit can drop the messages of a full run that races with a poll, so input pauses polling.
  if (state.run !== data.run) Object.assign(state, { run: data.run, pausedUntil: 0 });
  for (const type of ["pointerdown", "pointerup", "keydown"]) {
    addEventListener(type, () => (state.pausedUntil = Date.now() + INPUT_TIMEOUT_MS), { capture: true, signal });
  }
  const timer = setInterval(() => {
    const isRunning = document.querySelector('[data-test-script-state="running"]');
    if (!isRunning && Date.now() > state.pausedUntil) setTriggerValue("due", true);
  }, data.milliseconds);
  signal.onabort = () => clearInterval(timer);
  return () => state.controller.abort();
}
