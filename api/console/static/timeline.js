// A session's events in plain sentences, newest first. The event stream says when there are more.

import { get, keyedUrl } from "./api.js";
import { h } from "./dom.js";
import { badge, button, number, panel, theirs, time, written } from "./parts.js";
import { Stream } from "./stream.js";

// A page that is left open on a busy session keeps this many lines, unless the user asked for more.
const KEPT_LINES = 500;
const BURST_MS = 100;
const TONES = [
  [/failed$|refused$/, "bad"],
  [/^(agent|execution)\.activated$|^agent\.completed$|^repository\.provisioned$/, "good"],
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
    this.#stream = new Stream(view.signal, () => this.#lookSoon());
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
    this.#stream.keepOpen(keyedUrl(`${this.#path}/events/stream`, { afterSeq: this.#newest }));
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
    const waiting = this.#stream.hasGivenWay
      ? badge("plain", "Polling")
      : badge("plain moving", "Connecting");
    const earlier = (this.#lines.at(-1)?.seq ?? 1) - 1;
    const days = Map.groupBy(this.#lines, (line) => calendar.format(new Date(line.createdAt)));
    return panel(
      "Timeline",
      !session.closedAt && (this.#stream.isLive ? badge("good", "Live") : waiting),
      !days.size &&
        h("p", { class: "muted" }, "Nothing has happened yet. Each event appears here as it does."),
      [...days].map(([day, lines]) =>
        h(
          "div",
          { key: `day ${day}`, class: "day" },
          h("h3", null, day),
          h(
            "ol",
            { class: "timeline" },
            lines.map((line) => this.#line(line)),
          ),
        ),
      ),
      view.problem("earlier"),
      earlier > 0 &&
        button(`Show earlier (${number(earlier)} left)`, {
          key: "earlier",
          kind: "quiet wide",
          inert: view.isBusy("earlier"),
          onclick: () => view.attempt("earlier", () => this.#loadEarlier()),
        }),
    );
  }

  #line({ seq, type, createdAt, sentence, task, detail, fields }) {
    const tone = TONES.find(([pattern]) => type && pattern.test(type))?.[1] ?? "plain";
    const raw = {
      href: keyedUrl(`${this.#path}/events`, { afterSeq: seq - 1, limit: 1 }),
      target: "_blank",
      class: "outside",
    };
    return h(
      "li",
      { key: seq, class: tone, value: seq },
      time(createdAt, clock.format(new Date(createdAt))),
      h(
        "div",
        null,
        h("p", null, sentence),
        task && h("p", { class: "muted" }, "Task: ", theirs(task)),
        detail && h("p", { class: "muted" }, theirs(detail)),
        fields?.length > 0 && h("details", null, h("summary", null, "Payload"), written(fields)),
        !fields && h("a", raw, "Large payload"),
      ),
    );
  }
}
