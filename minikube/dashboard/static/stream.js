// A stream from the daemon. It is open only while the page can be seen, so a forgotten tab costs the cluster nothing.

const SILENCE_MILLISECONDS = 6000; // The daemon sends something every two seconds.
const token = new URLSearchParams(location.search).get("token");

export const urlOf = (path, query) => `${path}?${new URLSearchParams({ ...query, token })}`;

/**
 * `query` gives the query each time that it opens. `onState` gets "opening", "live", "lost" while the daemon is gone
 * or silent, or "refused". Returns a function that ends the stream.
 */
export function follow(path, query, onUpdate, onState) {
  let source = null;
  let state = null;
  let silence = null;

  function enter(next) {
    clearTimeout(silence);
    if (next === "opening" || next === "live") silence = setTimeout(enter, SILENCE_MILLISECONDS, "lost");
    if (next !== state) onState((state = next));
  }

  function close() {
    clearTimeout(silence);
    source?.close();
  }

  function adjust() {
    close();
    if (document.hidden) return;
    enter("opening");
    source = new EventSource(urlOf(path, query()));
    source.onerror = () => enter(source.readyState === EventSource.CLOSED ? "refused" : "lost");
    source.onmessage = (message) => {
      enter("live");
      onUpdate(JSON.parse(message.data));
    };
  }

  adjust();
  document.addEventListener("visibilitychange", adjust);
  return () => {
    document.removeEventListener("visibilitychange", adjust);
    close();
  };
}
