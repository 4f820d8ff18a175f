// How a handoff or a direct start stands, and where its card is.

import { sessionPath } from "./api.js";
import { badge } from "./parts.js";
import { guarded, refit } from "./steady.js";

export const STATES = {
  offered: ["warn", "Waiting"],
  provisioning: ["info moving", "Provisioning"],
  activating: ["info moving", "Starting"],
  stuck: ["bad moving", "Stuck"],
  active: ["info", "Active"],
  completed: ["good", "Completed"],
  failed: ["bad", "Failed"],
  stopped: ["plain", "Stopped"],
  rejected: ["plain", "Rejected"],
  withdrawn: ["plain", "Withdrawn"],
  expired: ["plain", "Expired"],
  superseded: ["plain", "Superseded"],
};
const MOVING_PACE_MS = 500;

export const stateBadge = (state, stuck) => badge(...STATES[stuck ? "stuck" : state]);
export const stateOf = ({ handoff }) => handoff.stage ?? handoff.status;
export const isMoving = (card) => ["provisioning", "activating"].includes(stateOf(card));
export const needsAPerson = (card) => !card.gone && card.needsAPerson;
export const pathOf = ({ handoff }) =>
  `${sessionPath(handoff.projectId, handoff.sessionId)}/handoffs/${handoff.id}`;
export const elementOf = (id) => document.getElementById(`handoff-${id}`);

/** Not every change of stage is an event, so a page looks more often while one is expected. */
export const paceFor = (cards) =>
  cards.some((card) => !card.gone && isMoving(card) && !card.stuck) && MOVING_PACE_MS;

export function reveal(id) {
  guarded(() => {
    elementOf(id)?.focus({ preventScroll: true });
    elementOf(id)?.scrollIntoView({ block: "nearest" });
  });
}

/** After a choice of the user's that changes the card's height. */
export function reshape(view, id) {
  view.redraw();
  refit(elementOf(id));
}
