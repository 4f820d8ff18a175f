// Giving an agent work by hand: an offer, or a start of one that needs none.

import { begin, get } from "./api.js";
import { confirmed } from "./dialog.js";
import { h } from "./dom.js";
import { drafted, draftOf, dropDraft, keepDraft } from "./drafts.js";
import { parse } from "./json.js";
import { button, field, muted, panel, remark, select, textInput, theirs } from "./parts.js";
import { reveal } from "./states.js";
import { guarded } from "./steady.js";

const KEY = "offer";

export function handOn(view, path, cardId) {
  keepDraft(path, { carried: cardId });
  view.redraw();
  guarded(() => document.querySelector("[name=toAgent]").focus());
}

export function picker(view, path, { targets, sources, total }) {
  const draft = draftOf(path);
  const chosen = targets.find(({ id }) => id === draft.toAgent);
  // The last agent's work goes along, unless the user has chosen otherwise.
  const carried = sources.find((each) =>
    draft.carried === undefined ? each.isLast : each.cardId === draft.carried,
  );

  async function work() {
    const context = new Map(draft.brief?.trim() ? [["brief", draft.brief.trim()]] : []);
    if (carried?.hasOutput)
      context.set("output", parse((await get(`console/${path}/handoffs/${carried.cardId}`)).output));
    return { context: context.size ? context : null, task: draft.task?.trim() || null };
  }

  const send = (request) =>
    view.attempt(KEY, async () => {
      const id = await request(await work());
      if (!id) return;
      dropDraft(path);
      await view.refresh();
      reveal(id);
    });
  const offer = async (body) =>
    (await begin(`${path}/handoffs`, { toAgent: chosen.id, artifactId: carried?.artifactId, ...body })).id;
  const onsubmit = (event) => {
    event.preventDefault();
    if (chosen && !chosen.busy) send(offer);
  };
  const inert = Boolean(chosen?.busy) || view.isBusy(KEY);
  const agents = targets.map(({ id, name, busy }) => [id, busy ? `${name} (at work)` : name]);
  const choice = { ...drafted(view, path, "toAgent"), "aria-label": "Hand off to" };
  return h(
    "form",
    { class: "picker", onsubmit },
    panel(
      "Hand off to an agent",
      select(choice, [["", "Choose an agent…"], ...agents]),
      chosen && [
        chosen.description && muted(theirs(chosen.description)),
        h(
          "p",
          { id: "preview", class: `notice ${chosen.busy ? "warn" : "info"}`, role: "status" },
          chosen.busy ? remark(chosen.busy) : chosen.preview,
        ),
        field(
          "Brief",
          h("textarea", { ...drafted(view, path, "brief"), rows: 2 }),
          "(optional; the agent gets it as context)",
        ),
        h(
          "div",
          { class: "pair" },
          field("Task", textInput("task", drafted(view, path, "task")), "(optional)"),
          sources.length > 0 && carrying(view, path, sources, carried),
        ),
        view.problem(KEY, total),
        h(
          "div",
          { class: "actions" },
          button(`Offer to ${chosen.name}`, {
            kind: "primary",
            type: "submit",
            inert,
            "aria-describedby": "preview",
          }),
          chosen.startsWithoutHandoff &&
            button("Start it with no offer", {
              inert,
              onclick: () => send((body) => start(path, chosen, body)),
            }),
        ),
      ],
      !chosen && draft.carried && carried && carrying(view, path, sources, carried),
      !chosen && starts(view, path, targets, total),
    ),
  );
}

function carrying(view, path, sources, carried) {
  const label = ({ name, task, hasOutput, artifactId }) => {
    const things = [hasOutput && "output", artifactId && `artifact ${artifactId}`]
      .filter(Boolean)
      .join(" and ");
    return `${name}${task ? ` (${task})` : ""}: ${things}`;
  };
  const choices = [...sources.map((each) => [each.cardId, label(each)]), ["", "Nothing"]];
  return field(
    "Carry along",
    select({ ...drafted(view, path, "carried"), current: carried?.cardId ?? "" }, choices),
  );
}

async function start(path, { id, name, startReplaces }, body) {
  const question = {
    question: `Start ${name}?`,
    consequence: startReplaces,
    action: "Start",
    kind: "primary",
  };
  if (startReplaces && !(await confirmed(question))) return null;
  return (await begin(`${path}/agents/${encodeURIComponent(id)}/start`, body)).activationId;
}

function starts(view, path, targets, total) {
  const row = (target, index) => {
    const onclick = () =>
      view.attempt("start", async () => {
        // The keyboard leaves the button, so that a second Enter finds nothing to do.
        if (await start(path, target))
          document.querySelector(".picker section").focus({ preventScroll: true });
      });
    const inert = Boolean(target.busy) || view.isBusy("start");
    const about = target.busy ? remark(target.busy) : "It needs no handoff.";
    return h(
      "div",
      { class: "start" },
      button(`Start ${target.name}`, { inert, onclick, "aria-describedby": `start-${index}` }),
      h("p", { class: "muted", id: `start-${index}` }, about),
    );
  };
  return [targets.filter((target) => target.startsWithoutHandoff).map(row), view.problem("start", total)];
}
