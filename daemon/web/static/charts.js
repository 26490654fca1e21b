import { short, svg, whole } from "./page.js";

export function sparkline(values) {
  const top = 1.15 * Math.max(...values) || 1;
  const step = 100 / Math.max(values.length - 1, 1);
  const points = values.map((value, n) => `${n * step},${29 - (28 * value) / top}`).join(" ");
  return svg(
    "svg",
    { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": true },
    values.length > 1 && svg("polygon", { class: "area", points: `0,30 ${points} 100,30` }),
    svg("polyline", { class: "spark", points }),
  );
}

/** Counts are on a logarithmic scale, since most pairs fall in the bin that holds 0. */
export function histogram({ edges, counts, fitted, threshold }, width) {
  const [left, right, top, bottom] = [40, width, 14, 180];
  const [low, high] = [edges[0], edges.at(-1)];
  const decades = Math.max(1, Math.ceil(Math.log10(Math.max(...counts, ...fitted, 1))));
  const x = (value) => left + ((right - left) * (value - low)) / (high - low);
  const y = (count) => bottom - ((bottom - top) * Math.log10(1 + count)) / decades;
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text);

  const chart = svg("svg", { role: "img", "aria-label": "Histogram of similarities" });
  for (let power = 1; power <= decades; power += Math.ceil(decades / 6)) {
    const level = y(10 ** power);
    chart.append(
      svg("line", { class: "grid", x1: left, x2: right, y1: level, y2: level }),
      label(compact.format(10 ** power), left - 6, level + 4, "end"),
    );
  }
  counts.forEach((count, n) => {
    const box = { x: x(edges[n]), y: y(count), height: bottom - y(count) };
    const tip = `${short(edges[n])} to ${short(edges[n + 1])}: ${whole(count)} pairs`;
    const across = Math.max(x(edges[n + 1]) - box.x - 1, 1);
    chart.append(svg("rect", { class: "bar", width: across, ...box }, svg("title", {}, tip)));
  });
  const curve = fitted.map((count, n) => `${x((edges[n] + edges[n + 1]) / 2)},${y(count)}`);
  chart.append(svg("polyline", { class: "fitted", points: curve.join(" ") }));
  for (let step = 0; step <= 4; step++) {
    const value = low + ((high - low) * step) / 4;
    chart.append(label(short(value), x(value), bottom + 15, step === 4 ? "end" : "middle"));
  }
  if (threshold != null) {
    const at = x(Math.min(Math.max(threshold, low), high));
    const [offset, anchor] = at > width / 2 ? [-5, "end"] : [5, "start"];
    chart.append(
      svg("line", { class: "threshold", x1: at, x2: at, y1: 0, y2: bottom }),
      label(`threshold ${short(threshold)}`, at + offset, 10, anchor),
    );
  }
  return chart;
}
