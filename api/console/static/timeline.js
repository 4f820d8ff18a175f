// A session's events in plain sentences, newest first. The event stream says when there are more.

import { get, keyedUrl } from "./api.js";
import { h } from "./dom.js";
import { badge, button, number, panel, theirs, time } from "./parts.js";
import { reading, valueOf } from "./reading.js";
import { Stream } from "./stream.js";

// A page that is left open on a busy session keeps this many lines, unless the user asked for more.
const KEPT_LINES = 1000;
// Up to this many missed events are fetched unasked. For more, there is a button where they belong.
const CAUGHT_UP = 400;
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
    let oldest = await this.#load({ after });
    // `seq` has no gaps, so one here means that more happened than a page holds.
    while (after && oldest > after + 1 && this.#newest - after <= CAUGHT_UP) {
      oldest = await this.#load({ after, before: oldest });
    }
    this.#lines = this.#lines.slice(0, this.#room);
    this.#stream.keepOpen(keyedUrl(`${this.#path}/events/stream`, { afterSeq: this.#newest }));
  }

  /** Adds the latest page of that stretch, and gives the oldest `seq` in it. */
  async #load(stretch) {
    const found = await get(`console/${this.#path}/timeline`, stretch);
    const bySeq = new Map([...this.#lines, ...found].map((line) => [line.seq, line]));
    this.#lines = [...bySeq.values()].sort((a, b) => b.seq - a.seq);
    return found.at(-1)?.seq;
  }

  #lookSoon() {
    this.#burst ??= setTimeout(() => {
      this.#burst = null;
      this.#view.refresh();
    }, BURST_MS);
  }

  /** The button for the events that are not loaded between two that are. */
  #gap(after, before, label) {
    const view = this.#view;
    const load = async () => {
      await this.#load({ after, before });
      this.#room = this.#lines.length + KEPT_LINES;
    };
    const props = { key: `gap ${after}`, kind: "quiet wide", inert: view.isBusy("gap") };
    const missing = before - after - 1;
    return (
      missing > 0 && button(label(number(missing)), { ...props, onclick: () => view.attempt("gap", load) })
    );
  }

  #connection() {
    if (this.#view.isStale) return badge("bad", "Offline");
    if (this.#stream.isLive) return badge("good", "Live");
    return this.#stream.hasGivenWay ? badge("plain", "Polling") : badge("plain moving", "Connecting");
  }

  render(session) {
    const lines = this.#lines;
    const item = (line, index) => {
      const older = lines[index + 1];
      const gap = older && this.#gap(older.seq, line.seq, (missed) => `Show ${missed} missed events`);
      return [this.#line(line), gap && h("li", { key: `gap ${older.seq}`, class: "gap" }, gap)];
    };
    const days = Map.groupBy(lines.map(item), (_, index) =>
      calendar.format(new Date(lines[index].createdAt)),
    );
    return panel(
      "Timeline",
      !session.closedAt && this.#connection(),
      !days.size &&
        h("p", { class: "muted" }, "Nothing has happened yet. Each event appears here as it does."),
      [...days].map(([day, items]) =>
        h(
          "div",
          { key: `day ${day}`, class: "day" },
          h("h3", null, day),
          h("ol", { class: "timeline" }, items),
        ),
      ),
      this.#view.problem("gap"),
      this.#gap(0, lines.at(-1)?.seq ?? 1, (left) => `Show earlier (${left} left)`),
    );
  }

  #line({ seq, type, createdAt, sentence, task, detail, payload }) {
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
        payload && h("details", null, h("summary", null, "Payload"), reading(valueOf(payload))),
        payload === null && h("a", raw, "Large payload"),
      ),
    );
  }
}
