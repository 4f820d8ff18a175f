// A session's events in plain sentences, newest first. The event stream says when there are more.

import { get } from "./api.js";
import { h } from "./dom.js";
import { badge, button, number, panel, theirs, time, written } from "./parts.js";

// A page that is left open on a busy session keeps this many lines, unless the user asked for more.
const KEPT_LINES = 500;
const BURST_MS = 100;
const TONES = [
  [/failed$|refused$/, "bad"],
  [/^(agent|execution)\.activated$|^repository\.provisioned$/, "good"],
  [/^handoff\.(accepted|retried)$/, "info"],
  [/^handoff\.offered$/, "warn"],
];
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat("en", { dateStyle: "full" });

export class Timeline {
  #view;
  #path;
  #lines = [];
  #room = KEPT_LINES;
  #stream;
  #burst;

  constructor(view, path) {
    this.#view = view;
    this.#path = path;
    // A browser has six connections for a host, so a tab that nobody sees gives its own back.
    const { signal } = view;
    document.addEventListener("visibilitychange", () => document.hidden && this.#stream?.close(), { signal });
    signal.addEventListener("abort", () => this.#stream?.close());
  }

  get #newest() {
    return this.#lines[0]?.seq ?? 0;
  }

  async catchUp() {
    const after = this.#newest;
    const news = await get(`console/${this.#path}/timeline`, { after });
    // `seq` has no gaps, so one here means that more happened than a page holds: start again from the news.
    const joins = !news.length || news.at(-1).seq === after + 1;
    this.#lines = (joins ? [...news, ...this.#lines] : news).slice(0, this.#room);
    this.#listen();
  }

  #listen() {
    const isOpen = this.#stream && this.#stream.readyState !== EventSource.CLOSED;
    if (isOpen || document.hidden || this.#view.signal.aborted) return;
    this.#stream = new EventSource(`${this.#path}/events/stream?afterSeq=${this.#newest}`);
    this.#stream.onopen = () => this.#view.redraw();
    this.#stream.onmessage = () => this.#lookSoon();
    this.#stream.onerror = () => this.#stream.readyState === EventSource.CLOSED || this.#lookSoon();
  }

  #lookSoon() {
    this.#burst ??= setTimeout(() => {
      this.#burst = null;
      this.#view.refresh();
    }, BURST_MS);
  }

  async #loadEarlier() {
    const before = this.#lines.at(-1).seq;
    const earlier = await get(`console/${this.#path}/timeline`, { before });
    if (this.#lines.at(-1).seq !== before) return;
    this.#lines = [...this.#lines, ...earlier];
    this.#room = this.#lines.length + KEPT_LINES;
  }

  render(session) {
    const view = this.#view;
    const isLive = this.#stream?.readyState === EventSource.OPEN;
    const earlier = (this.#lines.at(-1)?.seq ?? 1) - 1;
    const days = Map.groupBy(this.#lines, (line) => calendar.format(new Date(line.createdAt)));
    return panel(
      "Timeline",
      !session.closedAt && (isLive ? badge("good", "Live") : badge("plain moving", "Connecting")),
      !days.size && h("p", { class: "muted" }, "Nothing has happened yet. Each event appears here as it does."),
      [...days].map(([day, lines]) =>
        h(
          "div",
          { key: `day ${day}`, class: "day" },
          h("h3", null, day),
          h("ol", { class: "timeline" }, lines.map((line) => this.#line(line))),
        ),
      ),
      view.problem("earlier"),
      earlier > 0 &&
        button(`Show earlier (${number(earlier)} left)`, {
          kind: "quiet wide",
          inert: view.isBusy("earlier"),
          onclick: () => view.attempt("earlier", () => this.#loadEarlier()),
        }),
    );
  }

  #line({ seq, type, createdAt, sentence, detail, fields }) {
    const tone = TONES.find(([pattern]) => pattern.test(type))?.[1] ?? "plain";
    const raw = { href: `${this.#path}/events?afterSeq=${seq - 1}&limit=1`, target: "_blank", class: "outside" };
    return h(
      "li",
      { key: seq, class: tone, value: seq },
      time(createdAt, clock.format(new Date(createdAt))),
      h(
        "div",
        null,
        h("p", null, sentence),
        detail && h("p", { class: "muted" }, theirs(detail)),
        fields?.length > 0 && h("details", null, h("summary", null, "Payload"), written(fields)),
        !fields && h("a", raw, "Large payload"),
      ),
    );
  }
}
