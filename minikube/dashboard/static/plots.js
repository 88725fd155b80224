// CPU and memory over the last two minutes.

import { el } from "./dom.js";

const SECONDS = 120;
const SHORTEST_SPAN = 20;
const [WIDTH, HEIGHT] = [300, 60];

const cores = (value) => (value < 1 ? `${Math.round(value * 1000)}m` : `${+value.toFixed(2)}`);

function bytes(value) {
  const mebibytes = value / 2 ** 20;
  if (mebibytes >= 1024) return `${+(mebibytes / 1024).toFixed(1)} GiB`;
  return `${+mebibytes.toFixed(mebibytes < 10 ? 1 : 0)} MiB`;
}

export const CPU = { title: "CPU", field: "cpu", spell: cores, smallest: 1 / 100 };
export const MEMORY = { title: "Memory", field: "memory", spell: bytes, smallest: 2 ** 20 };

export const withSample = (samples, time, [cpu, memory]) => [
  ...samples.filter((sample) => sample.time > time - SECONDS),
  { time, cpu, memory },
];

export function plot(measure, samples) {
  const values = samples.map((sample) => sample[measure.field]);
  const peak = Math.max(0, ...values);
  const span = samples.length ? Math.round(samples.at(-1).time - samples[0].time) : 0;
  return el(
    `figure.plot.${measure.field}`,
    el(
      "figcaption",
      el("span.label", measure.title),
      el("strong", values.length ? measure.spell(values.at(-1)) : "–"),
      span > 0 && el("span.peak", `peak ${measure.spell(peak)} in ${span} s`),
    ),
    curve(samples, values, Math.max(peak * 1.2, measure.smallest), Math.max(span, SHORTEST_SPAN)),
  );
}

function curve(samples, values, top, span) {
  const xs = samples.map(({ time }) => (WIDTH * (1 - (samples.at(-1).time - time) / span)).toFixed(1));
  const line = values.map((value, n) => `${xs[n]},${((HEIGHT - 1) * (1 - value / top)).toFixed(1)}`).join("L");
  return el(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true },
    line && [el("path.area", { d: `M${line}V${HEIGHT}H${xs[0]}Z` }), el("path.line", { d: `M${line}` })],
  );
}
