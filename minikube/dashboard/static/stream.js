// A stream from the daemon. It is open only while the page can be seen, so a forgotten tab costs the cluster nothing.

const token = new URLSearchParams(location.search).get("token");

/** `onState` gets "live", "lost" while it tries again, or "refused". Returns a function that ends the stream. */
export function follow(path, query, onUpdate, onState = () => {}) {
  let source = null;

  function adjust() {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(`${path}?${new URLSearchParams({ ...query, token })}`);
    source.onopen = () => onState("live");
    source.onmessage = (message) => onUpdate(JSON.parse(message.data));
    source.onerror = () => onState(source.readyState === EventSource.CLOSED ? "refused" : "lost");
  }

  adjust();
  document.addEventListener("visibilitychange", adjust);
  return () => {
    document.removeEventListener("visibilitychange", adjust);
    source?.close();
  };
}
