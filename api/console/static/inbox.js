// What needs a person, over all the user's projects. It polls: a stream for each session would use up
// the browser's six connections.

import { get } from "./api.js";
import { handoffCard, paceFor } from "./card.js";
import { h } from "./dom.js";
import { button, count, empty, pageHead, sectionHead } from "./parts.js";

const PAGE = 25;

export function inboxPage(view) {
  // `kept` are the cards that the user acted on here. They stay in place, to show how it went.
  const lists = [
    { state: "failed", title: "Failed", cursors: [], kept: new Set() },
    { state: "offered", title: "Waiting", cursors: [], kept: new Set() },
  ];

  function load({ state, cursors, kept }) {
    return get("console/inbox", { state, cursor: cursors.at(-1), limit: PAGE, keep: [...kept].slice(-PAGE) });
  }

  function turn(list, cursors) {
    Object.assign(list, { cursors, kept: new Set() });
    view.refresh().then(() => document.getElementById(list.state)?.focus());
  }

  function card(list, item) {
    const { id } = item.handoff;
    const onDismiss = () => {
      list.kept.delete(id);
      view.refresh();
    };
    return handoffCard(view, item, { withPlace: true, onTouch: () => list.kept.add(id), onDismiss });
  }

  function section(list, { items, total, nextCursor }) {
    const elsewhere = lists.find((other) => other !== list).kept;
    const cards = items.filter(({ handoff }) => !elsewhere.has(handoff.id)).map((item) => card(list, item));
    const { cursors } = list;
    if (!cards.length && !cursors.length) return null;
    return h(
      "section",
      { id: list.state, class: "stack", "aria-label": list.title, tabindex: -1 },
      sectionHead(list.title, h("span", { class: "muted" }, total > 1 && "Oldest first")),
      cards,
      (cursors.length > 0 || nextCursor) &&
        h(
          "div",
          { class: "pager" },
          button("Older", { inert: !cursors.length, onclick: () => turn(list, cursors.slice(0, -1)) }),
          button("Newer", { inert: !nextCursor, onclick: () => turn(list, [...cursors, nextCursor]) }),
        ),
    );
  }

  return {
    load: () => Promise.all(lists.map(load)),
    pace: (pages) => paceFor(pages.flatMap((page) => page.items)),
    title: ([failed, offered]) =>
      failed.total + offered.total ? `Inbox (${failed.total + offered.total})` : "Inbox",
    render(pages) {
      const sections = lists.map((list, index) => section(list, pages[index]));
      return h(
        "div",
        { class: "narrow" },
        pageHead({ title: "Inbox", below: h("p", { class: "muted" }, summary(...pages)) }),
        sections.some(Boolean) ? h("div", { class: "stack loose" }, sections) : allClear(),
      );
    },
  };
}

function summary(failed, offered) {
  const waiting = `${offered.total ? count(offered.total, "offer") : "No offer"} ${offered.total > 1 ? "wait" : "waits"}`;
  return `${waiting} for a decision${failed.total ? `, and ${count(failed.total, "handoff")} failed` : ""}.`;
}

function allClear() {
  return empty(
    "Nothing is waiting for you",
    "Offers appear here as agents make them. To hand work to an agent yourself, open one of a project’s sessions.",
    h("a", { class: "button", href: "#/projects" }, "Go to your projects"),
  );
}
