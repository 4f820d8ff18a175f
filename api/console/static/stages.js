// How far a start has come, step by step.

import { h } from "./dom.js";

const STEPS = { provisioning: "Repository", activating: "Start", active: "Active" };
const ENDS = { completed: "Completed", failed: "Work" };

export function lacksRepository(card) {
  const { stage } = card.handoff;
  return card.stages.includes("provisioning") && stage && stage !== "provisioning" && !card.hasRepository;
}

export function stages(card) {
  const { stage } = card.handoff;
  // How far it had come is not recorded.
  if (!stage || stage === "stopped") return null;
  const at = card.stages.indexOf(card.failedAt ?? stage);
  const nameOf = (name) =>
    (name === "active" && card.failedAt !== "activating" && ENDS[stage]) || STEPS[name];
  const markOf = (name, index) => {
    if ((name === "provisioning" && lacksRepository(card)) || (index === at && stage === "failed"))
      return "failed";
    if (index < at || ["active", "completed"].includes(stage)) return "done";
    return index === at ? "under way" : "to come";
  };
  return h(
    "ol",
    { class: "stages", "aria-label": "Stages" },
    step(card.direct ? "Asked" : "Accepted", "done"),
    card.stages.map((name, index) => step(nameOf(name), markOf(name, index))),
  );
}

export function step(name, mark) {
  return h("li", { "data-mark": mark }, name, h("span", { class: "unseen" }, `: ${mark}`));
}
