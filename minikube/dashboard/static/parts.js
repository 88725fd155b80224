// Pieces that the overview and the drawer share.

import { addressOf } from "./address.js";
import { el } from "./dom.js";

const URGENCY = { bad: 0, busy: 1, good: 2, idle: 3 };
const MOST_ADDED = 500;
const collator = new Intl.Collator("en", { numeric: true });

export const LOST = {
  lost: "The cluster does not answer; trying again",
  refused: "The token has expired; run mkube dashboard again",
};

export const urgencyOf = (row) => URGENCY[row.tone] ?? URGENCY.good;
export const byName = (a, b) => collator.compare(a.name, b.name) || collator.compare(a.namespace, b.namespace);
export const byUrgency = (a, b) => urgencyOf(a) - urgencyOf(b) || byName(a, b);
export const newestFirst = (events) => events.toSorted((a, b) => b.time - a.time || b.order - a.order);

export const link = (object, text = `${object.kind.toLowerCase()}/${object.name}`) =>
  el("a", { href: addressOf(object) }, text);

export const badge = ({ status, tone }) => el(`span.badge.${tone}`, status);

export const heading = (title, count) => el("h2", title, el("span.count", count));

export const note = (...text) => el("p.note", text);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function age(time) {
  const seconds = Math.max(0, Date.now() / 1000 - time);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.floor(seconds / size)}${unit}`;
}

const lengthened = new Map(); // How many more rows the reader has asked for, by list.

export const lengthen = (list) => lengthened.set(list, (lengthened.get(list) ?? 0) + MOST_ADDED);

/** The first `most` of `items`, and a button for the rest. `list` is a name under which its clicks are remembered. */
export function some(list, items, most) {
  const shown = items.slice(0, most + (lengthened.get(list) ?? 0));
  const rest = items.length - shown.length;
  const text = rest > MOST_ADDED ? `Show ${MOST_ADDED} of ${rest} more` : `Show ${rest} more`;
  return [shown, rest > 0 && el("button.more", { "data-list": list }, text)];
}

export function listed(list, items, most, view) {
  const [shown, more] = some(list, items, most);
  return [shown.map(view), more];
}

export const podLine = (pod) =>
  el(
    "a.pod",
    { href: addressOf(pod) },
    el(`span.dot.${pod.tone}`),
    el("span.name", el("span", pod.name), " ", el("small", pod.namespace)),
    pod.restarts > 0 && el("span.restarts", { title: counted(pod.restarts, "restart") }, `↻ ${pod.restarts}`),
    el(`span.status.${pod.tone}`, pod.status),
  );

const inNamespace = (namespace) => namespace && el("span.muted", ` in ${namespace}`);

export const logLine = ({ time, count }, title, message) =>
  el("div.event", el("time", age(time)), el("div", title, count > 1 && el("span.times", ` ×${count}`), el("p", message)));

export const eventLine = (event, withSubject) =>
  logLine(
    event,
    [el(`span.reason.${event.tone}`, event.reason), withSubject && [" ", link(event), inNamespace(event.namespace)]],
    event.message,
  );

export const refusalLine = (request) =>
  logLine(
    request,
    [
      el("span.reason.bad", `${request.verb} ${request.resource}`),
      request.name && ` ${request.name}`,
      inNamespace(request.namespace),
      ` by ${request.user || "an unknown user"}`,
    ],
    request.denial,
  );

/** Somewhere that a Service or route answers. What a browser cannot reach has a command in its place. */
export const place = ({ text, url, command }) =>
  url
    ? el("a.place", { href: url, target: "_blank", rel: "noreferrer" }, text)
    : el("span.place", command ? { title: command } : {}, text);

function also({ cause, affects, others = [] }) {
  const names = others.length ? others.map((each) => each.text ?? [link(each), inNamespace(each.namespace)]) : affects;
  return names.length > 0 && el("p.also", el("b", "Also: "), listed(cause, names, 8, (name, n) => [n > 0 && ", ", name]));
}

export function findingLine(finding) {
  const first = finding.chain[0];
  return el("div.line", el("p", first && [link(first), inNamespace(first.namespace), ": "], finding.cause), also(finding));
}

export function findingCard(finding) {
  const { chain, cause, evidence, fix, benign, unchecked } = finding;
  return el(
    `article.finding.${unchecked ? "unchecked" : benign ? "benign" : "fault"}`,
    chain.length > 0 && el("ol.chain", chain.map(step)),
    el("p.cause", cause),
    evidence.length > 0 && el("pre", evidence.join("\n")),
    also(finding),
    el("p.fix", el("b", "Fix: "), withCommands(fix)),
  );
}

const step = (object, depth, chain) =>
  el(
    "li",
    link(object),
    object.namespace !== chain[depth - 1]?.namespace && inNamespace(object.namespace),
    object.like > 0 && ` (and ${object.like} like it)`,
    ` ${object.state}`,
  );

const withCommands = (text) => text.split("`").map((part, n) => (n % 2 ? el("code", part) : part));
