// A project's execution: what the engine runs, what is on its way to it, and activating it.

import { begin, projectPath, sessionPath } from "./api.js";
import { confirmed } from "./dialog.js";
import { h } from "./dom.js";
import {
  ago,
  badge,
  button,
  facts,
  field,
  link,
  muted,
  notice,
  number,
  panel,
  remark,
  textInput,
  theirs,
} from "./parts.js";

const WHOLE_NUMBER = /^(\d+|\d{1,3}([\s,._']\d{3})+)$/;

/** Then goes to the project's page, which shows how it went. */
export async function activate(projectId, taskBudgetMicros = null) {
  await begin(`${projectPath(projectId)}/execution/activate`, { taskBudgetMicros });
  location.hash = `#/${projectPath(projectId)}`;
}

function micros(typed) {
  if (!typed) return null;
  if (!WHOLE_NUMBER.test(typed))
    throw new Error("The budget must be a whole number of micros, such as 2,000,000.");
  return Number(typed.replace(/\D/g, ""));
}

function stateOf({ running, starting, failed, hasEnded }) {
  if (starting.some(({ stuck }) => stuck)) return ["bad moving", "Stuck"];
  if (starting.length) return ["info moving", "Activating"];
  if (running) return ["good", "Active"];
  return failed ? ["bad", "Failed"] : ["plain", hasEnded ? "Ended" : "Not started"];
}

export function executionPanel(view, { project, execution, mayMaintain }) {
  const { running, starting, failed, next, obstacles } = execution;
  const session = running && link(`#/${sessionPath(project.id, running.sessionId)}`, "Open its session");
  const trouble = ({ lastError, stuck }) =>
    stuck && notice("warn", lastError ?? "No answer to the start has come.", " Handoff keeps trying.");
  return panel(
    "Execution",
    badge(...stateOf(execution)),
    running && plan("The engine runs", running, session),
    starting.map((each, index) =>
      plan(index ? "Then" : "Being sent to the engine", each, null, trouble(each)),
    ),
    failed && plan("The last activation failed", failed, null, notice("bad", failed.lastError)),
    next && plan("Activating would send", next),
    obstacles.length > 0 &&
      h(
        "div",
        { id: "obstacles", class: "notice plain" },
        obstacles.map((each) => h("p", null, remark(each))),
      ),
    view.problem("activate", execution.latestId, obstacles),
    mayMaintain ? activation(view, project, execution) : muted("Activating it needs the role maintainer."),
  );
}

function plan(title, { modules, moduleCount, budget, createdAt, by }, more, trouble) {
  const chips = modules.map((name) => h("span", { class: "chip" }, theirs(name)));
  const others = moduleCount > modules.length && `and ${number(moduleCount - modules.length)} more`;
  return h(
    "div",
    { class: "stack tight", role: "group", "aria-label": title },
    h("h3", null, title),
    facts([
      ["Modules", h("span", { class: "chips" }, chips, others)],
      budget !== null && ["Budget", `${number(budget)} micros a task`],
      by && ["Activated", [ago(createdAt), " by ", theirs(by), ". ", more]],
    ]),
    trouble,
  );
}

function activation(view, project, { obstacles, running, starting, failed }) {
  const blocked = obstacles.length > 0;
  const again = Boolean(running || failed) || starting.length > 0;
  const question = {
    question: "Activate execution again?",
    consequence: "The engine gets one more start, with the latest module map and the budget.",
    action: "Activate again",
    kind: "primary",
  };
  const submit = async ({ budget }) => {
    const amount = micros(budget.trim());
    if (!again || (await confirmed(question))) await activate(project.id, amount);
  };
  return h(
    "form",
    { class: "inline", onsubmit: view.submit("activate", submit) },
    field(
      "Budget for each task",
      textInput("budget", { inputmode: "numeric", disabled: blocked }),
      "(micros, optional)",
    ),
    button(again ? "Activate again…" : "Activate", {
      kind: again ? "" : "primary",
      type: "submit",
      inert: blocked || view.isBusy("activate"),
      "aria-describedby": blocked && "obstacles",
    }),
  );
}
