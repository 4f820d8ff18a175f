// A question before something that cannot be undone. Cancel has the focus, so a second Enter does no harm.

import { draw, h } from "./dom.js";
import { button, theirs } from "./parts.js";
import { guarded } from "./steady.js";

const dialog = document.getElementById("dialog");

export function confirmed({ question, consequence, action, kind = "danger" }) {
  dialog.returnValue = "";
  draw(
    dialog,
    h("h2", { id: "question" }, theirs(question)),
    h("p", { id: "consequence" }, consequence),
    h(
      "div",
      { class: "actions" },
      button("Cancel", { autofocus: true, onclick: () => guarded(() => dialog.close()) }),
      button(action, { kind, onclick: () => guarded(() => dialog.close("yes")) }),
    ),
  );
  guarded(() => dialog.showModal());
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

window.addEventListener("hashchange", () => dialog.close());
