// Holds what the daemon has sent, and draws the part of it that passes the filter.

import { byId, el, show } from "./dom.js";
import { Drawer } from "./drawer.js";
import * as sections from "./overview.js";
import { withSample } from "./plots.js";
import { follow } from "./stream.js";

const LINK = {
  live: ["good", "Live"],
  lost: ["busy", "The cluster does not answer; trying again"],
  refused: ["bad", "The token has expired; run mkube dashboard again"],
};

const emptyTables = () => ({ nodes: new Map(), pods: new Map(), workloads: new Map(), events: new Map() });

let tables = emptyTables();
let incoming = tables; // A new stream fills tables of its own, so the page does not blink meanwhile.
let findings = null;
let usage = {};
let samples = [];
let drawing = false;

const drawer = new Drawer(({ kind, namespace, name }) =>
  [tables.pods, tables.nodes, tables.workloads].map((table) => table.get(`${kind}/${namespace}/${name}`)).find(Boolean),
);

function applyUpdate(update) {
  if (update.cluster) {
    incoming = emptyTables();
    document.title = `${update.cluster} · dashboard`;
    show(byId("cluster"), update.cluster !== "mkube" && update.cluster);
  }
  for (const [table, identity, row] of update.rows ?? []) {
    if (row) incoming[table].set(identity, row);
    else incoming[table].delete(identity);
  }
  if (update.synced) tables = incoming;
  if (update.findings) findings = update.findings;
  if (update.usage) {
    usage = update.usage.nodes;
    const total = (measure) => Object.values(usage).reduce((sum, used) => sum + used[measure], 0);
    samples = withSample(samples, update.usage.time, [total(0), total(1)]);
  }
  if (update.error) showLink("bad", update.error);
  else if (update.findings) showLink(...LINK.live);
  if (!update.rows && !update.cluster) redraw();
}

function showLink(tone, text) {
  show(byId("link"), el(`span.dot.${tone}`), text);
}

function redraw() {
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    drawNamespaces();
    const view = filtered();
    for (const [id, section] of Object.entries(sections)) show(byId(id), section(view));
    drawer.draw();
  });
}

function drawNamespaces() {
  const chosen = byId("namespace").value;
  const inUse = [...tables.pods.values(), ...tables.workloads.values()].map((row) => row.namespace);
  const names = [...new Set(["", chosen, ...inUse])].sort();
  show(byId("namespace"), names.map((value) => el("option", { value }, value || "All namespaces")));
  byId("namespace").value = chosen;
}

function filtered() {
  const [namespace, text] = [byId("namespace").value, byId("search").value.trim().toLowerCase()];
  const isNamed = (row) => row.name.includes(text) || row.node === text;
  const passes = (row) => (!namespace || !row.namespace || row.namespace === namespace) && isNamed(row);
  const rowsOf = (table) => [...table.values()].filter(passes);
  return {
    nodes: [...tables.nodes.values()],
    pods: rowsOf(tables.pods),
    workloads: rowsOf(tables.workloads),
    events: rowsOf(tables.events),
    findings: findings?.filter((finding) => finding.chain.some(passes)),
    usage,
    samples,
  };
}

byId("namespace").onchange = byId("search").oninput = redraw;
follow("overview", {}, applyUpdate, (state) => {
  document.body.classList.toggle("stale", state !== "live");
  showLink(...LINK[state]);
});
