// Which rows and findings the filter lets through.

import { idOf } from "./address.js";

const SHORT_NAMES = { svc: "service", sts: "statefulset", ds: "daemonset", rs: "replicaset", rc: "replicationcontroller", cj: "cronjob", pvc: "persistentvolumeclaim" };

const isOfKind = ({ kind = "", group }, word) =>
  [`${kind}s`, `${kind}es`, `${kind}.${group}`].some((name) => name.toLowerCase().startsWith(word)) ||
  SHORT_NAMES[word] === kind.toLowerCase();

/** The text is a part of a name, after any kind or namespace with a slash. It finds the pods of a workload or node too. */
export function parseFilter(namespace, typed) {
  const words = typed.toLowerCase().split("/").map((word) => word.trim());
  const name = words.pop();
  const fits = (object) => words.every((word) => object.namespace === word || isOfKind(object, word));
  const isNamed = (object) => fits(object) && object.name.toLowerCase().includes(name);
  const isOnNode = (row) => name && row.node === name && fits({ kind: "Node", namespace: row.namespace });
  return {
    namespace,
    text: typed.trim(),
    isExact: (row) => row.name === name,
    passes: (row) =>
      (!namespace || !row.namespace || row.namespace === namespace) &&
      Boolean(isNamed(row) || (row.owner && isNamed(row.owner)) || isOnNode(row)),
  };
}

const isSuspect = (row) => (row.tone && row.tone !== "good") || row.restarts > 0;

/**
 * Gives each finding all that it is `about`. It names only one of several like pods, and the other objects with the
 * same cause only as "kind/name" or "kind/name in namespace", so the rest are looked up among the rows.
 */
export function withSubjects(findings, rows) {
  if (!findings.length) return findings;
  const byName = Map.groupBy(rows, (row) => `${row.kind.toLowerCase()}/${row.name}`);
  const suspects = rows.filter(isSuspect);
  const byOwner = Map.groupBy(suspects, (row) => row.owner && idOf(row.owner));
  const byNode = Map.groupBy(suspects, (row) => row.node);
  return findings.map((finding) => {
    const namespaces = finding.chain.map((step) => step.namespace);
    const others = finding.affects.flatMap((text) => {
      const [, kind, name, namespace] = text.match(/^([^/]*)\/?(.*?)(?: in (\S+))?$/s);
      const namesakes = (byName.get(`${kind}/${name}`) ?? []).filter((row) => !namespace || row.namespace === namespace);
      const near = namesakes.filter((row) => namespaces.includes(row.namespace));
      const unlisted = [{ kind, name, namespace: namespace ?? namespaces[0], text }]; // Of a kind that has no table.
      return [near, namesakes.filter(isSuspect), namesakes, unlisted].find((rows) => rows.length);
    });
    const named = [...finding.chain, ...others];
    const pods = named.flatMap((each) => (each.kind === "Node" ? byNode.get(each.name) : byOwner.get(idOf(each))) ?? []);
    return { ...finding, others, about: [...named, ...pods] };
  });
}
