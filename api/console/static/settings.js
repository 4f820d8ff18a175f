// Where a project belongs, and deleting it.

import { get, projectPath, remove, workspacePath } from "./api.js";
import { h } from "./dom.js";
import { projectHead } from "./frames.js";
import {
  button,
  copyable,
  count,
  facts,
  field,
  link,
  muted,
  notice,
  panel,
  textInput,
  theirs,
} from "./parts.js";

const PACE_MS = 10_000;

export function settingsPage(view, { projectId }) {
  return {
    load: () => get(`console/${projectPath(projectId)}/team`),
    pace: () => PACE_MS,
    title: ({ project }) => `Settings · ${project.name}`,
    render: (team) => [
      projectHead(team.project),
      h("div", { class: "columns" }, about(view, team), deletion(view, team)),
    ],
  };
}

function about(view, { project, workspaceName, workspaceRole }) {
  const home = `#/${workspacePath(project.workspaceId)}`;
  return panel(
    "About",
    null,
    facts([
      ["Project id", copyable(view, project.id, "the project id")],
      ["Workspace", workspaceRole ? link(home, theirs(workspaceName)) : theirs(workspaceName)],
      workspaceRole === "owner" && [
        "Audit",
        link(`${home}/audit?projectId=${project.id}`, "Who did what here"),
      ],
    ]),
  );
}

function deletion(view, { project, workspaceRole, openSessions }) {
  const title = "Delete this project";
  const consequence = muted(
    "This erases its sessions, handoffs and keys, and the repository that Handoff made for it. ",
    "Its entries in the audit feed stay. It cannot be undone.",
  );
  if (workspaceRole !== "owner")
    return panel(title, null, consequence, muted("Only an owner of its workspace can."));
  if (openSessions) {
    const sessions = link(`#/${projectPath(project.id)}`, count(openSessions, "open session"));
    return panel(title, null, consequence, notice("plain", "First close its ", sessions, "."));
  }
  const plain = (text) => text.trim().normalize();
  const matches = plain(view.state.get("name") ?? "") === plain(project.name);
  const onsubmit = view.submit("delete", async ({ name }) => {
    await remove(projectPath(project.id), { confirm: name });
    location.replace(`#/${workspacePath(project.workspaceId)}`);
  });
  const name = textInput("name", {
    spellcheck: "false",
    oninput: ({ target }) => view.set("name", target.value),
  });
  return panel(
    title,
    null,
    consequence,
    h(
      "form",
      { class: "stack", onsubmit },
      field(["To confirm, type ", h("code", null, theirs(project.name))], name),
      view.problem("delete"),
      h(
        "div",
        null,
        button("Delete project", {
          kind: "danger",
          type: "submit",
          inert: !matches || view.isBusy("delete"),
        }),
      ),
    ),
  );
}
