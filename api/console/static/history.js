// Every handoff in the user's projects, newest first.

import { get, handoffPage } from "./api.js";
import { h } from "./dom.js";
import {
  chosen,
  days,
  isFiltered,
  named,
  pager,
  period,
  searchBox,
  typed,
  withoutFilters,
} from "./filters.js";
import { Rows } from "./lists.js";
import { ago, arrow, empty, field, meta, muted, pageHead, sessionName, theirs } from "./parts.js";
import { stateBadge, STATES } from "./states.js";

const PACE_MS = 10_000;
const FILTERS = ["q", "state", "projectId", "fromAgent", "toAgent", "decidedBy", "cursor"];

export function historyPage(view) {
  const rows = new Rows();
  return {
    async load() {
      const { query } = view;
      const asked = Object.fromEntries(FILTERS.map((name) => [name, query[name]?.trim()]));
      const page = await get("console/history", { ...asked, ...period(query) });
      rows.update(query, page.items);
      return page;
    },
    pace: () => PACE_MS,
    title: () => "History",
    render: (page) => [
      pageHead({ title: "History", below: muted("Every handoff in your projects, newest first.") }),
      filters(view, page),
      h(
        "section",
        { class: "stack", "aria-label": "Handoffs" },
        rows.all.length ? h("ul", { class: "rows boxed history" }, rows.all.map(row)) : nothing(view),
        pager(view, page),
      ),
    ],
  };
}

function filters(view, { projects, agents }) {
  const states = Object.entries(STATES).flatMap(([state, [, name]]) =>
    state === "stuck" ? [] : [[state, name]],
  );
  return h(
    "search",
    { class: "filters labelled" },
    searchBox(view, "Search the history", "Search agents, projects, sessions, tasks, notes or ids"),
    chosen(view, "projectId", "Project", "Any", named(projects)),
    chosen(view, "state", "State", "Any", [["accepted", "Accepted"], ...states]),
    chosen(view, "fromAgent", "From agent", "Any", named(agents)),
    chosen(view, "toAgent", "To agent", "Any", named(agents)),
    field("Decided by", typed(view, "decidedBy", { placeholder: "User id" })),
    days(view),
  );
}

function row(entry) {
  const { source, target, task, note, outcome } = entry;
  const title = h("strong", null, h("span", { class: "source" }, theirs(source)), arrow(), theirs(target));
  const place = meta(theirs(entry.projectName), theirs(sessionName(entry.sessionName, entry.sessionId)));
  return h(
    "li",
    { key: entry.id },
    h(
      "a",
      { href: handoffPage(entry) },
      h(
        "div",
        { class: "grow" },
        h("p", null, title, task && h("span", { class: "chip" }, theirs(task))),
        place,
      ),
      h(
        "div",
        { class: "grow verdict" },
        outcome && h("p", { class: "one-line" }, outcome),
        note && h("p", { class: "muted one-line" }, "“", theirs(note), "”"),
      ),
      // Of a row that newer ones have pushed off this page, the state is no longer known.
      h(
        "div",
        { class: "end" },
        !entry.gone && stateBadge(entry.state, entry.stuck),
        muted(ago(entry.createdAt)),
      ),
    ),
  );
}

function nothing(view) {
  return isFiltered(view)
    ? empty("No handoff matches", "Try fewer words or filters.", withoutFilters("Clear the filters"))
    : empty("No handoffs yet", "Each offer is listed here, with who decided it and how it went.");
}
