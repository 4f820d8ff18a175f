// A session as a picture: a box for each agent and task, and an arrow for who handed to whom.
// The server gives each box its column and row, which never change.

import { h } from "./dom.js";
import { button, duration, muted, panel, theirs } from "./parts.js";
import { STATES } from "./states.js";
import { guarded } from "./steady.js";

const BOX = { width: 176, height: 68 };
const GAP = { x: 48, y: 28 };
const MARGIN = 6;
const MOST_ROWS_AT_FIRST = 3;
const HEAD = 6;

const left = ({ column }) => MARGIN + column * (BOX.width + GAP.x);
const top = ({ row }) => MARGIN + row * (BOX.height + GAP.y);
const heightOf = (rows) => top({ row: rows });

export function flow(view, { boxes, arrows, isPartial }, onChoose) {
  const rows = Math.max(1, ...boxes.map(({ row }) => row + 1));
  const width = left({ column: Math.max(0, ...boxes.map(({ column }) => column + 1)) }) - GAP.x + MARGIN;
  // Its height changes only at the user's wish, because the cards are below it.
  if (!view.state.has("flow rows")) view.state.set("flow rows", Math.min(rows, MOST_ROWS_AT_FIRST));
  const shown = view.state.get("flow rows");
  const expand = { kind: "quiet slim", key: "expand", onclick: () => view.set("flow rows", rows) };
  const size = `width: ${Math.max(width, 0)}px; height: ${heightOf(rows)}px`;
  const picture = h(
    "div",
    { class: "canvas", style: size },
    h(
      "svg",
      { "aria-hidden": true, style: size },
      arrows.map((each) => line(boxes[each.source], boxes[each.target], each)),
    ),
    h(
      "ol",
      null,
      boxes.map((each, index) => {
        const sources = arrows
          .filter(({ target }) => target === index)
          .map(({ source }) => boxes[source].name);
        return box(each, [...new Set(sources)], onChoose);
      }),
    ),
  );
  return panel(
    "Flow",
    rows > shown
      ? button(`Show all ${rows} rows`, expand)
      : isPartial && h("span", { class: "muted" }, "Only the latest work"),
    h(
      "div",
      { id: "flow", class: "flow", style: `height: ${heightOf(shown)}px` },
      boxes.length
        ? picture
        : muted("Once an agent is started or offered work, this shows who handed to whom."),
    ),
  );
}

/** A wide picture opens where the work now is. */
export function showLatest() {
  guarded(() => {
    document.querySelector("#flow [data-latest]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    window.scrollTo(0, 0);
  });
}

function box(each, sources, onChoose) {
  const { cardId, name, task, state, rounds, startedAt, endedAt, output } = each;
  const style = `left: ${left(each)}px; top: ${top(each)}px; width: ${BOX.width}px; height: ${BOX.height}px`;
  if (!cardId) return h("li", { style }, h("div", { class: "box origin" }, h("strong", null, theirs(name))));
  const [tone, word] = STATES[each.stuck ? "stuck" : state];
  const props = {
    type: "button",
    class: `box ${tone}`,
    "data-latest": each.isLatest,
    onclick: () => onChoose(cardId),
  };
  return h(
    "li",
    { style },
    h(
      "button",
      { ...props, title: [name, task, output].filter(Boolean).join("\n") },
      h(
        "span",
        { class: "name" },
        h("strong", null, theirs(name)),
        task && h("span", { class: "one-line" }, " ", theirs(task)),
        rounds > 1 && h("span", { class: "round" }, ` Round ${rounds}`),
      ),
      h(
        "span",
        { class: "how" },
        " ",
        h("span", null, word),
        startedAt && ` · ${duration(startedAt, endedAt)}`,
      ),
      output && h("span", { class: "one-line" }, " ", theirs(output)),
      sources.length > 0 && h("span", { class: "unseen" }, ` From ${sources.join(", ")}`),
    ),
  );
}

/** Forwards from side to side, and straight to a neighbour in its column. Back, as in a loop, from underneath. */
function line(from, to, { times, taken }) {
  const goesOn = to.column > from.column;
  let path;
  let tip;
  let middle;
  if (goesOn) {
    const [x1, y1] = [left(from) + BOX.width, top(from) + BOX.height / 2];
    const [x2, y2] = [left(to) - 1, top(to) + BOX.height / 2];
    const turn = x2 - GAP.x;
    path = `M${x1} ${y1}H${turn}C${turn + 26} ${y1} ${x2 - 32} ${y2} ${x2 - HEAD} ${y2}`;
    tip = `M${x2} ${y2}l${-HEAD} -4v8z`;
    middle = [x2 - GAP.x / 2, y2 - 8];
  } else if (to.column === from.column && Math.abs(to.row - from.row) === 1) {
    const down = to.row - from.row;
    const x = left(from) + BOX.width * (0.5 - down * 0.2);
    const y = down > 0 ? top(to) - 1 : top(to) + BOX.height + 1;
    path = `M${x} ${y - down * GAP.y}V${y - down * HEAD}`;
    tip = `M${x} ${y}l-4 ${-down * HEAD}h8z`;
    middle = [x + 14, y - (down * GAP.y) / 2 + 4];
  } else {
    const [x1, y1] = [left(from) + BOX.width * 0.4, top(from) + BOX.height];
    const [x2, y2] = [left(to) + BOX.width * 0.6, top(to) + BOX.height + 1];
    const [low, bend] = [Math.max(y1, y2) + GAP.y * 0.6, Math.sign(x2 - x1) * 8];
    path = `M${x1} ${y1}V${low - 8}q0 8 ${bend} 8H${x2 - bend}q${bend} 0 ${bend} -8V${y2 + HEAD}`;
    tip = `M${x2} ${y2}l-4 ${HEAD}h8z`;
    middle = [(x1 + x2) / 2, low + 4];
  }
  return h(
    "g",
    { class: [goesOn ? "on" : "back", !taken && "untaken"].filter(Boolean).join(" ") },
    h("path", { d: path }),
    h("path", { d: tip, class: "tip" }),
    times > 1 && h("text", { x: middle[0], y: middle[1] }, `×${times}`),
  );
}
