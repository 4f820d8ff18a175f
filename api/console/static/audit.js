// Who did what in a workspace, newest first.

import { get, projectPath, sessionPath, url, workspacePath } from "./api.js";
import { h } from "./dom.js";
import { chosen, days, isFiltered, named, pager, period, withoutFilters } from "./filters.js";
import { workspaceHead } from "./frames.js";
import { empty, link, meta, theirs, time } from "./parts.js";

const PACE_MS = 10_000;
const stamp = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});

export function auditPage(view, { workspaceId }) {
  const path = `console/${workspacePath(workspaceId)}`;
  return {
    async load() {
      const { projectId, type, cursor } = view.query;
      const asked = { projectId, type, cursor, ...period(view.query) };
      const workspace = await get(path);
      return { workspace, feed: workspace.myRole === "owner" && (await get(`${path}/audit`, asked)) };
    },
    pace: () => PACE_MS,
    title: ({ workspace }) => `Audit · ${workspace.name}`,
    render: ({ workspace, feed }) => [
      workspaceHead(workspace),
      feed
        ? entries(view, feed)
        : empty("The audit feed is for owners", `Your role here is ${workspace.myRole}.`),
    ],
  };
}

function entries(view, feed) {
  const types = feed.types.map((type) => [type, type]);
  const none = empty(
    "No entry matches",
    "Try fewer filters.",
    isFiltered(view) && withoutFilters("Clear the filters"),
  );
  return [
    h(
      "search",
      { class: "filters labelled" },
      chosen(view, "projectId", "Project", "Any", named(feed.projects)),
      chosen(view, "type", "Type", "Any", types),
      days(view),
    ),
    h(
      "section",
      { class: "stack", "aria-label": "Audit" },
      feed.items.length ? h("ul", { class: "rows boxed audit" }, feed.items.map(row)) : none,
      pager(view, feed),
    ),
  ];
}

function row({ id, type, createdAt, sentence, detail, projectId, projectName, sessionId, handoffId }) {
  const project = projectName
    ? link(`#/${projectPath(projectId)}`, theirs(projectName))
    : "A deleted project";
  const session =
    projectName && sessionId && url(`#/${sessionPath(projectId, sessionId)}`, { handoff: handoffId });
  return h(
    "li",
    { key: id },
    h(
      "div",
      null,
      time(createdAt, stamp.format(new Date(createdAt))),
      h(
        "div",
        { class: "grow" },
        h("p", null, sentence),
        detail && h("p", { class: "muted typed" }, theirs(detail)),
        meta(
          projectId && project,
          session && link(session, handoffId ? "Handoff" : "Session"),
          h("code", null, type),
        ),
      ),
    ),
  );
}
