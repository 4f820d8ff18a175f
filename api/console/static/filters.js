// Search, filters and paging. They live in the address, so reload, Back and a shared link keep them.

import { h } from "./dom.js";
import { field, select } from "./parts.js";

const TYPING_MS = 200;

/** A field for one parameter. A run of typing is one step back. */
export function typed(view, name, props) {
  const oninput = ({ target }) => {
    clearTimeout(view.state.get(`typing ${name}`));
    const go = () => {
      if (view.signal.aborted) return;
      const replace = Boolean(view.query[name]) && view.state.get("typed last") === name;
      view.state.set("typed last", name);
      view.navigate({ [name]: target.value, cursor: null }, { replace });
    };
    view.state.set(`typing ${name}`, setTimeout(go, TYPING_MS));
  };
  // Only its first value comes from the address: a later one would undo what has been typed since.
  if (!view.state.has(`first ${name}`)) view.state.set(`first ${name}`, view.query[name] ?? "");
  return h("input", {
    name,
    autocomplete: "off",
    current: view.state.get(`first ${name}`),
    oninput,
    ...props,
  });
}

export function searchBox(view, label, placeholder = label) {
  return typed(view, "q", { type: "search", class: "search", "aria-label": label, placeholder });
}

/** `choices` are pairs of value and name. The one in the address is always among them. */
export function chosen(view, name, label, any, choices) {
  const current = view.query[name] ?? "";
  const unlisted = current && !choices.some(([value]) => value === current) ? [[current, current]] : [];
  const onchange = ({ target }) => {
    view.state.delete("typed last");
    view.navigate({ [name]: target.value, cursor: null });
  };
  return field(label, select({ name, current, onchange }, [["", any], ...choices, ...unlisted]));
}

export const named = (things) => things.map(({ id, name }) => [id, name]);

export const days = (view) => [
  field("Since", typed(view, "since", { type: "date" })),
  field("Until", typed(view, "until", { type: "date" })),
];

/** The address has days, both included, on the user's own clock. The server takes moments. */
export function period({ since, until }) {
  const start = (day, later) => {
    const moment = new Date(`${day}T00:00`);
    moment.setDate(moment.getDate() + later);
    return Number.isNaN(moment.getTime()) ? day : moment.toISOString();
  };
  return { since: since && start(since, 0), until: until && start(until, 1) };
}

export const isFiltered = (view) => Object.values(view.query).some(Boolean);
export const withoutFilters = (label) =>
  h("a", { class: "button", href: location.hash.split("?")[0] }, label);

/** Links, so that the next page opens at its top. `previousCursor` is empty for the first page. */
export function pager(view, { previousCursor = null, nextCursor }, middle) {
  const turn = (label, cursor) =>
    cursor === null
      ? h("span", { class: "button", "aria-disabled": true }, label)
      : h("a", { class: "button", href: view.addressWith({ cursor }) }, label);
  // A pager that is on the page stays there.
  if (previousCursor !== null || nextCursor !== null) view.state.set("paged", true);
  return (
    view.state.has("paged") &&
    h(
      "nav",
      { class: "pager", "aria-label": "Pages" },
      turn("Previous", previousCursor),
      h("span", { class: "muted" }, middle),
      turn("Next", nextCursor),
    )
  );
}
