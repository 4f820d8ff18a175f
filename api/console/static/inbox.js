// What needs a person, over all the user's projects. It polls: a stream for each session would use up
// the browser's six connections.

import { get } from "./api.js";
import { handoffCard } from "./card.js";
import { h } from "./dom.js";
import { chosen, isFiltered, named, pager, searchBox, withoutFilters } from "./filters.js";
import { cardId, departed, Rows } from "./lists.js";
import { button, count, empty, number, pageHead, sectionHead } from "./parts.js";
import { needsAPerson, paceFor } from "./states.js";
import { firstSteps } from "./welcome.js";

const PAGE = 25;
const KINDS = { offered: "Waiting", failed: "Failed", stuck: "Stuck" };

const sum = (counts) => Object.values(counts).reduce((all, each) => all + each);

export function inboxPage(view) {
  const rows = new Rows();

  async function load() {
    const { query } = view;
    const { q, state, projectId, cursor } = query;
    const page = await get("console/inbox", { q: q?.trim(), state, projectId, cursor, limit: PAGE });
    rows.update(query, [...page.items, ...(await departed(rows.for(query), page.items))], cardId);
    return page;
  }

  function keepOnly(stays) {
    rows.all = rows.all.filter(stays);
    view.redraw();
  }

  function list(page) {
    const cards = rows.all.map((card) => {
      const onClear = () => keepOnly((other) => cardId(other) !== cardId(card));
      return handoffCard(view, card, { withPlace: true, onClear });
    });
    const aside = rows.all.every(needsAPerson)
      ? h("span", { class: "muted one-line" }, page.total > 1 && "Trouble first, then the oldest")
      : button("Clear the decided", { kind: "quiet slim", onclick: () => keepOnly(needsAPerson) });
    const range = `${number(page.before + 1)}–${number(page.before + page.items.length)} of ${number(page.total)}`;
    return h(
      "section",
      { class: "stack", "aria-label": "Needs attention", tabindex: -1 },
      cards.length ? [sectionHead("Needs attention", aside), cards] : nothing(view, page),
      pager(view, page, page.items.length > 0 && range),
    );
  }

  function render(page) {
    // Once there, the filters stay. Where nothing needs a person, there is nothing to filter.
    if (rows.all.length || isFiltered(view)) view.state.set("filters", true);
    return h(
      "div",
      { class: "narrow" },
      pageHead({
        title: "Inbox",
        below: h("p", { class: "muted one-line", role: "status" }, summary(view, page)),
      }),
      view.state.has("filters") && filters(view, page),
      list(page),
    );
  }

  return {
    load,
    render,
    pace: () => paceFor(rows.all),
    title: ({ counts }) => (sum(counts) ? `Inbox (${sum(counts)})` : "Inbox"),
  };
}

function filters(view, { counts, projects }) {
  const kinds = Object.entries(KINDS).map(([state, name]) => [state, `${name} (${number(counts[state])})`]);
  return h(
    "search",
    { class: "filters" },
    searchBox(view, "Search the inbox", "Search agents, projects, tasks, contexts or ids"),
    chosen(view, "state", "Kind", "All kinds", kinds),
    chosen(view, "projectId", "Project", "All projects", named(projects)),
  );
}

function summary(view, { counts: { offered, failed, stuck } }) {
  const parts = [
    `${offered ? count(offered, "offer") : "No offer"} ${offered > 1 ? "wait" : "waits"} for a decision`,
    failed && `${number(failed)} failed`,
    stuck && `${count(stuck, "start")} ${stuck > 1 ? "are" : "is"} stuck`,
  ];
  const lead = view.query.q || view.query.projectId ? "Found: " : "";
  return `${lead}${parts.filter(Boolean).join("; ")}.`;
}

function nothing(view, page) {
  if (isFiltered(view)) {
    return empty(
      "Nothing here matches",
      "What has been decided is in History.",
      withoutFilters("Show the whole inbox"),
    );
  }
  if (page.firstSteps) return firstSteps(view, page.firstSteps);
  return empty(
    "Nothing is waiting for you",
    "Offers, failures and stuck starts appear here. To hand work to an agent yourself, open one of a project’s sessions.",
    h("a", { class: "button", href: "#/projects" }, "Go to your projects"),
  );
}
