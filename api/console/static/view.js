// The life of one page: load, draw, keep fresh, act, and stop when the user leaves.
//
// A page is a function of (view, params) that returns:
//   load()         its data
//   render(data)   what to draw
//   title(data)    the tab's title
//   pace(data)     optional: milliseconds until the next load
//   shown(data)    optional: called once, after the first draw

import { ApiError, url } from "./api.js";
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
  // What each control's problem would be about, as it was last drawn.
  #subjects = new Map();
  #leaving = new AbortController();

  /** What the user has opened or chosen on this page. */
  state = new Map();

  /** The address's own parameters: search, filters and page. */
  query;

  constructor(root, makePage, params, onUserGone) {
    this.query = params.query;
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

  /** The last load failed, so what is on the page may no longer be so. */
  get isStale() {
    return Boolean(this.#error);
  }

  /** This page's address with other parameters. */
  addressWith(changes) {
    return url(location.hash.split("?")[0] || "#/", { ...this.query, ...changes });
  }

  /** Changes the address and stays on the page, so that a field keeps its focus. */
  navigate(changes, { replace = false } = {}) {
    history[replace ? "replaceState" : "pushState"](null, "", this.addressWith(changes));
    this.query = { ...this.query, ...changes };
    return this.refresh();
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
      // A filter that is refused must stay on the page, to be put right.
      if (error.isFinal && error.status !== 400) this.#data = null;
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
      const advice = this.#error?.isFinal ? "" : " What you see may be out of date. Trying again…";
      this.#subjects.clear();
      draw(
        this.#root,
        this.#error && h("div", { class: "floating" }, notice("warn", this.#error.message, advice)),
        this.#page.render(this.#data),
      );
      for (const key of this.#problems.keys()) if (!this.#subjects.has(key)) this.#problems.delete(key);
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
      const advice =
        this.#error.status === 400
          ? "Check the address."
          : "It may not exist, or you may lack the role for it. An owner can give you one.";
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
    const before = this.#subjects.get(key);
    let failure;
    try {
      await work();
    } catch (error) {
      failure = error;
    }
    await this.refresh();
    if (failure) {
      // A refusal is about things as they are now. With no answer, any change shows that it was done.
      const isUnsure = failure instanceof ApiError && !failure.isFinal;
      this.#problems.set(key, {
        message: failure.message,
        about: isUnsure ? before : this.#subjects.get(key),
      });
    }
    this.#busy.delete(key);
    this.redraw();
  }

  isBusy(key) {
    return this.#busy.has(key);
  }

  /** The last attempt's failure, until the facts that it was `about` change or its place leaves the page. */
  problem(key, ...about) {
    this.#subjects.set(key, JSON.stringify(about));
    if (this.#problems.get(key)?.about !== this.#subjects.get(key)) this.#problems.delete(key);
    return this.#problems.has(key) && notice("bad", this.#problems.get(key).message);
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
