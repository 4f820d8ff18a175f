// The heading and the tabs that a project's pages share, and a workspace's.

import { projectPath, workspacePath } from "./api.js";
import { ago, meta, pageHead } from "./parts.js";

export const ROLES = ["viewer", "developer", "maintainer", "owner"];

export const atLeast = (role, needed) => ROLES.indexOf(role) >= ROLES.indexOf(needed);

const about = ({ myRole, createdAt }) => meta(`Your role: ${myRole}`, ["Created ", ago(createdAt)]);

export function projectHead(project) {
  const home = `#/${projectPath(project.id)}`;
  return pageHead({
    trail: [["#/projects", "Projects"]],
    title: project.name,
    below: about(project),
    tabs: [
      [home, "Overview"],
      [`${home}/provisioning`, "Repository"],
      [`${home}/members`, "Members"],
      [`${home}/keys`, "Keys"],
      [`${home}/settings`, "Settings"],
    ],
  });
}

export function workspaceHead(workspace) {
  const home = `#/${workspacePath(workspace.id)}`;
  return pageHead({
    trail: [["#/workspaces", "Workspaces"]],
    title: workspace.name,
    below: about(workspace),
    tabs: [
      [home, "Projects"],
      [`${home}/members`, "Members"],
      [`${home}/audit`, "Audit"],
    ],
  });
}
