// The user and item panels. What they show is in the URL's fragment, so it can be linked to.

import { $, ask, counted, html, listItem, panel, short, update, whole } from "./page.js";

const VISITOR = "you";
let [demo, scale] = [null, null];
let given = new Map();
let listed = { of: null, items: new Set() };

function view() {
  const fragment = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { user: demo ? VISITOR : "", category: "", ...fragment };
}

function go(changes) {
  const fragment = Object.entries({ ...view(), ...changes }).filter(([, value]) => value);
  location.hash = new URLSearchParams(fragment);
}

const nameOf = (thing) => thing.title || thing.item;
const empty = (text) => html("li", { class: "muted" }, text);
const figure = (text) => html("span", { class: "figure" }, text);

function row(thing, note, ...right) {
  const name = html(
    "button",
    { class: "name", title: nameOf(thing), click: () => go({ item: thing.item, q: "" }) },
    nameOf(thing),
  );
  return listItem({ "data-item": thing.item }, name, note, ...right);
}

/** In the demo, five stars across the scale, which rate the item as the user on show. */
function stars(item) {
  if (!demo) return null;
  const rating = given.get(item);
  const [low, high] = scale;
  const buttons = [0, 1, 2, 3, 4].map((step) => {
    const value = Math.min(Math.max(Math.round(100 * low + 25 * step * (high - low)) / 100, low), high);
    const on = rating != null && rating >= value - (high - low) / 8;
    const label = `Rate ${value}`;
    const attributes = { class: on ? "star on" : "star", title: label, "aria-label": label };
    return html("button", { ...attributes, click: () => rate(item, value) }, "★");
  });
  const remove = { class: "remove", "aria-label": "Delete the rating", click: () => rate(item, null) };
  return html("span", { class: "stars" }, ...buttons, rating != null && html("button", remove, "×"));
}

async function rate(item, rating) {
  try {
    await ask("demo/ratings", {}, { user: view().user, item, rating });
  } catch (error) {
    $("user-problem").textContent = error.message;
    return;
  }
  // The loop takes the event within milliseconds; the regular refresh covers a slower turn.
  for (const wait of [30, 250]) setTimeout(refreshLookups, wait);
}

function why(entry) {
  if (entry.reason === "popular") return "Popular";
  const share = (part) => (entry.score ? `\u00a0(${whole((100 * part.score) / entry.score)}%)` : "");
  return `Because of ${entry.because.map((part) => nameOf(part) + share(part)).join(", ")}`;
}

async function loadUser() {
  const { user, category } = view();
  if (!user) return { user };
  const [list, rated] = await Promise.all([
    ask("recommendations", { user, category, explain: 2 }),
    ask("ratings", { user }),
  ]);
  return { user, category, list, rated };
}

function drawUser({ user, category, list, rated }) {
  $("user-columns").hidden = !user;
  $("user-hint").hidden = Boolean(user) && !demo;
  if (!user) return;
  given = new Map(rated.ratings.map(({ item, rating }) => [item, rating]));
  const only = category ? `, ${category} only` : "";
  $("list-heading").textContent = list.known ? `List${only}` : `No ratings yet, so popular items${only}`;
  const entries = list.items.map((entry) => {
    const score = entry.reason === "similar" && figure(short(entry.score));
    return row(entry, why(entry), score, stars(entry.item));
  });
  update($("list"), entries.length ? entries : [empty("No item qualifies.")]);
  markNewcomers(JSON.stringify([user, category]), list.items);

  const shown = rated.total > rated.ratings.length ? `, the latest ${rated.ratings.length} shown` : "";
  $("ratings-heading").textContent = counted(rated.total, "rating") + shown;
  const ratings = rated.ratings.map((rating) => {
    const day = new Date(rating.timestamp * 1000).toISOString().slice(0, 10);
    const note = rating.event && rating.event !== "plain" ? `${day} · ${rating.event}` : day;
    return row(rating, note, stars(rating.item) ?? figure(rating.rating));
  });
  update($("ratings"), ratings);
}

function markNewcomers(of, entries) {
  const still = matchMedia("(prefers-reduced-motion)").matches;
  entries.forEach(({ item }, n) => {
    if (still || of !== listed.of || listed.items.has(item)) return;
    $("list").children[n].animate({ backgroundColor: ["#3456d130", "transparent"] }, 1600);
  });
  listed = { of, items: new Set(entries.map(({ item }) => item)) };
}

async function loadItems() {
  const { item, q } = view();
  if (item) {
    const orNothing = (error) => (error.status === 404 ? null : Promise.reject(error));
    const subject = await ask("similar", { item }).catch(orNothing);
    return { subject, heading: "Nearest neighbours", items: subject?.items ?? [] };
  }
  if (!q) return { heading: "Most rated", ...(await ask("popular")) };
  return { heading: "Found", ...(await ask("search", { q })) };
}

function drawItems({ subject, heading, items }) {
  const describe = (thing) => {
    const count = "ratings" in thing && counted(thing.ratings, "rating");
    const facts = [thing.available === false && "Unavailable", thing.categories.join(", "), count];
    const score = "score" in thing && figure(short(thing.score));
    return row(thing, facts.filter(Boolean).join(" · "), score, stars(thing.item));
  };
  update($("subject"), subject ? [describe(subject)] : []);
  $("items-heading").textContent = heading;
  update($("items"), items.length ? items.map(describe) : [empty("Nothing.")]);
}

const refreshUser = panel(loadUser, drawUser, $("user-problem"));
const refreshItems = panel(loadItems, drawItems, $("item-problem"));
export const refreshLookups = () => refreshUser().then(refreshItems);

function fillForms() {
  const { user, category, q } = view();
  $("user-form").user.value = user;
  $("user-form").category.value = category;
  $("item-form").q.value = q ?? "";
}

export function startLookups(status) {
  [demo, scale] = [status.demo, status.model.scale];
  if (demo) {
    const link = (user) => html("button", { class: "link", click: () => go({ user }) }, user);
    const users = [VISITOR, ...demo.users].map(link);
    $("user-hint").replaceChildren("Rate something, and watch the list change. Look at: ", ...users);
  }
  for (const [form, cleared] of [[$("user-form"), {}], [$("item-form"), { item: "" }]]) {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      go({ ...cleared, ...Object.fromEntries(new FormData(form)) });
    });
  }
  addEventListener("hashchange", () => {
    fillForms();
    refreshLookups();
  });
  fillForms();
}
