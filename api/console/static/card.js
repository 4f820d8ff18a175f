// One handoff. The server says how it stands and which controls this user gets.

import { begin, get, projectPath, provisioningPage, sessionPath } from "./api.js";
import { h } from "./dom.js";
import { activate } from "./execution.js";
import {
  ago,
  ahead,
  badge,
  button,
  field,
  meta,
  notice,
  secondsUntil,
  sessionName,
  theirs,
  written,
} from "./parts.js";
import { guarded, refit } from "./steady.js";

const STATES = {
  offered: ["warn", "Waiting"],
  provisioning: ["info moving", "Provisioning"],
  activating: ["info moving", "Activating"],
  active: ["good", "Active"],
  completed: ["good", "Completed"],
  failed: ["bad", "Failed"],
  stopped: ["plain", "Stopped"],
  rejected: ["plain", "Rejected"],
  withdrawn: ["plain", "Withdrawn"],
  expired: ["plain", "Expired"],
  superseded: ["plain", "Superseded"],
};
const STEPS = { provisioning: "Repository", activating: "Activation", active: "Active" };
const ENDS = { completed: "Completed", failed: "Work" };
const URGENT_SECONDS = 3600;
const MOVING_PACE_MS = 500;

const stateOf = ({ handoff }) => handoff.stage ?? handoff.status;
const isMoving = (card) => ["provisioning", "activating"].includes(stateOf(card));
const pathOf = ({ handoff }) => `${sessionPath(handoff.projectId, handoff.sessionId)}/handoffs/${handoff.id}`;
const elementOf = (handoffId) => document.getElementById(`handoff-${handoffId}`);

export const needsAPerson = (card) => !card.gone && card.needsAPerson;

/** Not every change of stage is an event, so a page looks more often while one is expected. */
export const paceFor = (cards) =>
  cards.some((card) => !card.gone && isMoving(card) && !card.handoff.lastError) && MOVING_PACE_MS;

export function reveal(handoffId) {
  guarded(() => {
    elementOf(handoffId)?.focus({ preventScroll: true });
    elementOf(handoffId)?.scrollIntoView({ block: "nearest" });
  });
}

/** A choice of the user's that changes the card's height. */
function reshape(view, handoffId, key, value) {
  view.set(key, value);
  refit(elementOf(handoffId));
}

export function handoffCard(view, card, { withPlace, highlighted, onClear } = {}) {
  const { handoff } = card;
  const frame = { key: handoff.id, id: `handoff-${handoff.id}`, class: "card", tabindex: -1 };
  const clear =
    onClear &&
    !needsAPerson(card) &&
    button("✕", { kind: "quiet slim", "aria-label": "Clear", title: "Clear from this page", onclick: onClear });
  if (card.gone) {
    const words = h("p", { class: "muted" }, "You no longer have a role in this handoff’s project.");
    return h("article", { ...frame, "data-state": "gone" }, h("header", null, words, clear));
  }
  const state = stateOf(card);
  const arrow = [
    h("span", { class: "arrow", "aria-hidden": true }, " → "),
    h("span", { class: "unseen" }, "to "),
  ];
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
      h("h3", null, h("span", { class: "source" }, theirs(card.source)), arrow, theirs(card.target)),
      badge(...STATES[state]),
      ending(view, card),
      clear,
    ),
    particulars(card, withPlace),
    h(
      "div",
      { class: "body" },
      view.problem(handoff.id),
      card.targetDescription && h("p", { class: "muted" }, theirs(card.targetDescription)),
      handoff.task && h("p", { class: "task" }, "Task: ", theirs(handoff.task)),
      h("p", { class: "standing", "aria-live": "polite" }, card.standing),
      card.approvedBy && h("p", { class: "grounds" }, "Approved by ", theirs(card.approvedBy)),
      handoff.revision > 1 && notice("info", `A person amended the context. This is revision ${handoff.revision}.`),
      leftNobodyAtWork(card) && notice("warn", "That left nobody at work. Hand the work on, or dismiss this."),
      isMoving(card) && handoff.lastError && notice("warn", "Still trying: ", handoff.lastError),
      lacksRepository(card) && noRepository(handoff),
      card.grounds && h("p", { class: "grounds" }, card.grounds),
      handoff.stage && handoff.note && h("p", { class: "grounds" }, "“", theirs(handoff.note), "”"),
      context(view, card),
      output(view, card),
      wholeError(view, card),
    ),
    footer(view, card),
  );
}

