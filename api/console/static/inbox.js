// What needs a person, over all the user's projects. It polls: a stream for each session would use up
// the browser's six connections.

import { get } from "./api.js";
import { handoffCard, needsAPerson, paceFor } from "./card.js";
import { h } from "./dom.js";
import { cardId, departed, inPlace } from "./lists.js";
import { button, count, empty, pageHead, sectionHead } from "./parts.js";
import { guarded } from "./steady.js";

const PAGE = 25;

export function inboxPage(view) {
  // `cards` are those on the page. `drawnAt` is the `cursors` that they were loaded for.
  const lists = [
    { state: "failed", title: "Needs attention", cursors: [], cards: [] },
    { state: "offered", title: "Waiting", cursors: [], cards: [] },
  ];
  const shown = () => lists.flatMap((list) => list.cards);

  async function load() {
    const asked = lists.map((list) => list.cursors);
    const pages = await Promise.all(
      lists.map(({ state, cursors }) => get("console/inbox", { state, cursor: cursors.at(-1), limit: PAGE })),
    );
    const found = pages.flatMap((page) => page.items);
    const known = [...found, ...(await departed(shown(), found))];
    const turned = lists.map((list, index) => list.drawnAt !== asked[index]);
    for (const [index, list] of lists.entries()) {
      const kept = turned[index] ? [] : list.cards;
      list.cards = inPlace(kept, known, cardId).slice(0, kept.length);
      list.drawnAt = asked[index];
    }
    for (const [index, list] of lists.entries()) {
      // A newcomer joins the last list on the page, where it pushes no card down.
      const joined = (!turned[index] && lists.slice(index).findLast((each) => each.cards.length)) || list;
      const ids = new Set(shown().map(cardId));
      joined.cards.push(...pages[index].items.filter((card) => !ids.has(cardId(card))));
    }
    return pages;
  }

  async function turn(list, cursors) {
    list.cursors = cursors;
    await view.refresh();
    guarded(() => {
      document.getElementById(list.state)?.focus();
      document.getElementById(list.state)?.scrollIntoView();
    });
  }

  function keepOnly(list, stays) {
    list.cards = list.cards.filter(stays);
    view.redraw();
  }

  function section(list, { total, nextCursor }) {
    const cards = list.cards.map((card) => {
      const onClear = () => keepOnly(list, (other) => cardId(other) !== cardId(card));
      return handoffCard(view, card, { withPlace: true, onClear });
    });
    const aside = list.cards.every(needsAPerson)
      ? h("span", { class: "muted" }, total > 1 && "Oldest first")
      : button("Clear the decided", { kind: "quiet slim", onclick: () => keepOnly(list, needsAPerson) });
    const { cursors } = list;
    // A pager that is on the page stays there.
    list.paged ||= cursors.length > 0 || Boolean(nextCursor);
    if (!cards.length && !cursors.length) return null;
    return h(
      "section",
      { id: list.state, class: "stack", "aria-label": list.title, tabindex: -1 },
      sectionHead(list.title, aside),
      cards,
      list.paged &&
        h(
          "div",
          { class: "pager" },
          button("Older", { inert: !cursors.length, onclick: () => turn(list, cursors.slice(0, -1)) }),
          button("Newer", { inert: !nextCursor, onclick: () => turn(list, [...cursors, nextCursor]) }),
        ),
    );
  }

  return {
    load,
    pace: () => paceFor(shown()),
    title: ([failed, offered]) =>
      failed.total + offered.total ? `Inbox (${failed.total + offered.total})` : "Inbox",
    render(pages) {
      const sections = lists.map((list, index) => section(list, pages[index]));
      return h(
        "div",
        { class: "narrow" },
        pageHead({ title: "Inbox", below: h("p", { class: "muted one-line" }, summary(...pages)) }),
        sections.some(Boolean) ? h("div", { class: "stack loose" }, sections) : allClear(),
      );
    },
  };
}

function summary(failed, offered) {
  const waiting = `${offered.total ? count(offered.total, "offer") : "No offer"} ${offered.total > 1 ? "wait" : "waits"}`;
  const others = `${count(failed.total, "handoff")} ${failed.total > 1 ? "need" : "needs"} attention`;
  return failed.total ? `${waiting}; ${others}.` : `${waiting} for a decision.`;
}

function allClear() {
  return empty(
    "Nothing is waiting for you",
    "Offers appear here as agents make them. To hand work to an agent yourself, open one of a project’s sessions.",
    h("a", { class: "button", href: "#/projects" }, "Go to your projects"),
  );
}
