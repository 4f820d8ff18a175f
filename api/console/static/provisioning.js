// Giving a project its repository by hand, and how the bootstrap went.

import { get, post, projectPath, remove } from "./api.js";
import { confirmed } from "./dialog.js";
import { h } from "./dom.js";
import { projectHead } from "./frames.js";
import { ago, badge, button, copyable, count, facts, field, muted, notice, panel, theirs } from "./parts.js";
import { step } from "./stages.js";

const PROVIDERS = { local: "Local", github: "GitHub", gitlab: "GitLab" };
const STEPS = {
  create_repo: "Create the bare repository",
  commit_pr_template: "Commit the pull request template",
  commit_branching_policy: "Commit the branching policy",
  create_dev_branch: "Create the dev branch",
  create_qa_branch: "Create the qa branch",
};
const STATES = {
  not_started: ["plain", "Not started"],
  retrying: ["warn moving", "Retrying"],
  failed: ["bad", "Failed"],
  done: ["good", "Done"],
  adopted: ["plain", "Not needed"],
};
const MOVING_PACE_MS = 700;

export function repositoryFacts(view, repository) {
  const { provider, url, cloneUrl, defaultBranch, origin, createdAt, provisionedBy } = repository;
  return facts([
    ["Provider", PROVIDERS[provider]],
    cloneUrl && ["Clone", copyable(view, cloneUrl, "the clone address")],
    url !== cloneUrl && ["Address", h("code", { class: "address" }, url)],
    ["Branch", defaultBranch ? h("code", null, defaultBranch) : h("span", { class: "muted" }, "Not given")],
    [origin === "created" ? "Created" : "Adopted", [ago(createdAt), " by ", theirs(provisionedBy)]],
  ]);
}

export function provisioningPage(view, { projectId }) {
  const path = projectPath(projectId);
  return {
    load: () => get(`console/${path}/provisioning`),
    pace: ({ underWay }) => underWay && MOVING_PACE_MS,
    title: ({ project }) => `Repository · ${project.name}`,
    render: (data) => [
      projectHead(data.project),
      h(
        "div",
        { class: "columns" },
        h("div", { class: "stack" }, choices(view, path, data)),
        bootstrap(data),
      ),
    ],
  };
}

function choices(view, path, { repository, mayMaintain, underWay, providers }) {
  if (repository) {
    const question = {
      question: "Forget this repository?",
      consequence: "Nothing in it changes, and the project is left without one.",
      action: "Forget it",
    };
    const forget = async () =>
      (await confirmed(question)) && view.attempt("forget", () => remove(`${path}/git/repository`));
    return panel(
      "Repository",
      badge("good", "Ready"),
      repositoryFacts(view, repository),
      view.problem("forget"),
      mayMaintain &&
        repository.origin === "adopted" &&
        h("div", { class: "actions" }, button("Forget…", { inert: view.isBusy("forget"), onclick: forget })),
    );
  }
  if (!mayMaintain) {
    const advice = "This project has no repository yet. A maintainer can create or adopt one.";
    return panel("Repository", null, h("p", { class: "muted" }, advice));
  }
  return [creation(view, path, underWay), adoption(view, path, providers)];
}

function creation(view, path, underWay) {
  const inert = underWay || view.isBusy("create");
  const onclick = () => view.attempt("create", () => post(`${path}/git/local/repository`));
  return panel(
    "Create a local repository",
    null,
    h(
      "p",
      { class: "muted" },
      "A bare git repository on Handoff’s own disk, with its first commits and branches.",
    ),
    view.problem("create"),
    h(
      "div",
      { class: "actions" },
      button(inert ? "Creating…" : "Create repository", { key: "create", kind: "primary", inert, onclick }),
    ),
  );
}

function adoption(view, path, providers) {
  const provider = view.state.get("provider") ?? providers[0];
  const options = providers.map((value) => h("option", { value }, PROVIDERS[value]));
  const onchange = (event) => view.set("provider", event.target.value);
  const onsubmit = view.submit("adopt", ({ externalId, defaultBranch }) =>
    post(`${path}/git/${provider}/repository/adopt`, {
      externalId: externalId.trim(),
      defaultBranch: defaultBranch.trim() || null,
    }),
  );
  const exact = { autocomplete: "off", spellcheck: "false" };
  const input = h("input", { name: "externalId", required: true, ...exact });
  return panel(
    "Adopt one that exists",
    null,
    h("p", { class: "muted" }, "It is recorded as it is: nothing in it changes, and no host is contacted."),
    view.problem("adopt"),
    h(
      "form",
      { class: "inline", onsubmit },
      field("Provider", h("select", { onchange }, options)),
      provider === "local"
        ? field("Path", input, "(in HANDOFF_ADOPT_DIR)")
        : field("Name", input, "(owner/name or address)"),
      field("Default branch", h("input", { name: "defaultBranch", ...exact }), "(optional)"),
      button("Adopt", { type: "submit", inert: view.isBusy("adopt") }),
    ),
  );
}

function bootstrap({ bootstrap: { status, steps: done, attempts, lastError }, steps, underWay, folder }) {
  const state = underWay && status !== "retrying" ? ["info moving", "Under way"] : STATES[status];
  const list = steps.map((name) => step(STEPS[name] ?? name, done.includes(name) ? "done" : "to come"));
  return panel(
    "Bootstrap",
    badge(...state),
    status === "adopted"
      ? h("p", { class: "muted" }, "An adopted repository is left as it is.")
      : h("ol", { class: "stages upright" }, list),
    lastError && notice("bad", h("strong", null, "Last failure: "), lastError),
    lastError &&
      folder &&
      muted(
        "A worker makes it in ",
        h("code", { class: "address" }, folder),
        ", under its HANDOFF_REPOS_DIR.",
      ),
    attempts > 0 && h("p", { class: "muted" }, `${count(attempts, "attempt")} so far.`),
  );
}
