// Fetches the page's body every second. Polling needs no reconnecting, and a slow viewer never builds a queue.
const EVERY_MS = 1000;
const STALE_MS = 5000;

const main = document.querySelector("main");
const banner = document.getElementById("stale");
// By the wall clock, which runs on while a phone sleeps.
let freshAt = Date.now();
let connected = true;

// Only what changed is replaced, so that selected text, focus and scrolling are kept.
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  const sameShell = shown.cloneNode().isEqualNode(fresh.cloneNode());
  if (!sameShell || shown.childNodes.length !== fresh.childNodes.length) return shown.replaceWith(fresh);
  [...fresh.childNodes].forEach((child, index) => update(shown.childNodes[index], child));
}

function showAge() {
  banner.hidden = Date.now() - freshAt < STALE_MS;
  const since = new Date(freshAt).toLocaleString();
  const why = connected ? "Waiting for the sensor." : "Reconnecting…";
  const text = `Stale: no new data since ${since}. ${why}`;
  if (!banner.hidden && banner.textContent !== text) banner.textContent = text;
}

async function refresh() {
  const response = await fetch("live", { signal: AbortSignal.timeout(2 * STALE_MS) });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = document.createElement("template");
  fresh.innerHTML = await response.text();
  if (main.children.length === fresh.content.children.length) {
    [...fresh.content.children].forEach((child, index) => update(main.children[index], child));
  } else {
    main.replaceChildren(fresh.content);
  }
  freshAt = Date.now() - 1000 * response.headers.get("Age");
}

setInterval(showAge, EVERY_MS / 2);
document.addEventListener("visibilitychange", showAge);
for (;;) {
  if (!document.hidden) connected = await refresh().then(() => true, () => false);
  showAge();
  await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
}
