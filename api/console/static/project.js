// A project: its sessions, backlog, repository and execution.

import { get, post, projectPath, provisioningPage, sessionPath } from "./api.js";
import { h } from "./dom.js";
import { executionPanel } from "./execution.js";
import { projectHead } from "./frames.js";
import { inPlace } from "./lists.js";
import {
  ago,
  badge,
  button,
  count,
  field,
  link,
  meta,
  more,
  number,
  panel,
  sessionName,
  theirs,
} from "./parts.js";
import { repositoryFacts } from "./provisioning.js";

const MOVING_PACE_MS = 700;

export function projectPage(view, { projectId }) {
  const limits = { sessions: 10, rules: 10 };
  const widen = (name) => () => {
    limits[name] *= 5;
    view.refresh();
  };
  let rows = [];
  return {
    async load() {
      const page = await get(`console/${projectPath(projectId)}`, limits);
      rows = inPlace(rows, page.sessions);
      return { ...page, sessions: rows };
    },
    pace: ({ execution }) => execution.starting[0]?.stuck === false && MOVING_PACE_MS,
    title: ({ project }) => project.name,
    render: (data) => [
      projectHead(data.project),
      h(
        "div",
        { class: "columns" },
        h(
          "div",
          { class: "stack" },
          sessions(view, data, widen("sessions")),
          backlog(data.backlog, widen("rules")),
        ),
        h("div", { class: "stack" }, repository(view, data), executionPanel(view, data)),
      ),
    ],
  };
}

function sessions(view, { project, sessions, sessionCount, mayOpenSession }, showMore) {
  const open = view.submit("open", async ({ name }) => {
    const session = await post(`${projectPath(project.id)}/sessions`, { name: name.trim() || null });
    location.hash = `#/${sessionPath(project.id, session.id)}`;
  });
  const advice = mayOpenSession ? " Open one to start an agent." : "";
  return panel(
    "Sessions",
    sessionCount > 0 && link(`#/history?projectId=${project.id}`, "History"),
    !mayOpenSession && h("p", { class: "muted" }, "Opening a session needs the role developer."),
    mayOpenSession &&
      h(
        "form",
        { class: "inline", onsubmit: open },
        field("Name of a new session", h("input", { name: "name", autocomplete: "off" }), "(optional)"),
        button("Open session", { type: "submit", inert: view.isBusy("open") }),
      ),
    view.problem("open", sessionCount),
    sessionCount
      ? h("ul", { class: "rows" }, sessions.map(sessionRow))
      : h("p", { class: "muted" }, `No session yet.${advice}`),
    more(sessions.length, sessionCount, showMore),
  );
}

function sessionRow(session) {
  // Of a session that is no longer among the latest, only what cannot change is known.
  const { agents = [], waiting, troubled } = session.gone ? {} : session;
  const about = meta([theirs(session.createdBy), ", ", ago(session.createdAt)], agents.join(", "));
  return h(
    "li",
    { key: session.id },
    h(
      "a",
      { href: `#/${sessionPath(session.projectId, session.id)}` },
      h("div", { class: "grow" }, h("strong", null, theirs(sessionName(session.name, session.id))), about),
      troubled > 0 && badge("bad", `${troubled} in trouble`),
      waiting > 0 && badge("warn", `${waiting} waiting`),
      session.status === "closed" && badge("plain", "Closed"),
    ),
  );
}

function backlog({ rules, uncoveredCount, uncovered }, showMore) {
  if (!rules) {
    return panel(
      "Backlog",
      null,
      h("p", { class: "muted" }, "No business rules yet. They appear as agents state them."),
    );
  }
  const covered = rules - uncoveredCount;
  return panel(
    "Backlog",
    uncoveredCount ? badge("warn", `${number(uncoveredCount)} uncovered`) : badge("good", "Covered"),
    h("p", null, `Stories cover ${number(covered)} of ${count(rules, "business rule")}.`),
    h("progress", { value: covered, max: rules, "aria-label": "Covered rules" }),
    uncoveredCount > 0 && [
      h("h3", null, "No story cites these"),
      h(
        "ul",
        { class: "rules" },
        uncovered.map((title) => h("li", null, theirs(title))),
      ),
      more(uncovered.length, uncoveredCount, showMore),
    ],
  );
}

function repository(view, { project, repository }) {
  return panel(
    "Repository",
    link(provisioningPage(project.id), repository ? "Details" : "Provisioning"),
    repository
      ? repositoryFacts(view, repository)
      : h("p", { class: "muted" }, "This project has no repository yet."),
  );
}
