// Keeps the page up to date. Polling needs no reconnecting, and a slow viewer never builds a queue.
import { morphHtml } from "./dom.js";
import { continuedLevels, unpackLevels, unpackPeriod } from "./periods.js";

const EVERY_MS = 1000;
const RUN_EVERY_MS = 5000;
const PAST_EVERY_MS = 120_000;
const STALE_MS = 5000;
const TIMEOUT_MS = 20_000;
const TURN_MS = 12_000; // a little longer than the server keeps a request for the end waiting

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Live {
  isFinished = false;
  isConnected = true;
  freshAt = Date.now(); // by the wall clock, which runs on while a phone sleeps
  dueAt = { run: 0, past: 0 };

  constructor(page, run) {
    Object.assign(this, { page, run });
    setInterval(() => this.#showAge(), EVERY_MS / 2);
    this.#poll();
    this.#awaitEnd();
  }

  async #get(path, signal = AbortSignal.timeout(TIMEOUT_MS)) {
    const response = await fetch(path, { signal });
    if (!response.ok) throw new Error(response.statusText);
    if (path === "live") this.freshAt = Date.now() - 1000 * response.headers.get("Age");
    return response.status === 204 ? null : response.json();
  }

  async #poll() {
    for (;;) {
      if (!document.hidden)
        this.isConnected = await this.#update().then(
          () => true,
          () => false,
        );
      this.#showAge();
      await pause(this.isFinished ? RUN_EVERY_MS : EVERY_MS);
    }
  }

  // This request stays open, so that even a page in the background gets the result before the server is gone.
  // A browser has only six connections to a host, so the tab that asked last waits for all of them.
  async #awaitEnd() {
    const tabs = new BroadcastChannel("end");
    let [ownTurn, othersTurn, request] = [0, 0, null];
    tabs.onmessage = ({ data }) => {
      if (data.last) return this.#finish(data.last);
      othersTurn = data.turn;
      if (othersTurn > ownTurn) request.abort();
    };
    addEventListener("pagehide", () => ownTurn > othersTurn && tabs.postMessage({ turn: 0 }));
    while (!this.isFinished) {
      if (othersTurn > ownTurn && Date.now() < othersTurn + TURN_MS) {
        await pause(EVERY_MS / 4);
        continue;
      }
      [ownTurn, request] = [Date.now() + Math.random(), new AbortController()]; // the fraction breaks a tie
      tabs.postMessage({ turn: ownTurn });
      const timer = setTimeout(() => request.abort(), TIMEOUT_MS);
      const last = await this.#get("live/end", request.signal).catch(() => pause(EVERY_MS));
      clearTimeout(timer);
      if (!last) continue;
      tabs.postMessage({ last });
      await this.#finish(last);
    }
  }

  async #finish(last) {
    if (last.run !== this.run || this.isFinished) return;
    this.isFinished = true;
    this.page.periods[0] = await unpackPeriod(last.period, true);
    await this.#show(last);
  }

  #isDue(name, every_ms) {
    if (Date.now() < this.dueAt[name]) return false;
    this.dueAt[name] = Date.now() + every_ms;
    return true;
  }

  async #update() {
    const news = await this.#get("live");
    if (news.run !== this.run) return location.reload(); // another run may have other bands
    const stamp = JSON.stringify([news.t_s, news.parts]);
    if (stamp === this.stamp) return; // the sensor has nothing new
    let period = this.page.periods[0];
    let levels = news.recent && (await continuedLevels(period?.levels, news.recent));
    if (news.recent && !levels) levels = await unpackLevels(await this.#get("live/levels"), true);
    if (this.#isDue("run", RUN_EVERY_MS) || !period) period = await unpackPeriod(await this.#get("live/run"));
    if (this.isFinished) return;
    if (levels && news.state !== "Live") levels.latest = undefined; // no radio works, so it would be an old one
    this.page.periods[0] = { ...period, levels, now_s: news.t_s };
    await this.#show(news);
    this.stamp = stamp;
    if (this.#isDue("past", PAST_EVERY_MS)) this.#updatePast().catch(() => (this.dueAt.past = 0));
  }

  async #updatePast() {
    const past = await this.#get("live/past");
    if (!past) return;
    this.page.periods[1] = await unpackPeriod(past);
    this.page.draw();
  }

  async #show(news) {
    const top = document.getElementById("top");
    for (const [id, html] of Object.entries(news.parts)) morphHtml(document.getElementById(id), html);
    // The answer's card never shrinks, so that what is below it holds still as sentences come and go.
    const answer = top.querySelector("#answer");
    answer.style.minHeight = answer.dataset.width === String(innerWidth) ? `${answer.offsetHeight}px` : "";
    answer.dataset.width = innerWidth;
    document.title = `${top.querySelector("h1 span").textContent} · sdr-sense`;
    await this.page.setView(news);
    this.page.draw();
    this.#showAge();
  }

  #showAge() {
    const banner = document.getElementById("stale");
    banner.hidden = this.isFinished || Date.now() - this.freshAt < STALE_MS;
    const why = this.isConnected ? "Waiting for the sensor." : "Reconnecting…";
    const text = `Stale: no new data since ${new Date(this.freshAt).toLocaleString()}. ${why}`;
    if (!banner.hidden && banner.textContent !== text) banner.textContent = text;
  }
}
