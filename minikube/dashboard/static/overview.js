// The main page, section by section. Each is a function of the rows that pass the filter.

import { el } from "./dom.js";
import { addressOf, age, badge, counted, eventLine, findingCard, link, newestFirst, note, podLine, some } from "./parts.js";
import { CPU, MEMORY, plot } from "./plots.js";

const MOST = { findings: 12, nodes: 12, pods: 12, workloads: 200, events: 60, pips: 12 };
const URGENCY = { bad: 0, busy: 1, good: 2, idle: 3 };

const byName = (a, b) => a.name.localeCompare(b.name, "en", { numeric: true });
const byUrgency = (a, b) => URGENCY[a.tone] - URGENCY[b.tone] || (a.name < b.name ? -1 : 1);
const heading = (title, count) => el("h2", title, el("span.count", count));

export function summary({ nodes, pods, findings, samples }) {
  const lasting = pods.filter((pod) => pod.tone !== "idle");
  const ready = (rows, isReady) => [rows.filter(isReady).length, el("small", ` / ${rows.length}`)];
  const figure = (label, value) => el("div", el("span.label", label), el("strong", value));
  return [
    el(
      "div.card.figures",
      figure("Nodes ready", ready(nodes, (node) => node.tone !== "bad")),
      figure("Pods ready", ready(lasting, (pod) => pod.tone === "good")),
      figure("Problems", findings ? el(findings.length ? "span.bad" : "span.good", findings.length) : "–"),
    ),
    el("div.card", plot(CPU, samples)),
    el("div.card", plot(MEMORY, samples)),
  ];
}

export const findings = ({ findings }) =>
  findings?.length > 0 && [heading("Why", findings.length), el("div.findings", some(findings, MOST.findings, findingCard))];

export function nodes({ nodes, pods, usage }) {
  const hosted = Map.groupBy(pods, (pod) => pod.node);
  const known = new Set(nodes.map((node) => node.name));
  const homeless = pods.filter((pod) => !known.has(pod.node));
  const on = (node) => hosted.get(node.name) ?? [];
  // Where not all fit, the unhealthy come first, and the empty last: so a filter finds a pod on any node.
  const urgency = (node) => Math.min(node.tone === "good" ? Infinity : -1, ...on(node).map((pod) => URGENCY[pod.tone]));
  const ordered = nodes.toSorted(byName);
  if (nodes.length > MOST.nodes) ordered.sort((a, b) => urgency(a) - urgency(b) || 0);
  return [
    heading("Nodes", nodes.length),
    el(
      "div.nodes",
      homeless.length > 0 && el("article.card.node.nowhere", el("header", el("h3", "Without a node")), podList(homeless)),
      some(ordered, MOST.nodes, (node) => nodeCard(node, on(node), usage[node.name])),
    ),
  ];
}

const podList = (pods) => el("div.pods", some(pods.toSorted(byUrgency), MOST.pods, podLine));

const nodeCard = (node, pods, used) =>
  el(
    "article.card.node",
    el("header", el("h3", link(node, node.name)), el("span.muted", counted(pods.length, "pod")), badge(node)),
    el("div.gauges", gauge(CPU, used?.[0], node.cpu), gauge(MEMORY, used?.[1], node.memory)),
    podList(pods),
  );

function gauge({ title, field, spell }, used, whole) {
  const share = used && whole ? Math.min(100, Math.max(1, (100 * used) / whole)) : 0;
  return el(
    `div.gauge.${field}`,
    el("span", title, " ", el("b", used === undefined ? "–" : spell(used)), ` of ${spell(whole)}`),
    el("svg", { "aria-hidden": true }, el("rect", { width: `${share.toFixed(1)}%`, height: "100%" })),
  );
}

export function workloads({ workloads }) {
  const titles = ["Name", "Ready", "Rollout", "Image", "Age"].map((title) => el("th", title));
  const shown = workloads.toSorted(byName).slice(0, MOST.workloads);
  return [
    heading("Workloads", workloads.length),
    el(
      "div.card.scrolls",
      shown.length ? el("table", el("thead", el("tr", titles)), el("tbody", shown.map(workloadLine))) : note("None."),
      workloads.length > shown.length && note(`and ${workloads.length - shown.length} more`),
    ),
  ];
}

const workloadLine = (workload) =>
  el(
    "tr",
    el("td", el("a.name", { href: addressOf(workload) }, workload.name), el("small", `${workload.kind} · ${workload.namespace}`)),
    el("td", "wanted" in workload && [`${workload.ready}/${workload.wanted}`, pips(workload)]),
    el("td", badge(workload), workload.remark && el("small", workload.remark)),
    el("td.images", workload.images.join(", ")),
    el("td.muted", age(workload.created)),
  );

function pips({ ready, wanted }) {
  const length = Math.min(wanted, MOST.pips);
  return el("span.pips", Array.from({ length }, (_, n) => el((n + 1) * wanted <= ready * length ? "i.on" : "i")));
}

export function events({ events }) {
  const latest = newestFirst(events).slice(0, MOST.events);
  return [
    heading("Events", events.length),
    el("div.card.scrolls", latest.length ? latest.map((event) => eventLine(event, true)) : note("None.")),
  ];
}
