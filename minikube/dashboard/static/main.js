// Holds what the daemon has sent, and draws the part of it that passes the filter.

import { idOf, remember, remembered } from "./address.js";
import { byId, el, show } from "./dom.js";
import { Drawer } from "./drawer.js";
import { parseFilter, withSubjects } from "./filter.js";
import * as overview from "./overview.js";
import { lengthen, LOST } from "./parts.js";
import { withSample } from "./plots.js";
import { follow } from "./stream.js";
import * as tableSections from "./tables.js";

const TABLES = ["nodes", "pods", "workloads", "network", "claims", "custom", "events"];
const LINK = { opening: ["idle", "Connecting"], live: ["good", "Live"], lost: ["bad", LOST.lost], refused: ["bad", LOST.refused] };
const SECTIONS = { workloads: "Workloads", network: "Services", claims: "Claims", custom: "Custom", events: "Events", refused: "Refused" };

const emptyTables = () => Object.fromEntries(TABLES.map((name) => [name, new Map()]));

let tables = emptyTables();
let incoming = tables; // A new stream fills tables of its own, so the page does not blink meanwhile.
let synced = new Set(); // Of "watched", "polled" and "diagnosis", those that this stream has sent.
let state = "opening";
let namespace = remembered("namespace");
let heard = null;
let samples = [];
let drawing = false;
const known = { diagnosis: {}, usage: {}, refused: {}, unread: [] };

function applyUpdate({ cluster, rows = [], synced: part, ...readings }) {
  if (cluster) {
    incoming = emptyTables();
    synced = new Set();
    document.title = `${cluster} · dashboard`;
    show(byId("cluster"), cluster !== "mkube" && cluster);
  }
  for (const [table, identity, row] of rows) {
    if (row) incoming[table].set(identity, row);
    else incoming[table].delete(identity);
  }
  heard = new Date();
  Object.assign(known, readings);
  if (part || readings.diagnosis) synced.add(part ?? "diagnosis");
  if (synced.has("watched") && (synced.has("polled") || !tables.network.size)) tables = incoming;
  if (readings.usage?.nodes) {
    const total = (measure) => Object.values(readings.usage.nodes).reduce((sum, used) => sum + used[measure], 0);
    samples = withSample(samples, readings.usage.time, [total(0), total(1)]);
  }
  if (!rows.length) redraw();
}

function redraw() {
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    const view = filtered();
    document.body.classList.toggle("stale", state in LOST);
    show(byId("link"), el(`span.dot.${LINK[state][0]}`), LINK[state][1]);
    show(byId("namespace"), view.namespaces.map((value) => el("option", { value }, value || "All namespaces")));
    byId("namespace").value = namespace;
    for (const [id, section] of Object.entries({ ...overview, ...tableSections })) show(byId(id), section(view));
    const filled = Object.entries(SECTIONS).filter(([id]) => view[id].length);
    show(byId("sections"), filled.map(([id, title]) => el("button", { "data-section": id }, title)));
  });
}

function filtered() {
  const filter = parseFilter(namespace, byId("search").value);
  const all = Object.fromEntries(TABLES.map((name) => [name, [...tables[name].values()]]));
  const passing = Object.fromEntries(TABLES.map((name) => [name, all[name].filter(filter.passes)]));
  const objects = TABLES.filter((name) => name !== "events").flatMap((name) => all[name]);
  const classOf = ({ unchecked, benign }) => (unchecked ? "gaps" : benign ? "benign" : "problems");
  const { problems = [], benign = [], gaps = [] } = Object.groupBy(withSubjects(known.diagnosis.findings ?? [], objects), classOf);
  // One that names no object, as a full disk does not, concerns them all.
  const isOfInterest = ({ about }) => !about.length || about.some(filter.passes);
  const findings = problems.filter(isOfInterest);
  const refusals = known.refused.rows ?? [];
  const refused = refusals.filter((each) => [each.name, each.user, each.resource].some((name) => filter.passes({ ...each, name })));
  const isLive = state === "live" && synced.has("watched") && synced.has("polled");
  const found = [...Object.values(passing), findings, refused];
  return {
    ...passing,
    filter,
    isLive,
    isDiagnosed: isLive && synced.has("diagnosis") && !known.diagnosis.error,
    isInDoubt: gaps.length > 0 || known.unread.length > 0 || objects.some((row) => row.tone === "bad"),
    matchesNothing: isLive && Boolean(filter.text || namespace) && found.every((rows) => !rows.length),
    errors: [
      state in LOST && heard && `This is how the cluster was at ${heard.toLocaleTimeString()}.`,
      known.diagnosis.error && `The problems cannot be found out: ${known.diagnosis.error}`,
      ...known.unread.map((error) => `Not shown: ${error}`),
    ].filter(Boolean),
    namespaces: [...new Set(["", namespace, ...[...objects, ...refusals].map((row) => row.namespace)])].sort(),
    allNodes: all.nodes,
    allPods: all.pods,
    findings,
    gaps,
    benign: benign.filter(isOfInterest),
    findingsOutside: problems.length - findings.length,
    troubled: new Set(problems.flatMap(({ about }) => about.map(idOf))),
    refused,
    hasGap: known.refused.hasGap,
    usage: known.usage.nodes ?? {},
    samples,
  };
}

function setFilter(chosen, text) {
  namespace = chosen;
  remember({ namespace, filter: text });
  redraw();
}

const drawer = new Drawer();
const search = byId("search");
search.value = remembered("filter");
search.oninput = () => setFilter(namespace, search.value);
byId("namespace").onchange = (event) => setFilter(event.target.value, search.value);

addEventListener("click", ({ target }) => {
  if (target.matches("button.clear")) setFilter("", (search.value = ""));
  if (target.dataset.section) byId(target.dataset.section).scrollIntoView();
  if (target.matches("button.more")) {
    lengthen(target.dataset.list);
    redraw();
    drawer.draw();
  }
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || byId("drawer").open) return;
  event.preventDefault();
  search.focus();
});
follow("overview", () => ({}), applyUpdate, (entered) => {
  state = entered;
  redraw();
});
