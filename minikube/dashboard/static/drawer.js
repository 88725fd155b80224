// The details of the object that the address names after its #: why it is unhealthy, its usage, log and events.

import { byId, el, show } from "./dom.js";
import { age, badge, counted, eventLine, findingCard, link, newestFirst, note, podLine } from "./parts.js";
import { CPU, MEMORY, plot, withSample } from "./plots.js";
import { follow } from "./stream.js";

const COLOUR_CODES = /\x1b\[[0-9;]*m/g;

export class Drawer {
  #subject = null;
  #known = {};
  #samples = [];
  #stop = () => {};
  #rowOf;

  /** `rowOf` finds what the overview already knows of an object. */
  constructor(rowOf) {
    this.#rowOf = rowOf;
    const dialog = byId("drawer");
    byId("close").onclick = () => dialog.close();
    dialog.onclick = (event) => event.target === dialog && dialog.close();
    dialog.onclose = () => this.#subject && (location.hash = "/");
    byId("container").onchange = byId("previous").onchange = () => this.#listen(byId("container").value);
    addEventListener("hashchange", () => this.#open());
    this.#open();
  }

  #open() {
    const [kind, namespace, name] = location.hash.slice(1).split("/").map(decodeURIComponent);
    this.#stop();
    this.#subject = name ? { kind, namespace, name } : null;
    if (!this.#subject) return byId("drawer").close();
    this.#known = {};
    this.#samples = [];
    byId("previous").checked = false;
    this.#listen("");
    this.draw();
    if (!byId("drawer").open) byId("drawer").showModal();
  }

  #listen(container) {
    const query = { ...this.#subject, container, ...(byId("previous").checked && { previous: true }) };
    this.#stop();
    this.#stop = follow("detail", query, (update) => {
      Object.assign(this.#known, update);
      if (update.usage) this.#samples = withSample(this.#samples, update.usage.time, update.usage.used);
      this.draw();
    });
  }

  draw() {
    if (!this.#subject) return;
    const { kind, namespace, name } = this.#subject;
    const { error, findings, pods = [], events = [] } = this.#known;
    const row = this.#rowOf(this.#subject);
    show(
      byId("about"),
      el("header", el("span.label", kind, namespace && ` in ${namespace}`), el("h2", name), row && facts(row)),
      error ? note(error) : findings && (findings.length ? findings.map(findingCard) : el("p.well", "Nothing is wrong.")),
      this.#samples.length > 0 && el("div.plots", [CPU, MEMORY].map((each) => el("div.card", plot(each, this.#samples)))),
      pods.length > 0 && el("section", el("h2", "Pods"), el("div.card.pods", pods.map(podLine))),
    );
    const lines = newestFirst(events).map((event) => eventLine(event, false));
    show(byId("history"), lines.length > 0 && [el("h2", "Events"), el("div.card", lines)]);
    this.#drawLog();
  }

  #drawLog() {
    const { log, containers = [] } = this.#known;
    byId("logs").hidden = !log;
    if (!log) return;
    const options = containers.map((name) => el("option", name === log.container ? { selected: "" } : {}, name));
    show(byId("container"), options);
    const pane = byId("log");
    const atEnd = pane.scrollTop + pane.clientHeight >= pane.scrollHeight - 8;
    show(pane, log.text ? log.text.replace(COLOUR_CODES, "") : el("i", log.problem ?? "It has printed nothing."));
    if (atEnd) pane.scrollTop = pane.scrollHeight;
  }
}

const facts = (row) =>
  el(
    "p.facts",
    badge(row),
    row.node && el("span", "on ", link({ kind: "Node", namespace: "", name: row.node }, row.node)),
    [row.ip, row.restarts > 0 && counted(row.restarts, "restart"), row.images?.join(", "), `${age(row.created)} old`]
      .filter(Boolean)
      .map((fact) => el("span", fact)),
  );
