// Small pieces that several pages share.

import { projectPath } from "./api.js";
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

/** `trail` is the project that the page lies in, or empty for a project's own page. */
export function pageHead({ trail, title, below, aside }) {
  const links = trail && [
    h("a", { href: "#/projects" }, "Projects"),
    trail.map((project) => h("a", { href: `#/${projectPath(project.id)}` }, theirs(project.name))),
  ];
  return h(
    "header",
    { class: "page-head" },
    links && h("nav", { class: "trail", "aria-label": "Breadcrumb" }, links),
    h("div", { class: "page-title" }, h("div", null, h("h1", null, theirs(title)), below), aside),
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

/** What an agent wrote, as the server's pairs of name and text. */
export function written(fields) {
  return facts(
    fields.map(([name, text]) => [theirs(name), theirs(text)]),
    "written",
  );
}

export function field(label, control, hint) {
  const caption = h("span", null, label, hint && h("small", null, ` ${hint}`));
  return h("label", { class: "field" }, caption, control);
}

export function more(shown, total, onclick) {
  const label = `Show more (${number(total - shown)} left)`;
  return shown < total && button(label, { key: "more", kind: "quiet wide", onclick });
}
