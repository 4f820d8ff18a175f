// The user's projects.

import { get, projectPath } from "./api.js";
import { h } from "./dom.js";
import { inPlace } from "./lists.js";
import { ago, badge, count, empty, more, pageHead, theirs } from "./parts.js";

const SHOWN = 50;
const PACE_MS = 30_000;

/** So that "orcamento" finds "Orçamento". */
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();

async function everyProject() {
  const projects = [];
  let cursor = "0";
  while (cursor) {
    const page = await get("projects", { cursor, limit: 200 });
    projects.push(...page.items);
    cursor = page.nextCursor;
  }
  return projects.reverse();
}

function row(project) {
  const name = h("span", { class: "grow" }, h("strong", null, theirs(project.name)));
  const made = h("span", { class: "muted" }, "Created ", ago(project.createdAt));
  const content = project.gone
    ? h("div", null, name, badge("plain bare", "no role now"))
    : h("a", { href: `#/${projectPath(project.id)}` }, name, made, badge("plain bare", project.myRole));
  return h("li", { key: project.id }, content);
}

export function projectsPage(view) {
  function list(projects) {
    const sought = folded(view.state.get("sought") ?? "");
    const limit = view.state.get("limit") ?? SHOWN;
    const found = projects.filter(({ name, id }) => folded(name).includes(sought) || id === sought);
    if (!found.length) return empty("No project has such a name", "Try fewer letters.");
    return [
      h("ul", { class: "rows boxed" }, found.slice(0, limit).map(row)),
      more(limit, found.length, () => view.set("limit", limit * 4)),
    ];
  }

  const search = h("input", {
    type: "search",
    class: "search",
    placeholder: "Find a project",
    "aria-label": "Find a project",
    oninput: (event) => view.set("sought", event.target.value),
  });
  const none = empty("You have no project yet", [
    "Ask a project’s owner to give you a role, or make one with ",
    h("code", null, "POST /workspaces"),
    " and ",
    h("code", null, "POST /workspaces/{id}/projects"),
    ".",
  ]);

  let rows = [];
  const withRole = () => count(rows.filter((project) => !project.gone).length, "project");
  return {
    load: async () => (rows = inPlace(rows, await everyProject())),
    pace: () => PACE_MS,
    title: () => "Projects",
    render: (projects) =>
      h(
        "div",
        { class: "narrow" },
        pageHead({
          title: "Projects",
          below: h("p", { class: "muted" }, `You have a role in ${withRole()}.`),
          aside: projects.length > 0 && search,
        }),
        h("div", { class: "stack" }, projects.length ? list(projects) : none),
      ),
  };
}
