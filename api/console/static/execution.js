// Activating a project's execution.

import { begin, projectPath, provisioningPage, sessionPath } from "./api.js";
import { h } from "./dom.js";
import { ago, badge, button, facts, field, notice, number, panel, theirs } from "./parts.js";

const STATES = {
  activating: ["info moving", "Activating"],
  active: ["good", "Active"],
  failed: ["bad", "Failed"],
};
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

export function executionPanel(view, { project, execution, repository, mayMaintain }) {
  const { latest, obstacles, modules, moduleCount } = execution;
  const state = !latest
    ? ["plain", "Not started"]
    : latest.status === "closed"
      ? ["plain", "Ended"]
      : STATES[latest.stage];
  const chips = modules.map((name) => h("span", { class: "chip" }, theirs(name)));
  const others = moduleCount > modules.length && `and ${number(moduleCount - modules.length)} more`;
  const session =
    latest && h("a", { href: `#/${sessionPath(project.id, latest.sessionId)}` }, "Open its session");
  return panel(
    "Execution",
    badge(...state),
    facts([
      moduleCount > 0 && ["Modules", h("span", { class: "chips" }, chips, others)],
      project.taskBudgetMicros !== null && ["Budget", `${number(project.taskBudgetMicros)} micros a task`],
      latest && ["Activated", [ago(latest.createdAt), " by ", theirs(latest.onBehalfOf), ". ", session]],
    ]),
    latest?.lastError && notice(latest.stage === "failed" ? "bad" : "warn", latest.lastError),
    obstacles.length > 0 &&
      h(
        "div",
        { id: "obstacles", class: "notice plain" },
        obstacles.map((reason) => h("p", null, reason)),
        repository === null && h("a", { href: provisioningPage(project.id) }, "Open the provisioning page"),
      ),
    view.problem("activate"),
    mayMaintain
      ? activation(view, project, execution)
      : h("p", { class: "muted" }, "A maintainer activates execution."),
  );
}

function activation(view, project, { obstacles, latest }) {
  const blocked = obstacles.length > 0;
  const input = h("input", { name: "budget", inputmode: "numeric", autocomplete: "off", disabled: blocked });
  return h(
    "form",
    {
      class: "inline",
      onsubmit: view.submit("activate", ({ budget }) => activate(project.id, micros(budget.trim()))),
    },
    field("Budget for each task", input, "(micros, optional)"),
    button(latest ? "Activate again" : "Activate", {
      kind: latest ? "" : "primary",
      type: "submit",
      inert: blocked || view.isBusy("activate"),
      "aria-describedby": blocked && "obstacles",
    }),
  );
}
