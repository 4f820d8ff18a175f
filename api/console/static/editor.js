// Changing an offer's context: field by field, or as JSON. `edits` is `{fields}` or `{json}`, as typed.

import { h } from "./dom.js";
import { isNull, parse, stringify } from "./json.js";
import { button, field, muted, theirs } from "./parts.js";
import { difference } from "./reading.js";

const MOST_FIELDS = 30;
// The one field of a context that is a string.
const WHOLE = "";

const hasFields = (context) =>
  typeof context === "string" || (context instanceof Map && context.size > 0 && context.size <= MOST_FIELDS);
const fieldsOf = (context) => (context instanceof Map ? context : new Map([[WHOLE, context]]));
const asJson = (context) => (isNull(context) ? "{}" : stringify(context, ""));

export const noEdits = (context) => (hasFields(context) ? { fields: [] } : { json: asJson(context) });

function parsed(text, what) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`${what} is not valid JSON, where text takes double quotes. ${error.message}`);
  }
}

/** The context with the edits. A field that was not touched stays exactly as it is. */
export function edited(context, edits) {
  if (edits.json !== undefined) {
    const whole = parsed(edits.json, "The context");
    // The server takes null for "no change", and would start the agent with the old context.
    if (isNull(whole)) throw new Error("A context cannot be changed to null. For an empty one, write {}.");
    return isNull(context) && whole.size === 0 ? context : whole;
  }
  if (!edits.fields.length) return context;
  const fields = new Map(fieldsOf(context));
  for (const { name, text, isText } of edits.fields)
    fields.set(name, isText ? text : parsed(text, `“${name}”`));
  return fields.size === 1 && fields.has(WHOLE) && !(context instanceof Map) ? fields.get(WHOLE) : fields;
}

export function editor(context, edits, onEdit) {
  let result;
  let mistake;
  try {
    result = edited(context, edits);
  } catch (error) {
    mistake = error.message;
  }
  const asFields = edits.json === undefined;
  const toJson = {
    kind: "quiet slim",
    inert: Boolean(mistake),
    onclick: () => onEdit({ json: asJson(result) }),
  };
  const whole = {
    class: "code",
    spellcheck: "false",
    oninput: ({ target }) => onEdit({ json: target.value }),
  };
  return h(
    "fieldset",
    { class: "editor" },
    h("legend", { class: "unseen" }, "The context"),
    h(
      "div",
      { class: "section-head" },
      h("h4", null, "Edit the context"),
      asFields && button("Edit as JSON", toJson),
    ),
    asFields
      ? [...fieldsOf(context)].map(([name, value]) => fieldEditor(name, value, edits.fields, onEdit))
      : h("textarea", { ...whole, "aria-label": "Context as JSON", current: edits.json }),
    mistake
      ? h("p", { class: "mistake" }, mistake)
      : difference(context, result) || muted("Nothing is changed yet."),
  );
}

function fieldEditor(name, value, fields, onEdit) {
  const isText = typeof value === "string";
  const current = fields.find((each) => each.name === name)?.text ?? (isText ? value : stringify(value, ""));
  const others = fields.filter((each) => each.name !== name);
  const oninput = ({ target }) => onEdit({ fields: [...others, { name, text: target.value, isText }] });
  const input = h("textarea", {
    rows: 1,
    class: !isText && "code",
    spellcheck: String(isText),
    current,
    oninput,
  });
  return field(theirs(name || "Text"), input, !isText && "(JSON)");
}
