// The parts of a card that open and close: its context, its output and a long error.

import { get } from "./api.js";
import { h } from "./dom.js";
import { button, muted, theirs } from "./parts.js";
import { difference, reading, saysNothing, valueOf } from "./reading.js";
import { needsAPerson, pathOf, reshape } from "./states.js";

const wholeKey = ({ handoff }) => `whole ${handoff.id} ${handoff.revision} ${handoff.stage === "completed"}`;

/** With what a list leaves out, once that has been loaded. */
const fullest = (view, card) => view.state.get(wholeKey(card)) ?? card;

async function loadWhole(view, card) {
  const whole = await get(`console/${pathOf(card)}`);
  // Under its own revision, which may be newer than the page's.
  view.state.set(wholeKey(whole), whole);
  reshape(view, card.handoff.id);
}

/** Undefined while it is too large to have been loaded. */
export function contextOf(view, card) {
  const json = fullest(view, card).context;
  return json === null ? undefined : valueOf(json);
}

export async function loadedContext(view, card) {
  if (contextOf(view, card) === undefined) await loadWhole(view, card);
  const loaded = contextOf(view, card);
  if (loaded === undefined) throw new Error("Its context has just been amended. Read it again.");
  return loaded;
}

export function context(view, card) {
  const { id, artifactId, revision } = card.handoff;
  if (card.erased)
    return muted("Its context and output were erased, after the time for which they are kept.");
  const key = `context ${id}`;
  const value = contextOf(view, card);
  const offered = fullest(view, card).offeredContext;
  const isEmpty = value !== undefined && saysNothing(value);
  if (isEmpty && !artifactId && revision === 1) return null;
  const load = () => view.attempt(key, () => loadWhole(view, card));
  const amended = h(
    "div",
    { class: "amended" },
    h("h4", null, theirs(card.amendedBy ?? "A person"), ` amended it. This is revision ${revision}.`),
    offered && value !== undefined && difference(valueOf(offered), value),
  );
  return part(
    view,
    {
      id,
      title: revision > 1 ? "Context, amended" : "Context",
      name: "context",
      openAtFirst: needsAPerson(card),
    },
    revision > 1 && amended,
    artifactId && muted("Artifact: ", h("code", null, theirs(artifactId))),
    value === undefined
      ? button("Load the large context", { inert: view.isBusy(key), onclick: load })
      : !isEmpty && reading(value),
    view.problem(key),
  );
}

export function output(view, card) {
  if (!card.hasOutput) return null;
  const { id } = card.handoff;
  const key = `output ${id}`;
  const json = fullest(view, card).output;
  const onOpen = json === null && (() => view.attempt(key, () => loadWhole(view, card)));
  const content = view.problem(key) || (json === null ? muted("Loading…") : reading(valueOf(json)));
  return part(view, { id, title: "Output", onOpen }, content);
}

/** The sentence above has only the start of a long one. */
export function wholeError(view, { handoff: { id, stage, lastError }, standing }) {
  const isCut = stage === "failed" && standing.includes("…)");
  return isCut && part(view, { id, title: "Whole error" }, h("pre", { class: "written" }, theirs(lastError)));
}

/** For a link that leads to the output itself. */
export function openOutput(view, card) {
  view.state.set(`opened Output ${card.handoff.id}`, true);
  return view.attempt(`output ${card.handoff.id}`, () => loadWhole(view, card));
}

/** Only the user opens or closes it, once it is drawn. */
function part(view, { id, title, name = title, openAtFirst = false, onOpen }, ...children) {
  const opened = `opened ${name} ${id}`;
  if (!view.state.has(opened)) view.state.set(opened, openAtFirst);
  const toggle = (event) => {
    event.preventDefault();
    view.state.set(opened, !view.state.get(opened));
    reshape(view, id);
    if (onOpen && view.state.get(opened)) onOpen();
  };
  return h(
    "details",
    { open: view.state.get(opened) },
    h("summary", { onclick: toggle }, title),
    h("div", { class: "stack tight" }, children),
  );
}
