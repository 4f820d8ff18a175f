// The user's workspaces.

import { get, post, workspacePath } from "./api.js";
import { h } from "./dom.js";
import { everything, inPlace } from "./lists.js";
import {
  ago,
  badge,
  button,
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

export function workspacesPage(view) {
  let rows = [];
  const create = view.submit("create", async ({ name }) => {
    location.hash = `#/${workspacePath((await post("workspaces", { name: name.trim() })).id)}`;
  });
  const creation = () =>
    h(
      "form",
      { class: "stack", onsubmit: create },
      field("Name", textInput("name", { required: true }), "(you become its owner)"),
      view.problem("create", rows.length),
      h(
        "div",
        null,
        button("Create workspace", { kind: "primary", type: "submit", inert: view.isBusy("create") }),
      ),
    );
  return {
    async load() {
      const [me, found] = await Promise.all([get("me"), everything("workspaces")]);
      rows = inPlace(rows, found);
      return me;
    },
    pace: () => PACE_MS,
    title: () => "Workspaces",
    render: ({ userId, mayCreateWorkspaces }) => [
      pageHead({
        title: "Workspaces",
        below: muted("A workspace is a team: its people, and their projects."),
      }),
      h(
        "div",
        { class: "columns" },
        rows.length
          ? h("ul", { class: "rows boxed" }, rows.map(row))
          : empty("You are in no workspace", [
              "An owner can add you to one as ",
              h("code", null, theirs(userId)),
              ".",
            ]),
        panel(
          "New workspace",
          null,
          mayCreateWorkspaces
            ? creation()
            : muted("Only those whom the operator names in HANDOFF_ADMINS can create one."),
        ),
      ),
    ],
  };
}

function row({ id, name, myRole, createdAt, gone }) {
  return h(
    "li",
    { key: id },
    h(
      "a",
      { href: `#/${workspacePath(id)}` },
      h("div", { class: "grow" }, h("strong", null, theirs(name)), meta(["Created ", ago(createdAt)])),
      badge("plain bare", gone ? "no role now" : myRole),
    ),
  );
}
