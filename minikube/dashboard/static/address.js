// The page's address holds the filter in its query, and after its # the object in the drawer: Kind.group/namespace/name.

export const idOf = ({ kind, group, namespace, name }) => [kind, group, namespace, name].join("/");

export const addressOf = ({ kind, group, namespace, name }) =>
  `#${[group ? `${kind}.${group}` : kind, namespace, name].map(encodeURIComponent).join("/")}`;

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // Typed by hand, as in "50%".
  }
}

function subject() {
  const [type, namespace, name] = location.hash.slice(1).split("/").map(decoded);
  const [kind, ...group] = type.split(".");
  return name ? { kind, group: group.join("."), namespace, name } : null;
}

export const remembered = (name) => new URLSearchParams(location.search).get(name) ?? "";

export function remember(settings) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(settings)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(history.state, "", url);
}

/**
 * Calls `onSubject` with the object that the address names, or null, now and at each change. Each link is a step in
 * the history, and the function that is returned goes back over all of them, so that Back does not reopen the drawer.
 */
export function followSubject(onSubject) {
  const steps = () => history.state?.steps ?? 0;
  let isLeaving = false;

  function arrive() {
    if (isLeaving) history.replaceState(null, "", location.pathname + location.search);
    isLeaving = false;
    onSubject(subject());
  }

  addEventListener("popstate", arrive);
  addEventListener("click", (event) => {
    const hash = event.target.closest("a[href^='#']")?.hash;
    if (!hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (hash !== location.hash) history.pushState({ steps: steps() + 1 }, "", hash);
    arrive();
  });
  arrive();
  return () => {
    if (isLeaving || !subject()) return;
    isLeaving = true;
    if (steps()) history.go(-steps());
    else arrive();
  };
}
