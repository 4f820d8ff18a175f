// What a person can do on a card. A choice that takes a note opens a form, whose draft is kept.

import { begin, get, sessionPath } from "./api.js";
import { contextOf, loadedContext } from "./contents.js";
import { h } from "./dom.js";
import { drafted, draftOf, dropDraft, keepDraft } from "./drafts.js";
import { edited, editor, noEdits } from "./editor.js";
import { activate } from "./execution.js";
import { changes } from "./json.js";
import { button, field, muted, notice, number, theirs } from "./parts.js";
import { stages } from "./stages.js";
import { elementOf, pathOf, reshape } from "./states.js";
import { guarded } from "./steady.js";

const LONGEST_NOTE = 4000;
const READERS = {
  accept: "the agent gets it with its start",
  reject: "the offering agent can read it",
  stop: "it goes into the timeline",
  retry: "it goes into the timeline",
};

const may = (card, action) => card.actions.includes(action);
const hasNote = (draft) => Boolean(draft.note?.trim());
const hasEdits = ({ edits }) => edits?.json !== undefined || edits?.fields.length > 0;
const acceptLabel = (card) => (card.handoff.approvalsNeeded > 1 ? "Approve" : "Accept");

export function problem(view, { handoff, actions }) {
  return view.problem(handoff.id, handoff.status, handoff.revision, handoff.activationId, actions);
}

/** About the run that is shown, not one that a retry has begun since. */
function send(card, action, body) {
  const { projectId, sessionId, activationId } = card.handoff;
  const run = activationId && (card.direct || action === "stop");
  return begin(
    `${run ? `${sessionPath(projectId, sessionId)}/activations/${activationId}` : pathOf(card)}/${action}`,
    body,
  );
}

/** Opens the form for an action or, with none, closes it and keeps what was typed. */
function show(view, card, action, more) {
  const { id } = card.handoff;
  const closed = draftOf(id).action;
  keepDraft(id, { action, ...more });
  if (!action && !hasNote(draftOf(id)) && !hasEdits(draftOf(id))) dropDraft(id);
  reshape(view, id);
  const focused = action ? (more?.edits ? "textarea" : "[name=note]") : `[name=${closed}]`;
  guarded(() => (elementOf(id)?.querySelector(focused) ?? elementOf(id))?.focus());
}

async function accept(view, card, { note = null, edits } = {}) {
  const seen = `revision ${card.handoff.id}`;
  const revision = view.state.get(seen);
  let context;
  if (edits) {
    const before = await loadedContext(view, card);
    const after = edited(before, edits);
    if (changes(before, after).length) context = after;
  }
  await send(card, "accept", { note, revision, context }).finally(async () => {
    await view.refresh();
    view.state.delete(seen);
  });
}

/** An offer may have come since the page was drawn, and a retry must not end it unasked. */
async function retry(view, card, { note = null, action } = {}) {
  const { replaces } = await get(`console/${pathOf(card)}`);
  if (replaces && !(action && card.replaces)) {
    await view.refresh();
    show(view, card, "retry");
    return "asked";
  }
  await send(card, "retry", { note });
}

function act(view, card, action, draft) {
  const { id } = card.handoff;
  const own = { accept, retry }[action];
  return view.attempt(id, async () => {
    const given = draft && { ...draft, note: hasNote(draft) ? draft.note : null };
    if ((await (own ? own(view, card, given) : send(card, action, { note: given?.note }))) === "asked")
      return;
    // The keyboard leaves the control, so that a second Enter finds nothing to do.
    elementOf(id)?.focus({ preventScroll: true });
    if (!draft) return;
    await view.refresh();
    dropDraft(id);
    reshape(view, id);
  });
}

/** These are in the header, so at no width can they be where Accept, Reject or Retry was. */
export function ending(view, card) {
  const props = { kind: "quiet slim", inert: view.isBusy(card.handoff.id) };
  if (may(card, "stop"))
    return button("Stop…", { ...props, name: "stop", onclick: () => show(view, card, "stop") });
  return may(card, "dismiss") && button("Dismiss", { ...props, onclick: () => act(view, card, "stop") });
}

/** Someone else was quicker, and what was typed here is still the user's. */
export function unsentNote(view, card) {
  const { id } = card.handoff;
  const draft = draftOf(id);
  const canBeSent = draft.action ? may(card, draft.action) : card.actions.some((each) => each in READERS);
  if (!hasNote(draft) || canBeSent || view.isBusy(id)) return null;
  const discard = () => {
    dropDraft(id);
    reshape(view, id);
  };
  const isRecorded = [card.handoff, ...card.handoff.approvals].some(({ note }) => note === draft.note);
  if (isRecorded) return dropDraft(id);
  return h(
    "div",
    { class: "notice plain" },
    h("p", { class: "typed" }, "Your note was not sent: “", theirs(draft.note), "”"),
    button("Discard it", { kind: "quiet slim", onclick: discard }),
  );
}

