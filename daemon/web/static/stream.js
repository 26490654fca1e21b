// The header, the tiles, the histogram and the dead letters.

import { histogram, sparkline } from "./charts.js";
import { $, ask, counted, duration, html, listItem, panel, short, update, whole } from "./page.js";

const HISTORY = 60;
const sum = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);

const TILES = [
  ["Events a second", "events_per_second", whole, (s) => `${whole(sum(s.events))} in all`],
  ["Lists a second", "lists_per_second", whole, () => "published"],
  ["Lag", "lag", whole, () => "events waiting"],
  ["Event to list", "latency_p50", duration, (s) => `median; p99 ${duration(s.latency_p99)}`],
  ["Stalest list", "staleness", duration, (s) => `${whole(s.refresh_backlog)} to refresh`],
].map(([name, field, format, note]) => ({ name, field, format, note, history: [] }));

export function drawState(text, tone) {
  $("state").textContent = text;
  $("state").className = `pill ${tone}`;
}

export function drawStatus(status) {
  if (status.kafka_up === false) drawState("Kafka is unreachable", "bad");
  else if (status.catching_up) drawState("Catching up", "notice");
  else if (!status.ready) drawState("Loading the model", "notice");
  else drawState(status.idle ? "Up to date" : "Live", "good");

  const { demo, model, size } = status;
  $("source").hidden = !demo;
  $("source").textContent = demo?.file ? `Demo of ${demo.file}` : "Simulated stream: all of it is made up";
  $("size").textContent = size
    ? ["user", "item", "rating"].map((noun) => counted(size[`${noun}s`], noun)).join(" · ")
    : "";
  $("about").textContent =
    `toprecs ${status.version} · ${model.similarity} similarity · ${model.scoring} scoring`;
  update($("tiles"), TILES.map((tile) => drawTile(tile, status)));
  drawLetters(status);
}

function drawTile(tile, status) {
  const value = status[tile.field];
  tile.history = [...tile.history, value ?? 0].slice(-HISTORY);
  return html(
    "div",
    { class: "card tile", id: tile.field },
    html("h3", {}, tile.name),
    html("strong", {}, tile.format(value)),
    html("span", { class: "muted" }, tile.note(status)),
    sparkline(tile.history),
  );
}

function drawLetters({ rejected, dead_letters }) {
  $("letter-count").textContent = `${whole(sum(rejected))} since the start`;
  const rows = dead_letters.map(({ time, origin, cause, detail }) =>
    listItem(
      {},
      html("b", {}, cause),
      `${origin} · ${detail}`,
      html("span", { class: "figure" }, new Date(time * 1000).toLocaleTimeString()),
    ),
  );
  const none = html("li", { class: "muted" }, "No message has been refused.");
  update($("letter-list"), rows.length ? rows : [none]);
}

function drawSimilarities(found) {
  const parameters = Object.entries(found.parameters).map(([name, v]) => `${name} ${short(v)}`);
  $("fit").textContent = `${found.distribution} fit: ${parameters.join(", ")}`;
  $("histogram").replaceChildren(histogram(found, $("histogram").clientWidth));
  const threshold =
    found.threshold == null
      ? "The two-phase algorithm would read every neighbour"
      : "Dashed: where the two-phase algorithm stops reading";
  $("legend").textContent =
    `Bars: pairs of items. Line: the fit. ${threshold} for a user with ${found.profile_size} ratings.`;
}

export const refreshSimilarities = panel(() => ask("similarities"), drawSimilarities, $("similarities-problem"));
