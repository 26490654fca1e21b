import { refreshLookups, startLookups } from "./lookup.js";
import { $, ask } from "./page.js";
import { drawState, drawStatus, refreshSimilarities } from "./stream.js";

const sleep = (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000));
let started = false;

/** Each turn waits for the one before, so that a slow daemon is never asked twice at once. */
async function every(seconds, refresh) {
  for (;;) {
    if (!document.hidden) await refresh();
    await sleep(seconds);
  }
}

async function refreshStatus() {
  let status;
  try {
    status = await ask("status");
  } catch (error) {
    if (error.status === 401) return signIn().then(refreshStatus);
    return drawState("No answer from the daemon", "bad");
  }
  drawStatus(status);
  if (!started && status.size) {
    started = true;
    startLookups(status);
    every(1, refreshLookups);
    every(10, refreshSimilarities);
  }
}

async function signIn() {
  const [form, main] = [$("sign-in"), document.querySelector("main")];
  drawState("Signed out", "notice");
  $("sign-in-problem").textContent = sessionStorage.getItem("token") ? "That is not the token." : "";
  [form.hidden, main.hidden] = [false, true];
  await new Promise((submitted) => {
    form.onsubmit = (event) => submitted(event.preventDefault());
  });
  sessionStorage.setItem("token", form.token.value);
  form.reset();
  [form.hidden, main.hidden] = [true, false];
}

every(1, refreshStatus);