/** The outcome takes the place of Accept and Reject. The other controls are at the far end. */
export function footer(view, card) {
  const { id, projectId, revision, stage } = card.handoff;
  // A context that changed under the reader's eyes costs one refused click.
  if (!view.state.has(`revision ${id}`)) view.state.set(`revision ${id}`, revision);
  const draft = draftOf(id);
  if (may(card, draft.action)) return form(view, card, draft);
  const inert = view.isBusy(id);
  const opens = (label, action, props) =>
    button(label, { name: action, inert, onclick: () => show(view, card, action), ...props });
  const does = (label, action) =>
    button(label, { kind: "primary", inert, onclick: () => act(view, card, action) });
  // What was typed and put away is neither sent unseen nor dropped.
  const isBegun = hasNote(draft) || hasEdits(draft);
  return h(
    "footer",
    { class: "actions" },
    may(card, "accept") &&
      (isBegun
        ? opens(`${acceptLabel(card)}…`, "accept", { kind: "primary" })
        : does(acceptLabel(card), "accept")),
    may(card, "reject") && opens("Reject…", "reject"),
    may(card, "accept") && !isBegun && opens("Note or edit…", "accept", { kind: "quiet" }),
    card.effect && h("p", { class: "effect" }, card.effect),
    card.outcome && h("div", { class: "outcome" }, h("p", null, card.outcome), stages(card)),
    may(card, "retry") &&
      (card.replaces ? opens("Retry…", "retry") : does(stage === "failed" ? "Retry" : "Try now", "retry")),
    may(card, "activate") &&
      button("Activate execution", { inert, onclick: () => view.attempt(id, () => activate(projectId)) }),
  );
}

function form(view, card, draft) {
  const { id } = card.handoff;
  const { action, edits } = draft;
  const excess = [...(draft.note ?? "")].length - LONGEST_NOTE;
  const inert = excess > 0 || view.isBusy(id);
  const submit = (event) => {
    event.preventDefault();
    if (!inert) act(view, card, action, draft);
  };
  const onkeydown = (event) => {
    if (event.key === "Escape" && !event.isComposing) show(view, card, null);
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(event);
  };
  const [label, kind, warning] = {
    accept: [`${acceptLabel(card)}${hasEdits(draft) ? " with changes" : ""}`, "primary"],
    reject: ["Reject", "danger"],
    stop: [`Stop ${card.target}`, "danger", "The engine is told to stop it. This cannot be undone."],
    retry: ["Retry", "primary", card.replaces],
  }[action];
  const tooLong = `The note may have ${number(LONGEST_NOTE)} characters. Shorten it by ${number(excess)}.`;
  const note = h("textarea", { ...drafted(view, id, "note"), rows: 2, "aria-invalid": excess > 0 });
  return h(
    "form",
    { class: "composer", onsubmit: submit, onkeydown },
    warning && notice("warn", warning),
    action === "accept" && edits && editing(view, card, edits),
    field("Note", note, `(optional; ${READERS[action]})`),
    excess > 0 && h("p", { class: "mistake", role: "alert" }, tooLong),
    h(
      "div",
      { class: "actions" },
      button(label, { key: "submit", kind, type: "submit", inert }),
      button("Cancel", { onclick: () => show(view, card, null) }),
      action === "accept" && editSwitch(view, card, edits),
    ),
  );
}

function editSwitch(view, card, edits) {
  const start = () =>
    view.attempt(card.handoff.id, async () => {
      show(view, card, "accept", { edits: noEdits(await loadedContext(view, card)) });
    });
  return edits
    ? button("Discard the edits", {
        kind: "quiet",
        onclick: () => show(view, card, "accept", { edits: undefined }),
      })
    : button("Edit the context", { kind: "quiet", onclick: start });
}

function editing(view, card, edits) {
  const { id, approvals } = card.handoff;
  const context = contextOf(view, card);
  if (context === undefined) return muted("Your edits are kept. Load the large context to see them.");
  const onEdit = (newer) => {
    keepDraft(id, { edits: newer });
    reshape(view, id);
  };
  return [
    editor(context, edits, onEdit),
    approvals.length > 0 &&
      notice("warn", "A change drops the approvals so far: those people must approve again."),
  ];
}
