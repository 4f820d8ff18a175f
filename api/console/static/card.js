// One handoff, or one direct start. The server says how it stands and which controls this user gets.

import { handoffPage, projectPath, provisioningPage } from "./api.js";
import { context, output, wholeError } from "./contents.js";
import { ending, footer, problem, unsentNote } from "./deciding.js";
import { h } from "./dom.js";
import {
  ago,
  ahead,
  arrow,
  button,
  count,
  duration,
  link,
  meta,
  muted,
  notice,
  number,
  remark,
  secondsUntil,
  sessionName,
  theirs,
} from "./parts.js";
import { lacksRepository } from "./stages.js";
import { isMoving, needsAPerson, stateBadge, stateOf } from "./states.js";

const URGENT_SECONDS = 3600;

export function handoffCard(view, card, { withPlace, highlighted, onClear, onHandOn } = {}) {
  const { handoff } = card;
  const frame = { key: handoff.id, id: `handoff-${handoff.id}`, class: "card", tabindex: -1 };
  const clear =
    onClear &&
    !needsAPerson(card) &&
    button("✕", {
      kind: "quiet slim",
      "aria-label": "Clear",
      title: "Clear from this page",
      onclick: onClear,
    });
  if (card.gone) {
    const words = muted("You no longer have a role in this handoff’s project.");
    return h("article", { ...frame, "data-state": "gone" }, h("header", null, words, clear));
  }
  const state = stateOf(card);
  return h(
    "article",
    {
      ...frame,
      "data-state": state,
      "aria-label": `${card.source} to ${card.target}`,
      "aria-current": highlighted,
    },
    h(
      "header",
      null,
      h("h3", null, h("span", { class: "source" }, theirs(card.source)), arrow(), theirs(card.target)),
      onHandOn && button("Hand on…", { kind: "quiet slim", onclick: onHandOn }),
      ending(view, card),
      stateBadge(state, card.stuck),
      clear,
    ),
    particulars(card, withPlace),
    h(
      "div",
      { class: "body" },
      problem(view, card),
      handoff.task && h("p", { class: "task" }, "Task: ", theirs(handoff.task)),
      h("p", { class: "standing", "aria-live": "polite" }, standing(card)),
      card.uncovered && uncovered(card),
      state === "offered" &&
        card.targetDescription &&
        muted(theirs(card.target), ": ", theirs(card.targetDescription)),
      card.quorum && approvals(card),
      leftNobodyAtWork(card) && nobodyAtWork(card, withPlace),
      isMoving(card) && card.stuck && stuck(card),
      lacksRepository(card) && noRepository(handoff),
      card.obstacle && h("p", { class: "obstacle" }, remark(card.obstacle)),
      card.grounds && h("p", { class: "grounds" }, card.grounds),
      !card.quorum && handoff.stage && handoff.note && quoted(handoff.note),
      unsentNote(view, card),
      context(view, card),
      output(view, card),
      wholeError(view, card),
    ),
    footer(view, card),
  );
}

const quoted = (note) => h("p", { class: "grounds" }, "“", theirs(note), "”");
const leftNobodyAtWork = (card) => card.needsAPerson && !card.handoff.stage && stateOf(card) !== "offered";

function standing({ standing, condition }) {
  const [before, after] = condition ? standing.split(`\`${condition}\``) : [standing];
  return [before, after && [h("code", { class: "condition" }, condition), after]];
}

function uncovered({ uncovered: { titles, count: all }, handoff }) {
  const others = all > titles.length && `and ${number(all - titles.length)} more`;
  return h(
    "ul",
    { class: "rules", "aria-label": "Rules that no story cites" },
    titles.map((title) => h("li", null, theirs(title))),
    others && h("li", null, link(`#/${projectPath(handoff.projectId)}`, others)),
  );
}

function approvals({ quorum, handoff: { approvals: given, approvalsNeeded: missing } }) {
  const approver = ({ actor, note }) =>
    h("li", { "data-mark": "done" }, h("div", null, "Approved by ", theirs(actor.id), note && quoted(note)));
  const awaited = `${number(missing)} ${given.length ? "more " : ""}needed, ${quorum}`;
  return h(
    "div",
    { class: "approvals" },
    h("h4", null, `${given.length} of ${count(given.length + missing, "approval")}`),
    h(
      "ul",
      { class: "stages upright" },
      given.map(approver),
      missing > 0 && h("li", { "data-mark": "to come" }, awaited),
    ),
  );
}

function nobodyAtWork({ handoff }, withPlace) {
  const handOn = withPlace ? link(handoffPage(handoff), "Hand the work on") : "Hand the work on";
  return notice("warn", "That left nobody at work. ", handOn, ", or dismiss this.");
}

function stuck({ handoff: { lastError, stage } }) {
  const silence =
    stage === "provisioning" ? "The repository is not made yet." : "No answer to the start has come.";
  return notice("warn", lastError ? theirs(lastError) : silence, " Handoff keeps trying.");
}

function noRepository({ projectId }) {
  const page = link(provisioningPage(projectId), "Open the provisioning page");
  return notice("warn", "The project has no repository. ", page);
}

function particulars(card, withPlace) {
  const { handoff } = card;
  const session = sessionName(card.sessionName, handoff.sessionId);
  const workflow = { href: card.workflowUrl, target: "_blank", rel: "noreferrer", class: "outside" };
  const lasted = card.endedAt ? "Took" : isMoving(card) ? "Starting for" : "Running for";
  const made = card.direct ? "Started " : card.manual ? "Offered by hand " : "Offered ";
  return meta(
    withPlace && link(`#/${projectPath(handoff.projectId)}`, theirs(card.projectName)),
    withPlace && link(handoffPage(handoff), theirs(session)),
    h("code", { title: handoff.id }, handoff.id.slice(0, 8)),
    card.workflowUrl && h("a", workflow, "Temporal"),
    // What changes comes after the links.
    [made, ago(handoff.createdAt)],
    handoff.status === "offered" && deadline(handoff.expiresAt),
    card.startedAt && card.failedAt !== "activating" && `${lasted} ${duration(card.startedAt, card.endedAt)}`,
  );
}

function deadline(moment) {
  if (!moment) return "No deadline";
  const left = secondsUntil(moment);
  const words = left > 0 ? ["Expires ", ahead(moment)] : "Past its deadline";
  return h("span", { class: left < URGENT_SECONDS && "urgent" }, words);
}
