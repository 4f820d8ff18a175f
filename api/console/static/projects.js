// The user's projects: all of them, or one workspace's.

import { get, post, projectPath, workspacePath } from "./api.js";
import { h } from "./dom.js";
import { pager, searchBox } from "./filters.js";
import { atLeast, workspaceHead } from "./frames.js";
import { Rows } from "./lists.js";
import {
  ago,
  badge,
  button,
  count,
  empty,
  field,
  meta,
  muted,
  pageHead,
  panel,
  textInput,
  theirs,
} from "./parts.js";

const PACE_MS = 30_000;

function row(project) {
  const about = meta(theirs(project.workspaceName), ["Created ", ago(project.createdAt)]);
  const name = h("div", { class: "grow" }, h("strong", null, theirs(project.name)), about);
  const role = !project.gone && badge("plain bare", project.myRole);
  return h("li", { key: project.id }, h("a", { href: `#/${projectPath(project.id)}` }, name, role));
}

function projectList(view, workspaceId) {
  const rows = new Rows();
  return {
    async load() {
      const { query } = view;
      const page = await get("console/projects", { workspaceId, q: query.q?.trim(), cursor: query.cursor });
      rows.update(query, page.items);
      return page;
    },
    render(page, none) {
      if (!page.total && !rows.all.length) return none;
      const list = h("ul", { class: "rows boxed" }, rows.all.map(row));
      return h(
        "div",
        { class: "stack" },
        h("search", null, searchBox(view, "Find a project")),
        rows.all.length ? list : empty("No project has such a name", "Try fewer letters."),
        pager(view, page, count(page.found, "project")),
      );
    },
  };
}

export function projectsPage(view) {
  const list = projectList(view);
  const workspaces = (label) => h("a", { class: "button", href: "#/workspaces" }, label);
  const advice = "A project belongs to a workspace. Create one there, or ask an owner to give you a role.";
  return {
    load: list.load,
    pace: () => PACE_MS,
    title: () => "Projects",
    render: (page) =>
      h(
        "div",
        { class: "narrow" },
        pageHead({ title: "Projects", below: muted(`You have a role in ${count(page.total, "project")}.`) }),
        list.render(page, empty("You have no project yet", advice, workspaces("Go to your workspaces"))),
      ),
  };
}

export function workspacePage(view, { workspaceId }) {
  const list = projectList(view, workspaceId);
  const path = workspacePath(workspaceId);
  const create = view.submit("create", async ({ name }) => {
    location.hash = `#/${projectPath((await post(`${path}/projects`, { name: name.trim() })).id)}`;
  });
  const creation = (total) =>
    h(
      "form",
      { class: "stack", onsubmit: create },
      field("Name", textInput("name", { required: true })),
      view.problem("create", total),
      h(
        "div",
        null,
        button("Create project", { kind: "primary", type: "submit", inert: view.isBusy("create") }),
      ),
    );
  return {
    load: () => Promise.all([get(`console/${path}`), list.load()]),
    pace: () => PACE_MS,
    title: ([workspace]) => workspace.name,
    render: ([workspace, page]) => [
      workspaceHead(workspace),
      h(
        "div",
        { class: "columns" },
        list.render(
          page,
          empty("No project yet", "A project is one product, with its own sessions and repository."),
        ),
        panel(
          "New project",
          null,
          atLeast(workspace.myRole, "maintainer")
            ? creation(page.total)
            : muted("Creating one needs the role maintainer in this workspace."),
        ),
      ),
    ],
  };
}
