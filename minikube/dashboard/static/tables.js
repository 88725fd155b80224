// The main page's tables. A column is a title and what it shows of a row.

import { addressOf, idOf } from "./address.js";
import { el } from "./dom.js";
import { age, badge, byName, heading, link, listed, place, some } from "./parts.js";

const MOST = { rows: 25, addresses: 3, pips: 12 };

function table(title, rows, columns, { filter, troubled }, group = "") {
  if (!rows.length) return null;
  const isTroubled = (row) => troubled.has(idOf(row));
  const rank = (row) => (filter.isExact(row) ? 0 : isTroubled(row) || row.tone === "bad" ? 1 : 2);
  const [shown, more] = some(title + group, rows.toSorted((a, b) => rank(a) - rank(b) || byName(a, b)), MOST.rows);
  const line = (row) =>
    el(
      "tr",
      el(
        "th",
        el(isTroubled(row) ? "a.name.troubled" : "a.name", { href: addressOf(row) }, row.name),
        " ",
        el("small", [row.kind, row.namespace].filter(Boolean).join(" · ")),
      ),
      columns.map(([label, cell]) => el("td", { "data-label": label }, cell(row))),
      el("td.age", age(row.created)),
    );
  const titles = ["Name", ...columns.map(([label]) => label), "Age"].map((label) => el("th", label));
  return [
    heading([title, group && el("small", ` ${group}`)], rows.length),
    el("div.card.scrolls", el("table", el("thead", el("tr", titles)), el("tbody", shown.sort(byName).map(line))), more),
  ];
}

function pips({ ready, wanted }) {
  const length = Math.min(wanted, MOST.pips);
  return el("span.pips", Array.from({ length }, (_, n) => el((n + 1) * wanted <= ready * length ? "i.on" : "i")));
}

const WORKLOAD_COLUMNS = [
  ["Ready", (row) => "wanted" in row && el("span.whole", `${row.ready}/${row.wanted}`, pips(row))],
  ["Status", (row) => [badge(row), " ", row.remark && el("small", row.remark)]],
  ["Image", (row) => el("span.images", row.images.join(", "))],
];

const NETWORK_COLUMNS = [
  ["Answers at", (row) => listed(idOf(row), row.addresses, MOST.addresses, (each) => el("div", place(each)))],
  ["Endpoints", (row) => row.backends.map((each) => el("div", badge(each), row.kind !== "Service" && [" ", link(each)]))],
  ["Type", (row) => row.remark && el("span.muted", row.remark)],
];

const CLAIM_COLUMNS = [
  ["Status", badge],
  ["Size", (row) => row.size],
  ["Access", (row) => row.modes.join(", ")],
  ["Class", (row) => row.storageClass],
  ["Volume", (row) => row.volume && link({ kind: "PersistentVolume", namespace: "", name: row.volume }, row.volume)],
];

export const workloads = (view) => table("Workloads", view.workloads, WORKLOAD_COLUMNS, view);

export const network = (view) => table("Services and routes", view.network, NETWORK_COLUMNS, view);

export const claims = (view) => table("Claims", view.claims, CLAIM_COLUMNS, view);

export function custom(view) {
  const kinds = Map.groupBy(view.custom, (row) => `${row.kind}.${row.group}`);
  return [...kinds.keys()].sort().map((kind) => {
    const rows = kinds.get(kind);
    const columns = rows[0].cells.map(([label], n) => [label, (row) => row.cells[n]?.[1]]);
    return el("div", table(rows[0].kind, rows, columns, view, rows[0].group));
  });
}
