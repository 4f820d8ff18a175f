// The life of one page: load, draw, keep fresh, act, and stop when the user leaves.
//
// A page is a function of (view, params) that returns:
//   load()         its data
//   render(data)   what to draw
//   title(data)    the tab's title
//   pace(data)     optional: milliseconds until the next load
//   shown(data)    optional: called once, after the first draw

import { ApiError } from "./api.js";
import { draw, h } from "./dom.js";
import { button, empty, notice } from "./parts.js";
import { steadily } from "./steady.js";

const PACE_MS = 3000;

export class View {
  #root;
  #page;
  #onUserGone;
  #data;
  #error;
  #timer;
  #loading = Promise.resolve();
  #queued;
  #busy = new Set();
  #problems = new Map();
  #leaving = new AbortController();

  /** What the user has opened or chosen on this page. */
  state = new Map();

  constructor(root, makePage, params, onUserGone) {
    this.#root = root;
    this.#onUserGone = onUserGone;
    this.#page = makePage(this, params);
    const wake = () => document.hidden || this.refresh();
    document.addEventListener("visibilitychange", wake, { signal: this.signal });
    root.replaceChildren();
    this.redraw();
    this.refresh();
  }

  get signal() {
    return this.#leaving.signal;
  }

  close() {
    this.#leaving.abort();
    clearTimeout(this.#timer);
  }

  /** Loads run one at a time, so an old answer never replaces a newer one, and a burst costs two. */
  refresh() {
    this.#queued ??= this.#loading = this.#loading.then(() => {
      this.#queued = null;
      return this.#load().catch(reportError);
    });
    return this.#queued;
  }

  async #load() {
    if (this.signal.aborted) return;
    clearTimeout(this.#timer);
    const isFirst = !this.#data;
    try {
      this.#data = await this.#page.load();
      this.#error = null;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.#error = error;
      if (error.isFinal) this.#data = null;
    }
    if (this.signal.aborted) return;
    if (this.#error?.userIsGone) return this.#onUserGone();
    const pace = (!this.#error && this.#page.pace?.(this.#data)) || PACE_MS;
    this.#timer = setTimeout(() => document.hidden || this.refresh(), pace);
    this.redraw();
    if (isFirst && this.#data) this.#page.shown?.(this.#data);
  }

  redraw() {
    if (!this.signal.aborted) steadily(this.#root, () => this.#draw());
  }

  #draw() {
    const focused = document.activeElement;
    const around = focused?.parentElement?.closest("[tabindex='-1']");
    if (this.#data) {
      const stale = this.#error && `${this.#error.message} What you see may be out of date. Trying again…`;
      draw(
        this.#root,
        stale && h("div", { class: "floating" }, notice("warn", stale)),
        this.#page.render(this.#data),
      );
      document.title = `${this.#page.title(this.#data)} · Handoff`;
    } else {
      draw(this.#root, this.#error ? this.#failure() : skeleton());
    }
    // A control that has done its job is gone, and the keyboard must not lose its place with it.
    if (focused && !focused.isConnected)
      (around?.isConnected ? around : this.#root).focus({ preventScroll: true });
  }

  #failure() {
    if (this.#error.isFinal) {
      const advice = "It may not exist, or you may have no role in its project. An owner can give you one.";
      return empty(this.#error.message, advice, h("a", { class: "button", href: "#/" }, "Go to the inbox"));
    }
    const again = button("Try again now", { onclick: () => this.refresh() });
    return empty(this.#error.message, "Nothing is known yet. This page keeps trying by itself.", again);
  }

  set(key, value) {
    this.state.set(key, value);
    this.redraw();
  }

  /** Runs `work` unless that of the same key is still running, and keeps its refusal to show. */
  async attempt(key, work) {
    if (this.#busy.has(key)) return;
    this.#busy.add(key);
    this.#problems.delete(key);
    this.redraw();
    try {
      await work();
    } catch (error) {
      this.#problems.set(key, error.message);
    }
    await this.refresh();
    this.#busy.delete(key);
    this.redraw();
  }

  isBusy(key) {
    return this.#busy.has(key);
  }

  problem(key) {
    return this.#problems.has(key) && notice("bad", this.#problems.get(key));
  }

  /** A form's `onsubmit`. `work` gets the form's values, and the form. */
  submit(key, work) {
    return (event) => {
      event.preventDefault();
      const form = event.target;
      this.attempt(key, () => work(Object.fromEntries(new FormData(form)), form));
    };
  }
}

function skeleton() {
  const bars = [1, 2, 3].map(() => h("div"));
  return h("div", { class: "skeleton", role: "status" }, h("span", { class: "unseen" }, "Loading…"), bars);
}