const leftNobodyAtWork = (card) => card.needsAPerson && !["offered", "failed"].includes(stateOf(card));

/** These are in the header, so at no width can they be where Accept, Reject or Retry was. */
function ending(view, card) {
  const { id, projectId, sessionId, activationId } = card.handoff;
  const props = { kind: "quiet slim", inert: view.isBusy(id) };
  // The run that is shown, not one that a retry has begun since.
  const path = activationId ? `${sessionPath(projectId, sessionId)}/activations/${activationId}` : pathOf(card);
  const send = (note) => view.attempt(id, () => begin(`${path}/stop`, { note }));
  const ask = () => {
    const note = prompt(`Stop ${card.target}? This cannot be undone. You may leave a note:`);
    if (note !== null) send(note.trim() || null);
  };
  if (card.actions.includes("stop")) return button("Stop…", { ...props, onclick: ask });
  return card.actions.includes("dismiss") && button("Dismiss", { ...props, onclick: () => send(null) });
}

function particulars(card, withPlace) {
  const { handoff } = card;
  const session = `#/${sessionPath(handoff.projectId, handoff.sessionId)}?handoff=${handoff.id}`;
  const workflow = { href: card.workflowUrl, target: "_blank", rel: "noreferrer", class: "outside" };
  return meta(
    withPlace && h("a", { href: `#/${projectPath(handoff.projectId)}` }, theirs(card.projectName)),
    withPlace && h("a", { href: session }, theirs(sessionName(card.sessionName, handoff.sessionId))),
    h("code", { title: handoff.id }, handoff.id.slice(0, 8)),
    card.workflowUrl && h("a", workflow, "Temporal"),
    // What changes comes after the links.
    [card.manual ? "Offered by hand " : "Offered ", ago(handoff.createdAt)],
    handoff.status === "offered" && deadline(handoff.expiresAt),
  );
}

function deadline(moment) {
  if (!moment) return "No deadline";
  const left = secondsUntil(moment);
  const words = left > 0 ? ["Expires ", ahead(moment)] : "Past its deadline";
  return h("span", { class: left < URGENT_SECONDS && "urgent" }, words);
}

function lacksRepository(card) {
  const { stage } = card.handoff;
  return card.stages.includes("provisioning") && stage && stage !== "provisioning" && !card.hasRepository;
}

function noRepository({ projectId }) {
  const link = h("a", { href: provisioningPage(projectId) }, "Open the provisioning page");
  return notice("warn", "The project has no repository. ", link);
}

function stages(card) {
  const { stage } = card.handoff;
  // How far it had come is not recorded.
  if (stage === "stopped") return null;
  const at = card.stages.indexOf(card.failedAt ?? stage);
  const nameOf = (step) => (step === "active" && card.failedAt !== "activating" && ENDS[stage]) || STEPS[step];
  const markOf = (step, index) => {
    if ((step === "provisioning" && lacksRepository(card)) || (index === at && stage === "failed"))
      return "failed";
    if (index < at || ["active", "completed"].includes(stage)) return "done";
    return index === at ? "under way" : "to come";
  };
  const steps = [
    ["Accepted", "done"],
    ...card.stages.map((step, index) => [nameOf(step), markOf(step, index)]),
  ];
  return h(
    "ol",
    { class: "stages", "aria-label": "Stages" },
    steps.map(([name, mark]) => step(name, mark)),
  );
}

export function step(name, mark) {
  return h("li", { "data-mark": mark }, name, h("span", { class: "unseen" }, `: ${mark}`));
}

