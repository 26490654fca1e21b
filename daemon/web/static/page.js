// Elements, numbers and requests. Data reaches the page as text nodes only, never as markup.

export const $ = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child != null && child !== false));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const listItem = (attributes, name, note, ...right) =>
  html(
    "li",
    attributes,
    name,
    html("span", { class: "right" }, ...right),
    html("span", { class: "note muted" }, note),
  );

/** Replace an element's children unless they are the same, which would cost focus and scrolling. */
export function update(element, children) {
  const old = element.childNodes;
  if (old.length !== children.length) return element.replaceChildren(...children);
  children.forEach((child, n) => patch(old[n], child));
}

// A row about the same thing keeps its element, so that a click survives a change of score.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType === Node.ELEMENT_NODE && old.cloneNode().isEqualNode(fresh.cloneNode())) {
    update(old, [...fresh.childNodes]);
  } else {
    old.replaceWith(fresh);
  }
}

export const whole = (number) => Math.round(number).toLocaleString("en");
export const short = (number) => String(Number(number.toPrecision(3)));
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds == null) return "–";
  return seconds < 1 ? `${short(seconds * 1000)} ms` : `${short(seconds)} s`;
}

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** GET with these parameters or, with a body, POST. Empty parameters are left out. */
export async function ask(path, parameters = {}, body = undefined) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  const token = sessionStorage.getItem("token");
  const response = await fetch(`v1/${path}?${query}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(15_000),
  });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(response.status, answer.detail);
  return answer;
}

/** A function that loads and draws. Of calls that overlap, only the latest draws. */
export function panel(load, draw, problem) {
  let latest = 0;
  return async () => {
    const call = ++latest;
    const outcome = await load().then((answer) => ({ answer }), (error) => ({ error }));
    if (call !== latest) return;
    problem.textContent = outcome.error?.message ?? "";
    if (outcome.answer) draw(outcome.answer);
  };
}
