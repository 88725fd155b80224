// The details of the object that the address names: why it is unhealthy, its log, what belongs to it, and its YAML.

import { followSubject, idOf } from "./address.js";
import { byId, el, show } from "./dom.js";
import { LogPane } from "./log.js";
import { age, badge, byUrgency, counted, eventLine, findingCard, heading, link, listed, LOST, newestFirst, place, podLine } from "./parts.js";
import { CPU, MEMORY, plot, withSample } from "./plots.js";
import { follow, urlOf } from "./stream.js";

const MOST_LINES = 50;

export class Drawer {
  #subject = null;
  #query = {}; // Which log, or the YAML.
  #known = {};
  #state = "opening";
  #samples = [];
  #log = new LogPane();
  #stop = () => {};

  constructor() {
    const dialog = byId("drawer");
    const leave = followSubject((subject) => this.#open(subject));
    byId("close").onclick = () => dialog.close();
    // Not a click, which also ends a selection that is dragged past the edge.
    dialog.addEventListener("mousedown", (event) => {
      if (event.clientX < dialog.getBoundingClientRect().left && event.target === dialog) dialog.close();
    });
    dialog.onclose = () => {
      if (!dialog.open) leave();
    };
    byId("container").onchange = (event) => this.#ask({ container: event.target.value, previous: false });
    byId("previous").onchange = (event) => this.#ask({ previous: event.target.checked });
    byId("show-details").onclick = () => this.#ask({ yaml: false });
    byId("show-yaml").onclick = () => this.#ask({ yaml: true });
  }

  #open(subject) {
    this.#stop();
    this.#subject = subject;
    if (!subject) return byId("drawer").close();
    this.#known = {};
    this.#samples = [];
    this.#ask({ container: "", previous: false, yaml: false });
    if (!byId("drawer").open) byId("drawer").showModal();
    byId("drawer").scrollTop = 0;
  }

  #ask(changes) {
    Object.assign(this.#query, changes);
    this.#known.log = this.#known.yaml = null;
    show(byId("yaml"));
    this.#stop();
    let isFirstOpening = true;
    const onUpdate = (update) => {
      Object.assign(this.#known, update);
      if (update.container) this.#query.container = update.container;
      if (update.usage?.used) this.#samples = withSample(this.#samples, update.usage.time, update.usage.used);
      if (update.yaml) show(byId("yaml"), update.yaml.text?.trimEnd().split("\n").map(yamlLine));
      this.draw();
    };
    const onState = (state) => {
      // After time out of sight the last verdict may be far from true. A mere change of log keeps it.
      if (state === "opening" && !isFirstOpening) this.#known.diagnosis = null;
      isFirstOpening = false;
      this.#state = state;
      this.draw();
    };
    this.#stop = follow("detail", () => ({ ...this.#subject, ...this.#query }), onUpdate, onState);
  }

  draw() {
    if (!this.#subject) return;
    const { kind, group, namespace, name } = this.#subject;
    const { about = {}, diagnosis } = this.#known;
    const [lost, isYaml] = [LOST[this.#state], this.#query.yaml];
    const label = el("span.label", kind, group && `.${group}`, namespace && ` in ${namespace}`);
    show(byId("title"), label, el("h2", name), about.row && facts(about, lost));
    byId("show-details").ariaPressed = !isYaml;
    byId("show-yaml").ariaPressed = isYaml;
    show(byId("verdict"), lost ? el("p.notice.bad", lost) : about.error ? el("p.notice", about.error) : !isYaml && verdict(diagnosis, about.row));
    show(byId("about"), !isYaml && !lost && about.row && sections(about, this.#samples));
    byId("source").hidden = !isYaml || !about.row;
    this.#drawLog(about.containers ?? []);
  }

  /** The log of a pod that is gone stays for as long as the reader holds it. */
  #drawLog(containers) {
    const { container, previous, yaml } = this.#query;
    byId("logs").hidden = yaml || !container;
    if (containers.length) show(byId("container"), containers.map(containerOption));
    byId("container").value = container;
    byId("previous").checked = previous;
    byId("whole").href = urlOf("log", { ...this.#subject, container, previous });
    this.#log.show(this.#known.log);
  }
}

const containerOption = ({ name, isInit, remark }) =>
  el("option", { value: name }, isInit && "init: ", name, remark && ` (${remark})`);

function verdict(diagnosis, row) {
  if (!diagnosis || !row) return el("p.muted", "Checking…");
  if (diagnosis.error) return el("p.notice.bad", `Its problems cannot be found out: ${diagnosis.error}`);
  if (diagnosis.findings.length) return diagnosis.findings.map(findingCard);
  const looksBad = [row, ...(row.backends ?? [])].some((each) => each.tone === "bad");
  return looksBad ? el("p.notice", "No cause was found for its state.") : el("p.well", "Nothing is wrong.");
}

function facts({ row, uses }, lost) {
  const all = [
    row.owner && ["of ", link(row.owner)],
    row.node && ["on ", link({ kind: "Node", namespace: "", name: row.node }, row.node)],
    ...uses.map((object) => ["uses ", link(object)]),
    row.volume && link({ kind: "PersistentVolume", namespace: "", name: row.volume }),
    "wanted" in row && !lost && `${row.ready}/${row.wanted}`,
    row.ip,
    row.size,
    row.remark,
    row.restarts > 0 && counted(row.restarts, "restart"),
    row.images?.join(", "),
    ...(lost ? [] : (row.cells ?? [])).map(([title, cell]) => cell && [`${title} `, el("b", cell)]),
    `${age(row.created)} old`,
  ];
  const status = lost ? badge({ status: "Unknown", tone: "idle" }) : row.status && badge(row);
  return el("p.facts", status, all.filter(Boolean).map((fact) => el("span", fact)));
}

function sections({ row, pods, owned, endpoints, events }, samples) {
  const section = (title, items, view) =>
    items?.length > 0 &&
    el("section", heading(title, items.length), el("div.card.lines", listed(`${title} ${idOf(row)}`, items, MOST_LINES, view)));
  const objectLine = (object) => el("div.line", link(object), object.status && badge(object));
  return [
    samples.length > 0 && el("div.plots", [CPU, MEMORY].map((each) => el("div.card", plot(each, samples)))),
    section("Answers at", row.addresses, (each) => el("div.line", place(each), each.command && el("code", each.command))),
    row.kind !== "Service" && section("Services", row.backends, objectLine),
    section("Endpoints", endpoints, (each) => el("div.line", el("span.place", each.address), each.target && link(each.target), badge(each))),
    section("Owns", owned, objectLine),
    section("Pods", pods.toSorted(byUrgency), podLine),
    section("Events", newestFirst(events), (event) => eventLine(event, false)),
  ];
}

/** A line to an element, so that a change to one leaves a selection in the others alone. */
function yamlLine(line) {
  const [, indent, key, rest] = line.match(/^([ -]*)([\w./-]+:(?= |$))?(.*)$/s);
  return el("div", indent, key && el("span.key", key), rest.endsWith("(withheld)") ? el("i", rest) : rest || "\n");
}
