// A session: its handoffs, the manual handoff picker and the timeline.

import { begin, get, post, sessionPath } from "./api.js";
import { handoffCard, needsAPerson, paceFor, reveal } from "./card.js";
import { h } from "./dom.js";
import { cardId, departed, inPlace } from "./lists.js";
import {
  ago,
  button,
  empty,
  field,
  meta,
  more,
  notice,
  pageHead,
  panel,
  sectionHead,
  sessionName,
  theirs,
} from "./parts.js";
import { Timeline } from "./timeline.js";

export function sessionPage(view, { projectId, sessionId, query }) {
  const path = sessionPath(projectId, sessionId);
  const timeline = new Timeline(view, path);
  const wanted = query
    .get("handoff")
    ?.toLowerCase()
    .match(/^[0-9a-f-]{36}/)?.[0];
  let limit = 30;
  let cards = [];
  let atFirst;

  async function load() {
    const [page] = await Promise.all([get(`console/${path}`, { limit, keep: wanted }), timeline.catchUp()]);
    const found = page.cards.toSorted((a, b) => needsAPerson(b) - needsAPerson(a));
    cards = inPlace(cards, [...found, ...(await departed(cards, found))], cardId);
    atFirst ??= new Set(cards.map(cardId));
    return page;
  }

  /** A new card joins at the end, which may be out of sight. */
  function newcomers() {
    const ids = cards.filter((card) => needsAPerson(card) && !atFirst.has(cardId(card))).map(cardId);
    const props = { key: "new", kind: "quiet slim", onclick: () => reveal(ids[0]) };
    return atFirst.size > 0 && ids.length > 0 && button(`${ids.length} new below`, props);
  }

  function handoffs({ total, mayAct }) {
    const advice = `They appear here as agents offer them${mayAct ? ", or you can make one above" : ""}.`;
    return h(
      "section",
      { class: "stack", "aria-label": "Handoffs", tabindex: -1 },
      sectionHead("Handoffs", newcomers()),
      cards.map((card) => handoffCard(view, card, { highlighted: card.handoff.id === wanted })),
      total === 0 && empty("No handoffs yet", advice),
      more(cards.length, total, () => {
        limit *= 3;
        view.refresh();
      }),
    );
  }

  return {
    load,
    pace: () => paceFor(cards),
    title: ({ session }) => sessionName(session.name, session.id),
    shown: () => reveal(wanted),
    render: (data) => [
      head(view, path, data),
      h(
        "div",
        { class: "columns" },
        h("div", { class: "stack loose" }, data.mayAct && picker(view, path, data.targets), handoffs(data)),
        timeline.render(data.session),
      ),
    ],
  };
}

function head(view, path, { project, session, mayAct, targets }) {
  const act = (label, work, inert) =>
    button(label, { inert: inert || view.isBusy("session"), onclick: () => view.attempt("session", work) });
  const question =
    "Close this session? Its waiting offers are withdrawn, its agents are stopped, and it cannot be reopened.";
  const close = () => confirm(question) && post(`${path}/close`);
  const starts = targets
    .filter((target) => target.startsWithoutHandoff)
    .map(({ id, name, busyIn }) =>
      act(`Start ${name}`, () => post(`${path}/agents/${encodeURIComponent(id)}/start`), Boolean(busyIn)),
    );
  return [
    pageHead({
      trail: [project],
      title: sessionName(session.name, session.id),
      below: meta(
        ["Opened by ", theirs(session.createdBy), " ", ago(session.createdAt)],
        session.closedAt && ["Closed ", ago(session.closedAt)],
        `Your role: ${project.myRole}`,
      ),
      aside: mayAct && h("div", { class: "actions" }, starts, act("Close session", close)),
    }),
    h(
      "div",
      { class: "stack notices" },
      session.closedAt &&
        notice("plain", "This session is closed. To go on, open a new one from the project’s page."),
      view.problem("session"),
    ),
  ];
}

function picker(view, path, targets) {
  const chosen = targets.find(({ id }) => id === view.state.get("target"));
  const onsubmit = view.submit("offer", async ({ toAgent, brief }, form) => {
    const offer = await begin(`${path}/handoffs`, {
      toAgent,
      context: brief.trim() ? { brief: brief.trim() } : null,
    });
    form.reset();
    view.state.delete("target");
    await view.refresh();
    reveal(offer.id);
  });
  const options = targets.map(({ id, name, busyIn }) =>
    h("option", { value: id }, busyIn ? `${name} (active)` : name),
  );
  const select = h(
    "select",
    {
      name: "toAgent",
      "aria-label": "Hand off to",
      onchange: (event) => view.set("target", event.target.value),
    },
    h("option", { value: "" }, "Choose an agent…"),
    options,
  );
  const busy = chosen?.busyIn;
  return h(
    "form",
    { class: "picker", onsubmit },
    panel(
      "Hand off to an agent",
      select,
      chosen?.description && h("p", { class: "muted" }, theirs(chosen.description)),
      chosen &&
        h("p", { id: "preview", class: `notice ${busy ? "warn" : "info"}`, role: "status" }, chosen.preview),
      chosen &&
        field("Brief", h("textarea", { name: "brief", rows: 2 }), "(optional; the agent gets it as context)"),
      chosen && view.problem("offer"),
      chosen &&
        h(
          "div",
          { class: "actions" },
          button(`Offer to ${chosen.name}`, {
            kind: "primary",
            type: "submit",
            inert: Boolean(busy) || view.isBusy("offer"),
            "aria-describedby": "preview",
          }),
        ),
    ),
  );
}
