// Who has which role, in a workspace or in a project.

import { get, projectPath, put, remove, workspacePath } from "./api.js";
import { confirmed } from "./dialog.js";
import { h } from "./dom.js";
import { projectHead, ROLES, workspaceHead } from "./frames.js";
import { everything, inPlace } from "./lists.js";
import { badge, button, facts, field, muted, panel, select, textInput, theirs } from "./parts.js";

const PACE_MS = 10_000;
const CHOICES = ROLES.map((role) => [role, role]);
const MEANINGS = [
  ["viewer", "Sees everything, and changes nothing."],
  ["developer", "Also opens sessions, and decides, stops and retries handoffs."],
  ["maintainer", "Also looks after the repository, execution and engine keys."],
  ["owner", "Also gives and takes roles."],
];

export function workspaceMembersPage(view, { workspaceId }) {
  const path = workspacePath(workspaceId);
  return membersPage(view, path, async () => {
    const workspace = await get(`console/${path}`);
    return {
      name: workspace.name,
      head: () => workspaceHead(workspace),
      mayManage: workspace.myRole === "owner",
      advice: "A role here holds in each of its projects, unless the project gives another.",
      removal: "They also lose their roles in all of this workspace’s projects.",
    };
  });
}

export function projectMembersPage(view, { projectId }) {
  const path = projectPath(projectId);
  return membersPage(view, path, async () => {
    const { project, mayManageMembers } = await get(`console/${path}/team`);
    return {
      name: project.name,
      head: () => projectHead(project),
      mayManage: mayManageMembers,
      advice: "A role given here replaces the one from the workspace, even a higher one.",
      removal: "If they have a role in the workspace, that one holds here again.",
    };
  });
}

function membersPage(view, path, loadPlace) {
  let rows = [];
  const pathOf = (userId) => `${path}/members/${encodeURIComponent(userId)}`;
  const add = view.submit("add", async ({ userId, role }, form) => {
    await put(pathOf(userId.trim()), { role });
    form.elements.userId.value = "";
  });

  function controls({ userId, role, source }, place) {
    const key = `member ${userId}`;
    const chosen = view.state.get(key) ?? role;
    const inert = view.isBusy(key);
    const act = (work) =>
      view.attempt(key, () =>
        work()
          .then(view.refresh.bind(view))
          .finally(() => view.state.delete(key)),
      );
    const question = { question: `Remove ${userId}?`, consequence: place.removal, action: "Remove" };
    const removing = async () => (await confirmed(question)) && act(() => remove(pathOf(userId)));
    const onchange = ({ target }) => view.set(key, target.value);
    return h(
      "div",
      { class: "actions" },
      // Not on change: the arrow keys would give each role on the way.
      chosen !== role &&
        button("Save", {
          kind: "primary",
          inert,
          onclick: () => act(() => put(pathOf(userId), { role: chosen })),
        }),
      select({ "aria-label": `Role of ${userId}`, current: chosen, onchange }, CHOICES),
      button("Remove…", {
        kind: "quiet",
        "aria-label": `Remove ${userId}`,
        title: source === "workspace" && "This role comes from the workspace, and is removed there.",
        inert: inert || source === "workspace",
        onclick: removing,
      }),
    );
  }

  function row(member, place) {
    const { userId, role, source, gone } = member;
    const whence = gone
      ? "Removed"
      : source && (source === "project" ? "Given in this project" : "From the workspace");
    return h(
      "li",
      { key: `member ${userId}` },
      h(
        "div",
        { class: "wraps" },
        h("div", { class: "grow" }, h("strong", null, theirs(userId)), whence && muted(whence)),
        !gone && (place.mayManage ? controls(member, place) : badge("plain bare", role)),
        view.problem(`member ${userId}`, role, gone),
      ),
    );
  }

  const addition = () =>
    h(
      "form",
      { class: "stack", onsubmit: add },
      field(
        "User id",
        textInput("userId", { required: true, pattern: ".*\\S.*", spellcheck: "false" }),
        "(as in their token)",
      ),
      field("Role", select({ name: "role", current: "developer" }, CHOICES)),
      view.problem("add", rows.length),
      h("div", null, button("Add member", { kind: "primary", type: "submit", inert: view.isBusy("add") })),
    );

  return {
    async load() {
      const [place, members] = await Promise.all([loadPlace(), everything(`${path}/members`)]);
      rows = inPlace(rows, members, ({ userId }) => userId);
      return place;
    },
    pace: () => PACE_MS,
    title: ({ name }) => `Members · ${name}`,
    render: (place) => [
      place.head(),
      h(
        "div",
        { class: "columns" },
        panel(
          "Members",
          null,
          muted(place.advice),
          h(
            "ul",
            { class: "rows" },
            rows.map((member) => row(member, place)),
          ),
        ),
        h(
          "div",
          { class: "stack" },
          panel(
            "Add someone",
            null,
            place.mayManage ? addition() : muted("Changing roles needs the role owner."),
          ),
          panel("What roles allow", null, facts(MEANINGS)),
        ),
      ),
    ],
  };
}
