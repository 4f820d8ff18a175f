// A session's event stream, used sparingly. A browser has six connections for a host, over all its tabs,
// so only the few visible tabs that were used last hold one. The others just poll.

const MAX_STREAMS = 3;
const THIS_TAB = Math.random();

export class Stream {
  #source;
  #signal;
  #onNews;
  #tabs = new BroadcastChannel("streams");
  #laterTabs = new Set();

  constructor(signal, onNews) {
    this.#signal = signal;
    this.#onNews = onNews;
    this.#tabs.onmessage = ({ data: tab }) => {
      this.#laterTabs.add(tab);
      if (this.hasGivenWay) this.#source?.close();
    };
    window.addEventListener("focus", () => this.#laterTabs.clear(), { signal });
    document.addEventListener("visibilitychange", () => document.hidden && this.#source?.close(), { signal });
    signal.addEventListener("abort", () => {
      this.#source?.close();
      this.#tabs.close();
    });
  }

  get isLive() {
    return this.#source?.readyState === EventSource.OPEN;
  }

  get hasGivenWay() {
    return this.#laterTabs.size >= MAX_STREAMS;
  }

  /** The browser resumes a dropped stream by itself, but not one that was answered with an error. */
  keepOpen(url) {
    const isOpen = this.#source && this.#source.readyState !== EventSource.CLOSED;
    if (isOpen || this.hasGivenWay || document.hidden || this.#signal.aborted) return;
    this.#tabs.postMessage(THIS_TAB);
    const source = (this.#source = new EventSource(url));
    source.onopen = source.onmessage = this.#onNews;
    source.onerror = () => source.readyState === EventSource.CLOSED || this.#onNews();
  }
}
