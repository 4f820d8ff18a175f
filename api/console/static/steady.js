// Nothing that acts moves under the pointer by itself. Every redraw goes through here:
//
// 1. A card keeps its height, whatever happens to its handoff. (Lists keep their order: see lists.js.)
// 2. If something else grows or shrinks, the page scrolls to keep the control under the pointer in place.
// 3. A control that still ends up under a resting pointer, as after a click that changes the page, does
//    not take the next click.

import { draw } from "./dom.js";
import { notice } from "./parts.js";

const CONTROLS = "a, button, summary, input, select, textarea";
// A hand that means to keep still, or a finger that taps twice, strays less than this.
const STRAY_PX = 24;
// What changes this soon after a click or a keystroke is what the user asked for.
const ASKED_MS = 1500;
// A refused click starts a pause this long, so that a run of clicks is refused whole.
const PAUSE_MS = 1500;
const HINT_MS = 5000;

let pointer;
let intruder;
let askedAt = -Infinity;
let hintTimer;

const box = (element) => element.getBoundingClientRect();
const underPointer = () => pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(CONTROLS);

/** For a change that the user did not ask for, or may not have. */
export function steadily(root, change) {
  guarded(() => {
    const anchor = performance.now() - askedAt > ASKED_MS && underPointer();
    const top = anchor && box(anchor).top;
    holdCards(root);
    change();
    if (anchor && root.contains(anchor)) putBack(root, anchor, top);
  });
}

/** For a change that is meant to move things. */
export function guarded(change) {
  const before = underPointer();
  change();
  const control = underPointer();
  if (control && control !== before) intruder = { control, ...pointer, until: Infinity };
}

/** The user has opened or closed a part of this card, so it takes the height that it needs. */
export function refit(card) {
  guarded(() => card?.removeAttribute("style"));
}

export function startAfresh(root) {
  root.removeAttribute("style");
  window.scrollTo(0, 0);
}

/** A card never shrinks, and grows only while that pushes no control that is in sight. */
function holdCards(root) {
  const inSight = [...root.querySelectorAll(CONTROLS)]
    .map(box)
    .filter(({ top, bottom }) => bottom > 0 && top < innerHeight);
  const cards = [...root.querySelectorAll(".card")].map((card) => ({
    style: card.style,
    height: box(card).height,
    foot: box(card.lastElementChild),
  }));
  for (const { style, height, foot } of cards) {
    const wouldPush = inSight.some((control) => control.top >= foot.top && control.left < foot.right);
    style.minHeight = `${height}px`;
    style.maxHeight = wouldPush ? `${height}px` : "";
  }
}

/** Where the page is too short to scroll that far, it gets room at that end. */
function putBack(root, anchor, top) {
  const drift = box(anchor).top - top;
  if (Math.abs(drift) < 1) return;
  const wanted = scrollY + drift;
  if (wanted < 0) root.style.marginTop = `${parseFloat(root.style.marginTop || 0) - wanted}px`;
  root.style.minHeight = `${wanted + innerHeight - root.offsetTop}px`;
  window.scrollTo(scrollX, wanted);
}

function follow({ clientX: x, clientY: y }) {
  pointer = { x, y };
  if (!intruder) return;
  const hasLeft = Math.hypot(x - intruder.x, y - intruder.y) > STRAY_PX;
  if (hasLeft || underPointer() !== intruder.control) intruder = null;
}

function judge(event) {
  const now = performance.now();
  const byKeyboard = event.detail === 0;
  if (byKeyboard || !intruder?.control.contains(event.target) || now > intruder.until) {
    askedAt = now;
    return hint();
  }
  event.preventDefault();
  event.stopPropagation();
  intruder.until = now + PAUSE_MS;
  hint("The page changed under the pointer, so that click did nothing. Check, then click again.");
}

function hint(text) {
  draw(document.getElementById("hint"), text && notice("warn", text));
  clearTimeout(hintTimer);
  if (text) hintTimer = setTimeout(hint, HINT_MS);
}

let width = innerWidth;
window.addEventListener("resize", () => {
  // A phone's address bar changes only the height.
  if (width !== innerWidth) document.querySelectorAll(".card").forEach(refit);
  width = innerWidth;
});
window.addEventListener("pointermove", follow, true);
window.addEventListener("pointerdown", follow, true);
window.addEventListener("click", judge, true);
// A key that is held down acts once.
window.addEventListener(
  "keydown",
  (event) =>
    event.repeat && event.key === "Enter" && !event.target.matches("textarea") && event.preventDefault(),
  true,
);
window.addEventListener("input", () => (askedAt = performance.now()), true);
