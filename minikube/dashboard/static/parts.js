// Pieces that the overview and the drawer share.

import { el } from "./dom.js";

export const addressOf = ({ kind, namespace, name }) => `#${[kind, namespace, name].map(encodeURIComponent).join("/")}`;

export const link = (object, text = `${object.kind.toLowerCase()}/${object.name}`) =>
  el("a", { href: addressOf(object) }, text);

export const badge = ({ status, tone }) => el(`span.badge.${tone}`, status);

export const note = (text) => el("p.note", text);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function age(time) {
  const seconds = Math.max(0, Date.now() / 1000 - time);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.floor(seconds / size)}${unit}`;
}

/** The first `most` of `items`, and a word about the rest. */
export function some(items, most, view) {
  const rest = items.length - most;
  return [items.slice(0, most).map(view), rest > 0 && note(`and ${rest} more`)];
}

export const podLine = (pod) =>
  el(
    "a.pod",
    { href: addressOf(pod), title: `${pod.namespace}/${pod.name}` },
    el(`span.dot.${pod.tone}`),
    el("span.name", pod.name),
    pod.restarts > 0 && el("span.restarts", { title: counted(pod.restarts, "restart") }, `↻ ${pod.restarts}`),
    el(`span.status.${pod.tone}`, pod.status),
  );

export const newestFirst = (events) => events.toSorted((a, b) => b.time - a.time || b.order - a.order);

export const eventLine = (event, withSubject) =>
  el(
    "div.event",
    el("time", age(event.time)),
    el(
      "div",
      el(`span.reason.${event.tone}`, event.reason),
      withSubject && link(event),
      event.count > 1 && el("span.times", `×${event.count}`),
      el("p", { title: event.message }, event.message),
    ),
  );

export const findingCard = ({ chain, cause, evidence, fix, affects, benign }) =>
  el(
    benign ? "article.finding.benign" : "article.finding",
    el("ol.chain", chain.map(step)),
    el("p.cause", cause),
    evidence.length > 0 && el("pre", evidence.join("\n")),
    affects.length > 0 && el("p.also", el("b", "Also: "), affects.slice(0, 8).join(", "), affects.length > 8 && "…"),
    el("p.fix", el("b", "Fix: "), withCommands(fix)),
  );

const step = (object) => el("li", link(object), object.like > 0 && ` (and ${object.like} like it)`, ` ${object.state}`);

const withCommands = (text) => text.split("`").map((part, n) => (n % 2 ? el("code", part) : part));
