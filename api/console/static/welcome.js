// What someone does next, while none of their projects has had any work.

import { projectPath, sessionPath, workspacePath } from "./api.js";
import { h } from "./dom.js";
import { copyable, muted, panel } from "./parts.js";

export function firstSteps(view, { userId, mayCreateWorkspaces, workspaceId, projectId, sessionId, mayAct }) {
  const needsAnOwner = projectId ? !mayAct : !workspaceId && !mayCreateWorkspaces;
  if (needsAnOwner) {
    const lack = projectId
      ? "No agent has worked in your projects yet, and you are a viewer."
      : "You have no project yet.";
    return panel(
      "Welcome to Handoff",
      null,
      h("p", null, `${lack} To take part, ask an owner to give the role developer to your user id:`),
      copyable(view, userId, "your user id"),
    );
  }
  const steps = [
    [
      "Create a workspace",
      "It holds a team’s people and projects.",
      workspaceId || projectId,
      "#/workspaces",
    ],
    [
      "Create a project",
      "One product, with its own members and keys.",
      projectId,
      `#/${workspacePath(workspaceId)}`,
    ],
    ["Open a session", "One piece of work, such as a ticket.", sessionId, `#/${projectPath(projectId)}`],
    [
      "Hand work to an agent",
      "Handoff then calls your engine. Offers that need a person appear in this inbox.",
      false,
      `#/${sessionPath(projectId, sessionId)}`,
    ],
  ];
  const next = steps.findIndex(([, , done]) => !done);
  const step = ([name, about, done, href], index) =>
    h(
      "li",
      { "data-mark": done ? "done" : index === next ? "next" : "to come" },
      h("div", null, h("strong", null, name), done && h("span", { class: "unseen" }, ": done"), muted(about)),
      index === next &&
        h("a", { class: "button primary", href }, "Go", h("span", { class: "unseen" }, `: ${name}`)),
    );
  return panel(
    "Welcome to Handoff",
    h("span", { class: "muted" }, `Step ${next + 1} of ${steps.length}`),
    h("ol", { class: "stages upright first-steps" }, steps.map(step)),
  );
}
