// A list that is on the page keeps its order: a row never leaves by itself, and a new one joins at the end.

import { get } from "./api.js";

// As many ids as fit in an address that every proxy takes.
const MAX_KEPT = 100;
const MAY_CHANGE = ["provisioning", "activating", "active", "failed"];

export const cardId = (card) => card.handoff.id;

/** The rows that are `shown`, as `found` now has them or else marked `gone`; then the new ones. */
export function inPlace(shown, found, idOf = (row) => row.id) {
  const rows = new Map(shown.map((row) => [idOf(row), { ...row, gone: true }]));
  for (const row of found) rows.set(idOf(row), row);
  return [...rows.values()];
}

/** What has become of the cards that are `shown` and no longer `found`, where the user may still know. */
export async function departed(shown, found) {
  const ids = new Set(found.map(cardId));
  const missing = shown.filter((card) => !ids.has(cardId(card)) && !card.gone);
  const keep = missing
    .filter(({ handoff, needsAPerson }) => needsAPerson || MAY_CHANGE.includes(handoff.stage))
    .toSorted((a, b) => (a.handoff.stage === "active") - (b.handoff.stage === "active"))
    .slice(0, MAX_KEPT)
    .map(cardId);
  const kept = keep.length ? await get("console/cards", { id: keep }) : [];
  return [...kept, ...missing.filter((card) => !keep.includes(cardId(card)))];
}

/** The rows of a list with filters. They start afresh when the address changes. */
export class Rows {
  #query;
  all = [];

  /** Those that are on the page for this `query`. */
  for(query) {
    return query === this.#query ? this.all : [];
  }

  update(query, found, idOf) {
    this.all = inPlace(this.for(query), found, idOf);
    this.#query = query;
  }
}

/** Every item of one of the API's paged lists. */
export async function everything(path) {
  const items = [];
  let cursor;
  do {
    const page = await get(path, { cursor, limit: 200 });
    items.push(...page.items);
    cursor = page.nextCursor;
  } while (cursor);
  return items;
}
