// A session: its picture, its handoffs, the manual handoff picker and the timeline.

import { get, post, projectPath, sessionPath } from "./api.js";
import { handoffCard } from "./card.js";
import { openOutput } from "./contents.js";
import { confirmed } from "./dialog.js";
import { h } from "./dom.js";
import { flow, showLatest } from "./flow.js";
import { cardId, departed, inPlace } from "./lists.js";
import {
  ago,
  button,
  empty,
  link,
  meta,
  more,
  notice,
  pageHead,
  sectionHead,
  sessionName,
  theirs,
} from "./parts.js";
import { handOn, picker } from "./picker.js";
import { needsAPerson, paceFor, reveal } from "./states.js";
import { Timeline } from "./timeline.js";

export function sessionPage(view, { projectId, sessionId }) {
  const path = sessionPath(projectId, sessionId);
  const timeline = new Timeline(view, path);
  const wanted = () => view.query.handoff?.toLowerCase().match(/^[0-9a-f-]{36}/)?.[0];
  let limit = 30;
  let cards = [];
  let atFirst;

  async function load() {
    const [page] = await Promise.all([get(`console/${path}`, { limit, keep: wanted() }), timeline.catchUp()]);
    const found = page.cards.toSorted((a, b) => needsAPerson(b) - needsAPerson(a));
    cards = inPlace(cards, [...found, ...(await departed(cards, found))], cardId);
    atFirst ??= new Set(cards.map(cardId));
    return page;
  }

  async function choose(id) {
    await view.navigate({ handoff: id }, { replace: true });
    const card = cards.find((each) => cardId(each) === id);
    if (card?.hasOutput) await openOutput(view, card);
    reveal(id);
  }

  /** A new card joins at the end, which may be out of sight. */
  function newcomers() {
    const ids = cards.filter((card) => needsAPerson(card) && !atFirst.has(cardId(card))).map(cardId);
    const props = { key: "new", kind: "quiet slim", onclick: () => reveal(ids[0]) };
    return atFirst.size > 0 && ids.length > 0 && button(`${ids.length} new below`, props);
  }

  function handoffs({ total, mayAct, sources }) {
    const advice = `They appear here as agents offer them${mayAct ? ", or you can make one above" : ""}.`;
    const drawn = (card) => {
      const id = cardId(card);
      const isSource =
        mayAct && card.handoff.stage === "completed" && sources.some((each) => each.cardId === id);
      return handoffCard(view, card, {
        highlighted: id === wanted(),
        onHandOn: isSource && (() => handOn(view, path, id)),
      });
    };
    return h(
      "section",
      { class: "stack", "aria-label": "Handoffs", tabindex: -1 },
      sectionHead("Handoffs", newcomers()),
      cards.map(drawn),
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
    shown() {
      showLatest();
      reveal(wanted());
    },
    render: (data) => [
      head(view, path, data),
      h(
        "div",
        { class: "stack loose" },
        flow(view, data.picture, choose),
        h(
          "div",
          { class: "columns" },
          h("div", { class: "stack loose" }, data.mayAct && picker(view, path, data), handoffs(data)),
          timeline.render(data.session),
        ),
      ),
    ],
  };
}

function head(view, path, { project, session, mayAct, closedBy }) {
  const question = {
    question: "Close this session?",
    consequence: "Its waiting offers are withdrawn and its agents are stopped. It cannot be reopened.",
    action: "Close the session",
  };
  const close = async () => (await confirmed(question)) && view.attempt("close", () => post(`${path}/close`));
  const home = `#/${projectPath(project.id)}`;
  const opener = session.key ? "Opened by the engine for " : "Opened by ";
  const erased = session.erasedAt && [" Its contexts and outputs were erased ", ago(session.erasedAt), "."];
  return [
    pageHead({
      trail: [
        ["#/projects", "Projects"],
        [home, project.name],
      ],
      title: sessionName(session.name, session.id),
      below: meta(
        [opener, theirs(session.createdBy), " ", ago(session.createdAt)],
        session.key && ["Key: ", h("code", null, theirs(session.key))],
        session.closedAt && ["Closed ", closedBy && ["by ", theirs(closedBy), " "], ago(session.closedAt)],
        `Your role: ${project.myRole}`,
      ),
      aside: mayAct && button("Close session…", { inert: view.isBusy("close"), onclick: close }),
    }),
    h(
      "div",
      { class: "stack notices" },
      session.closedAt
        ? notice(
            "plain",
            "This session is closed.",
            erased,
            " New work goes in ",
            link(home, "another session"),
            ".",
          )
        : !mayAct &&
            notice(
              "plain",
              "As a viewer you can follow this session. Acting in it needs the role developer.",
            ),
      view.problem("close", session.status),
    ),
  ];
}
