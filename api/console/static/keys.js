// A project's engine keys.

import { get, post, projectPath, remove } from "./api.js";
import { confirmed } from "./dialog.js";
import { h } from "./dom.js";
import { atLeast, projectHead } from "./frames.js";
import { everything, inPlace } from "./lists.js";
import {
  ago,
  badge,
  button,
  copyable,
  empty,
  field,
  meta,
  muted,
  panel,
  textInput,
  theirs,
} from "./parts.js";

const PACE_MS = 10_000;

export function keysPage(view, { projectId }) {
  const path = `${projectPath(projectId)}/engine-keys`;
  let rows = [];
  // Held by this page alone: Handoff keeps only a hash.
  const secrets = new Map();
  const create = view.submit("create", async ({ name }, form) => {
    const { id, key } = await post(path, { name: name.trim() });
    secrets.set(id, key);
    form.reset();
  });

  function row({ id, name, createdBy, createdAt, gone }) {
    const question = {
      question: `Revoke “${name}”?`,
      consequence: "An engine that uses it is refused from now on. This cannot be undone.",
      action: "Revoke",
    };
    const revoke = async () => (await confirmed(question)) && view.attempt(id, () => remove(`${path}/${id}`));
    const props = { kind: "quiet", "aria-label": `Revoke ${name}`, inert: view.isBusy(id), onclick: revoke };
    return h(
      "li",
      { key: id },
      h(
        "div",
        { class: "wraps" },
        h(
          "div",
          { class: "grow" },
          h("strong", null, theirs(name)),
          meta(["By ", theirs(createdBy), " ", ago(createdAt)]),
        ),
        gone ? badge("plain", "Revoked") : button("Revoke…", props),
        !gone &&
          secrets.has(id) &&
          h(
            "div",
            { class: "notice good", role: "status" },
            h("strong", null, "Copy it now. It is not shown again."),
            copyable(view, secrets.get(id), "the key"),
          ),
        view.problem(id, gone),
      ),
    );
  }

  const keys = () =>
    h(
      "div",
      { class: "columns" },
      panel(
        "Engine keys",
        null,
        muted(
          "A key lets an engine work in this project and no other. Sessions that it opens are its maker’s.",
        ),
        rows.length
          ? h("ul", { class: "rows" }, rows.map(row))
          : h("p", null, "This project has no key yet."),
      ),
      panel(
        "New key",
        null,
        h(
          "form",
          { class: "stack", onsubmit: create },
          field("Name", textInput("name", { required: true }), "(where it will be used)"),
          view.problem("create"),
          h(
            "div",
            null,
            button("Create key", { kind: "primary", type: "submit", inert: view.isBusy("create") }),
          ),
        ),
      ),
    );

  return {
    async load() {
      const project = await get(projectPath(projectId));
      if (atLeast(project.myRole, "maintainer")) rows = inPlace(rows, await everything(path));
      return project;
    },
    pace: () => PACE_MS,
    title: ({ name }) => `Engine keys · ${name}`,
    render: (project) => [
      projectHead(project),
      atLeast(project.myRole, "maintainer")
        ? keys()
        : empty("Engine keys are for maintainers", `Your role here is ${project.myRole}.`),
    ],
  };
}
