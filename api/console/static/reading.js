// A context, an output or a payload, laid out for reading. Every string in it stays text.

import { h } from "./dom.js";
import { changes, isNull, isPlain, parse, stringify } from "./json.js";
import { facts, theirs } from "./parts.js";

// With more values than this, laying them out would stall the page.
const MOST_VALUES = 1500;
const MOST_CHANGES = 100;
const MOST_COLUMNS = 6;
const REMEMBERED = 200;

const parsed = new Map();

/** Pages are drawn again every few seconds, and a context may be a megabyte long. */
export function valueOf(json) {
  if (parsed.size > REMEMBERED) parsed.clear();
  if (!parsed.has(json)) parsed.set(json, parse(json));
  return parsed.get(json);
}

export const saysNothing = (value) => isNull(value) || value?.size === 0;

const sizeOf = (value) =>
  isPlain(value) ? 1 : [...value.values()].reduce((sum, each) => sum + sizeOf(each), 1);

export function reading(value) {
  const content = sizeOf(value) > MOST_VALUES ? h("code", null, stringify(value, "")) : laidOut(value);
  return h("div", { class: "written" }, content);
}

function laidOut(value) {
  if (typeof value === "string" && value.trim()) return theirs(value);
  if (isPlain(value) || ![...value.values()].length) return h("code", null, stringify(value));
  if (value instanceof Map) return facts([...value].map(([name, each]) => [theirs(name), laidOut(each)]));
  if (isTable(value)) return table(value);
  return h(
    "ul",
    null,
    value.map((each) => h("li", null, laidOut(each))),
  );
}

function isTable(rows) {
  const shape = (row) => row instanceof Map && [...row.values()].every(isPlain) && stringify([...row.keys()]);
  const first = rows[0].size > 0 && rows[0].size <= MOST_COLUMNS && shape(rows[0]);
  return first && rows.length > 1 && rows.every((row) => shape(row) === first);
}

function table(rows) {
  const line = (tag, cells, props) =>
    h(
      "tr",
      null,
      [...cells].map((cell) => h(tag, props, laidOut(cell))),
    );
  return h(
    "table",
    null,
    h("thead", null, line("th", rows[0].keys(), { scope: "col" })),
    h(
      "tbody",
      null,
      rows.map((row) => line("td", row.values())),
    ),
  );
}

/** Strings keep their quotes here, so that 5 turning into "5" can be seen. */
export function difference(before, after) {
  const found = changes(isNull(before) && after instanceof Map ? new Map() : before, after);
  const text = (value) => (typeof value === "string" ? `“${value}”` : stringify(value));
  const side = (tag, word, value) =>
    value !== undefined && h(tag, null, h("span", { class: "unseen" }, ` ${word} `), theirs(text(value)));
  const row = (change) =>
    h(
      "li",
      null,
      h("span", { class: "path" }, theirs(change.path.join(" › ") || "All of it")),
      h("span", { class: "sides" }, side("del", "was", change.before), side("ins", "is now", change.after)),
    );
  const others =
    found.length > MOST_CHANGES && h("li", null, `and ${found.length - MOST_CHANGES} more changes`);
  return (
    found.length > 0 &&
    h("ul", { class: "changes", "aria-label": "Changes" }, found.slice(0, MOST_CHANGES).map(row), others)
  );
}
