// JSON as it was written. The browser's own would round large numbers and reorder keys.
// An object is a Map, a list an Array and a string itself. Anything else is a Literal.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s{}[\],:]+/g;

export class Literal {
  constructor(text) {
    this.text = text;
  }
}

export const isNull = (value) => value instanceof Literal && value.text === "null";
export const isPlain = (value) => !(value instanceof Map || Array.isArray(value));

/** Throws the browser's SyntaxError where it is no JSON. */
export function parse(text) {
  JSON.parse(text);
  const tokens = text.match(TOKEN);
  let at = 0;
  function until(end, read) {
    const items = [];
    while (tokens[at] !== end) items.push(read());
    at += 1;
    return items;
  }
  function value() {
    const token = tokens[at++];
    if (token === "{") return new Map(until("}", () => [value(), value()]));
    if (token === "[") return until("]", value);
    return token.startsWith('"') ? JSON.parse(token) : new Literal(token);
  }
  return value();
}

/** On one line or, given a `margin`, indented from there. */
export function stringify(value, margin) {
  if (isPlain(value)) return value instanceof Literal ? value.text : JSON.stringify(value);
  const inner = margin === undefined ? undefined : `${margin}  `;
  const isList = Array.isArray(value);
  const parts = [...value].map((each) =>
    isList ? stringify(each, inner) : `${JSON.stringify(each[0])}: ${stringify(each[1], inner)}`,
  );
  const inside =
    inner && parts.length ? `\n${inner}${parts.join(`,\n${inner}`)}\n${margin}` : parts.join(", ");
  return isList ? `[${inside}]` : `{${inside}}`;
}

/** Each place where they differ. What is not there is `undefined`. */
export function changes(before, after, path = []) {
  if (before instanceof Map && after instanceof Map) {
    const names = [...new Set([...before.keys(), ...after.keys()])];
    return names.flatMap((name) => changes(before.get(name), after.get(name), [...path, name]));
  }
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return before.flatMap((each, index) => changes(each, after[index], [...path, `#${index + 1}`]));
  }
  return stringify(before) === stringify(after) ? [] : [{ path, before, after }];
}
