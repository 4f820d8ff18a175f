// Small pieces that several pages share.

import { h } from "./dom.js";

const UNITS = Object.entries({ year: 31_536_000, month: 2_592_000, day: 86_400, hour: 3600, minute: 60 });
const relative = new Intl.RelativeTimeFormat("en");
const full = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/** Text that someone else wrote, kept from reordering the words around it. */
export const theirs = (text) => h("bdi", null, text);

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const sessionName = (name, id) => name ?? `Session ${id.slice(0, 8)}`;
export const secondsUntil = (moment) => (new Date(moment) - Date.now()) / 1000;

function distance(seconds) {
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  return unit && relative.format(Math.round(seconds / size), unit);
}

export function time(moment, text) {
  return h("time", { datetime: moment, title: full.format(new Date(moment)) }, text);
}

export const ago = (moment) => time(moment, distance(Math.min(0, secondsUntil(moment))) ?? "just now");
export const ahead = (moment) => time(moment, distance(secondsUntil(moment)) ?? "in under a minute");

/** From one moment to another, or to now. */
export function duration(from, to) {
  const seconds = Math.max(0, Math.round(((to ? new Date(to) : Date.now()) - new Date(from)) / 1000));
  if (seconds < 60) return seconds ? `${seconds} s` : "under 1 s";
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

export const muted = (...children) => h("p", { class: "muted" }, children);
export const link = (href, ...children) => h("a", { href }, children);
export const arrow = () => [
  h("span", { class: "arrow", "aria-hidden": true }, " → "),
  h("span", { class: "unseen" }, "to "),
];

/** A sentence of the server's, with the page that it points to. */
export const remark = ({ text, page, label }) => [text, page && [" ", link(page.slice(1), label)]];

export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

export function notice(tone, ...children) {
  return h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, children);
}

/**
 * An inert button keeps its place in the tab order, so that its description can be heard. The label is
 * its key, so that one button never turns into another.
 */
export function button(label, { kind = "", inert = false, onclick, type = "button", ...props } = {}) {
  // A double click acts once.
  const handler = (event) => void (inert || event.detail > 1 ? event.preventDefault() : onclick?.());
  return h(
    "button",
    { key: label, type, class: `button ${kind}`, "aria-disabled": inert, onclick: handler, ...props },
    label,
  );
}

export function empty(heading, advice, ...more) {
  return h("div", { class: "empty" }, h("h2", null, heading), h("p", null, advice), more);
}

export function meta(...items) {
  return h(
    "p",
    { class: "meta" },
    items.map((item) => item && h("span", null, item)),
  );
}

/** `trail` and `tabs` are pairs of address and name. */
export function pageHead({ trail, title, below, aside, tabs }) {
  const here = location.hash.split("?")[0].replace(/\/$/, "").toLowerCase();
  const tab = ([href, name]) => h("a", { href, "aria-current": href === here && "page" }, name);
  const step = ([href, name]) => link(href, theirs(name));
  return h(
    "header",
    { class: "page-head" },
    trail && h("nav", { class: "trail", "aria-label": "Breadcrumb" }, trail.map(step)),
    h("div", { class: "page-title" }, h("div", null, h("h1", null, theirs(title)), below), aside),
    tabs && h("nav", { class: "tabs", "aria-label": "Sections" }, tabs.filter(Boolean).map(tab)),
  );
}

export function sectionHead(title, aside) {
  return h("div", { class: "section-head" }, h("h2", null, title), aside);
}

export function panel(title, aside, ...children) {
  return h(
    "section",
    { class: "panel", "aria-label": title, tabindex: -1 },
    sectionHead(title, aside),
    children,
  );
}

export function facts(pairs, kind = "") {
  const rows = pairs.map((pair) => pair && [h("dt", null, pair[0]), h("dd", null, pair[1])]);
  return h("dl", { class: `facts ${kind}` }, rows);
}

export function field(label, control, hint) {
  const caption = h("span", null, label, hint && h("small", null, ` ${hint}`));
  return h("label", { class: "field" }, caption, control);
}

export function more(shown, total, onclick) {
  const label = `Show more (${number(total - shown)} left)`;
  return shown < total && button(label, { key: "more", kind: "quiet wide", onclick });
}

/** `choices` are pairs of value and name. */
export function select(props, choices) {
  return h(
    "select",
    props,
    choices.map(([value, name]) => h("option", { key: `option ${value}`, value }, name)),
  );
}

export const textInput = (name, props) => h("input", { name, autocomplete: "off", ...props });

/** Text to be taken elsewhere. A click selects all of it, where the browser gives the page no clipboard. */
export function copyable(view, text, what) {
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    view.set("copied", text);
  };
  const label = view.state.get("copied") === text ? "Copied" : "Copy";
  return h(
    "span",
    { class: "copyable" },
    h("code", { class: "address" }, text),
    navigator.clipboard &&
      button(label, { key: "copy", kind: "quiet slim", "aria-label": `${label} ${what}`, onclick: copy }),
  );
}