function context(view, card) {
  const { id, artifactId, revision } = card.handoff;
  const key = `context ${id} ${revision}`;
  const fields = card.context ?? view.state.get(key);
  if (fields?.length === 0 && !artifactId) return null;
  const load = () =>
    view.attempt(key, async () => reshape(view, id, key, (await get(`console/${pathOf(card)}`)).context));
  return part(
    view,
    { id, title: "Context", openAtFirst: needsAPerson(card) },
    (artifactId || fields) && written([...(artifactId ? [["Artifact", artifactId]] : []), ...(fields ?? [])]),
    !fields && button("Load the large context", { kind: "quiet", inert: view.isBusy(key), onclick: load }),
    view.problem(key),
  );
}

function output(view, card) {
  const { id } = card.handoff;
  const key = `output ${id}`;
  const text = view.state.get(key);
  const load = () =>
    view.attempt(key, async () => reshape(view, id, key, (await get(`console/${pathOf(card)}`)).output));
  return (
    card.hasOutput &&
    part(
      view,
      { id, title: "Output", onOpen: text === undefined && load },
      view.problem(key) || (text === undefined ? h("p", { class: "muted" }, "Loading…") : verbatim(text)),
    )
  );
}

/** The sentence above has only the start of a long one. */
function wholeError(view, { handoff: { id, stage, lastError }, standing }) {
  const isCut = stage === "failed" && standing.endsWith("…).");
  return isCut && part(view, { id, title: "Whole error" }, verbatim(lastError));
}

const verbatim = (text) => h("pre", { class: "verbatim", tabindex: 0 }, theirs(text));

/** Only the user opens or closes it, once it is drawn. */
function part(view, { id, title, openAtFirst = false, onOpen }, ...children) {
  const opened = `opened ${title} ${id}`;
  if (!view.state.has(opened)) view.state.set(opened, openAtFirst);
  const toggle = (event) => {
    event.preventDefault();
    reshape(view, id, opened, !view.state.get(opened));
    if (onOpen && view.state.get(opened)) onOpen();
  };
  return h("details", { open: view.state.get(opened) }, h("summary", { onclick: toggle }, title), children);
}

/** The outcome takes the place of Accept and Reject. The other controls are at the far end. */
function footer(view, card) {
  const { id, projectId, stage } = card.handoff;
  const may = (action) => card.actions.includes(action);
  const inert = view.isBusy(id);
  const send = (action, body) => begin(`${pathOf(card)}/${action}`, body);
  const act = (label, action, work = () => send(action)) =>
    may(action) && button(label, { kind: "primary", inert, onclick: () => view.attempt(id, work) });
  // A context that changed under the reader's eyes costs one refused click.
  const seen = `revision ${id}`;
  if (!view.state.has(seen)) view.state.set(seen, card.handoff.revision);
  const accept = () =>
    send("accept", { revision: view.state.get(seen) }).finally(async () => {
      await view.refresh();
      view.state.delete(seen);
    });
  const asking = `rejecting ${id}`;
  const ask = (open) => {
    reshape(view, id, asking, open);
    guarded(() =>
      elementOf(id)
        .querySelector(open ? "textarea" : "[name=reject]")
        .focus(),
    );
  };
  if (may("reject") && view.state.get(asking)) return rejection(view, id, send, () => ask(false));
  return h(
    "footer",
    { class: "actions" },
    act("Accept", "accept", accept),
    may("reject") && button("Reject…", { name: "reject", inert, onclick: () => ask(true) }),
    card.effect && h("p", { class: "effect" }, card.effect),
    card.outcome && h("div", { class: "outcome" }, h("p", null, card.outcome), stage && stages(card)),
    act("Retry", "retry"),
    may("activate") &&
      button("Activate execution", { inert, onclick: () => view.attempt(id, () => activate(projectId)) }),
  );
}

function rejection(view, id, send, cancel) {
  return h(
    "form",
    {
      class: "rejection",
      onsubmit: view.submit(id, ({ note }) => send("reject", { note: note.trim() || null })),
      onkeydown: (event) => void (event.key === "Escape" && cancel()),
    },
    field("Note", h("textarea", { name: "note", rows: 2 }), "(optional; the offering agent can read it)"),
    h(
      "div",
      { class: "actions" },
      button("Reject", { kind: "danger", type: "submit", inert: view.isBusy(id) }),
      button("Cancel", { onclick: cancel }),
    ),
  );
}
