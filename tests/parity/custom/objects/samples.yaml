apiVersion: compare.example.com/v1
kind: Sample
metadata: {name: numbers, labels: {a: b}, annotations: {a: b}}
spec: {colour: red, replicas: 2, paused: true, selector: a=b, low: 5, high: 50, ratio: 1.5, level: 2, port: 80}
status: {replicas: 2}
---
apiVersion: compare.example.com/v1
kind: Sample
metadata: {name: collections}
spec:
  colour: blue
  free: {any: [1, {deep: true}]}
  partly: {known: 1, other: kept}
  tags: [a, b]
  grid: [[1, 2], [3]]
  weights: {a: 1, b.c: 2}
  nested: {depth: 3}
  parts: [{name: a, size: 5}, {name: a, port: 100}]
---
apiVersion: compare.example.com/v1
kind: Sample
metadata: {name: choices}
spec:
  colour: red
  word: plain
  note: text
  port: 10%
  source: {file: a}
  either: abc
  template:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: inner
      namespace: other
      generateName: inner-
      generation: 1
      labels: {a: b}
      finalizers: [example.com/hold]
      ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: a}]
    spec: {any: thing}
---
apiVersion: compare.example.com/v1
kind: Sample
metadata: {name: formats}
spec:
  colour: red
  source: {url: "https://example.com/a"}
  formats:
    byte: YQ==
    cidr: 10.0.0.0/8
    date: "2020-01-01"
    date-time: "2020-01-01T00:00:00Z"
    duration: 1h
    email: a@example.com
    hostname: example.com
    ipv4: 10.0.0.1
    ipv6: "::1"
    k8s-long-name: a.b
    k8s-short-name: a
    mac: "00:11:22:33:44:55"
    uuid: 025b0d74-00a2-4048-bf57-227c5111bb34
