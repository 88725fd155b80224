// The main page's sections, but for the tables. Each is a function of what passes the filter.

import { el } from "./dom.js";
import { badge, byName, byUrgency, counted, eventLine, findingCard, findingLine, heading, link, listed, newestFirst, note, podLine, refusalLine, urgencyOf } from "./parts.js";
import { CPU, MEMORY, plot } from "./plots.js";

const MOST = { findings: 12, nodes: 12, pods: 12, events: 60 };

export function summary(view) {
  const lasting = view.pods.filter((pod) => pod.tone !== "idle");
  const ready = (rows, isReady) => (view.isLive ? [rows.filter(isReady).length, el("small", ` / ${rows.length}`)] : "–");
  const figure = (label, value) => el("div", el("span.label", label), el("strong", value));
  return [
    el(
      "div.card.figures",
      figure("Nodes ready", ready(view.allNodes, (node) => node.isReady)),
      figure("Pods ready", ready(lasting, (pod) => pod.tone === "good")),
      figure("Problems", el("span.problems", problems(view))),
    ),
    el("div.card", plot(CPU, view.samples)),
    el("div.card", plot(MEMORY, view.samples)),
  ];
}

/** Green says that nothing is wrong anywhere, so no filter can bring it about. */
function problems({ isDiagnosed, findings, findingsOutside, isInDoubt }) {
  if (!isDiagnosed) return "–";
  const tone = findings.length ? "bad" : findingsOutside || isInDoubt ? "idle" : "good";
  return [el(`span.${tone}`, findings.length), findingsOutside > 0 && el("small", ` / ${findings.length + findingsOutside}`)];
}

export function notices({ filter, matchesNothing, findingsOutside, errors }) {
  const clear = () => el("button.clear", "Clear the filter");
  return [
    errors.map((error) => el("p.notice.bad", error)),
    matchesNothing &&
      el("p.notice", "Nothing", filter.namespace && ` in ${filter.namespace}`, filter.text ? ` matches “${filter.text}”. ` : ". ", clear()),
    findingsOutside > 0 && el("p.notice", `The filter hides ${counted(findingsOutside, "problem")}. `, !matchesNothing && clear()),
  ];
}

export const findings = ({ findings, gaps }) =>
  findings.length + gaps.length > 0 && [
    heading("Why", findings.length),
    el("div.findings", gaps.map(findingCard), listed("findings", findings, MOST.findings, findingCard)),
  ];

export const benign = ({ benign }) =>
  benign.length > 0 && [
    heading("Intended, temporary or past", benign.length),
    el("div.card.lines", listed("benign", benign, MOST.findings, findingLine)),
  ];

export function nodes({ allNodes, allPods, pods, usage, filter }) {
  const [passing, all] = [pods, allPods].map((rows) => Map.groupBy(rows, (pod) => pod.node));
  const known = new Set(allNodes.map((node) => node.name));
  const homeless = pods.filter((pod) => !known.has(pod.node));
  const on = (node) => passing.get(node.name) ?? [];
  const ordered = allNodes.filter((node) => filter.passes(node) || on(node).length).sort(byName);
  if (!ordered.length && !homeless.length) return null;
  if (ordered.length > MOST.nodes) {
    // Where not all fit: what was asked for by name, then real nodes, and among them the unhealthy first and the empty last.
    const urgency = (node) => Math.min(node.tone === "good" ? Infinity : -1, ...on(node).map(urgencyOf));
    const isWanted = (node) => [node, ...on(node)].some(filter.isExact);
    ordered.sort((a, b) => isWanted(b) - isWanted(a) || a.isFake - b.isFake || urgency(a) - urgency(b) || 0);
  } else ordered.sort((a, b) => a.isFake - b.isFake);

  function podList(list, pods) {
    const sorted = pods.toSorted((a, b) => filter.isExact(b) - filter.isExact(a) || byUrgency(a, b));
    return el("div.pods", listed(list, sorted, MOST.pods, podLine));
  }

  function card(node) {
    const [used, total] = [usage[node.name], all.get(node.name)?.length ?? 0];
    const count = [on(node).length < total && `${on(node).length} of `, counted(total, "pod"), node.isFake && " · fake"];
    return el(
      "article.card.node",
      el("header", el("h3", link(node, node.name)), el("span.muted", count), badge(node)),
      el("div.gauges", gauge(CPU, used?.[0], node.cpu), gauge(MEMORY, used?.[1], node.memory)),
      podList(`pods on ${node.name}`, on(node)),
    );
  }

  return [
    heading("Nodes", ordered.length < allNodes.length ? `${ordered.length} of ${allNodes.length}` : allNodes.length),
    el(
      "div.nodes",
      listed("nodes", ordered, MOST.nodes, card),
      homeless.length > 0 && el("article.card.node.nowhere", el("header", el("h3", "Without a node")), podList("pods", homeless)),
    ),
  ];
}

function gauge({ title, field, spell }, used, whole) {
  const share = used && whole ? Math.min(100, Math.max(1, (100 * used) / whole)) : 0;
  return el(
    `div.gauge.${field}`,
    el("span", title, " ", el("b", used === undefined ? "–" : spell(used)), ` of ${spell(whole)}`),
    el("svg", { "aria-hidden": true }, el("rect", { width: `${share.toFixed(1)}%`, height: "100%" })),
  );
}

export const events = ({ events }) =>
  events.length > 0 && [
    heading("Events", events.length),
    el("div.card.scrolls", listed("events", newestFirst(events), MOST.events, (event) => eventLine(event, true))),
  ];

export const refused = ({ refused, hasGap }) =>
  refused.length > 0 && [
    heading("Refused requests", refused.length),
    el("div.card.scrolls", listed("refused", refused, MOST.events, refusalLine), hasGap && note("Older ones are no longer kept.")),
  ];
