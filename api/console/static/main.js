// Who is signed in, and which page the address names.

import { actAs, get, makePageKey, post, remove } from "./api.js";
import { auditPage } from "./audit.js";
import { draw, h } from "./dom.js";
import { dropAllDrafts, openDraftsOf } from "./drafts.js";
import { historyPage } from "./history.js";
import { inboxPage } from "./inbox.js";
import { keysPage } from "./keys.js";
import { projectMembersPage, workspaceMembersPage } from "./members.js";
import { button, empty, notice, theirs } from "./parts.js";
import { projectPage } from "./project.js";
import { projectsPage, workspacePage } from "./projects.js";
import { provisioningPage } from "./provisioning.js";
import { sessionPage } from "./session.js";
import { settingsPage } from "./settings.js";
import { guarded, startAfresh } from "./steady.js";
import { View } from "./view.js";
import { workspacesPage } from "./workspaces.js";

const PROJECT = "/projects/(?<projectId>[0-9a-f-]{36})";
const WORKSPACE = "/workspaces/(?<workspaceId>[0-9a-f-]{36})";
const ROUTES = [
  ["", inboxPage],
  ["/history", historyPage],
  ["/projects", projectsPage],
  [PROJECT, projectPage],
  [`${PROJECT}/provisioning`, provisioningPage],
  [`${PROJECT}/members`, projectMembersPage],
  [`${PROJECT}/keys`, keysPage],
  [`${PROJECT}/settings`, settingsPage],
  [`${PROJECT}/sessions/(?<sessionId>[0-9a-f-]{36})`, sessionPage],
  ["/workspaces", workspacesPage],
  [WORKSPACE, workspacePage],
  [`${WORKSPACE}/members`, workspaceMembersPage],
  [`${WORKSPACE}/audit`, auditPage],
];
const SECTIONS = { "": "Inbox", history: "History", projects: "Projects", workspaces: "Workspaces" };
// The address that asked for a sign-in. A link may be opened in another tab, so it is not kept in this one.
const WANTED = "handoff wanted page";
const WANTED_MS = 3_600_000;
const RETRY_MS = 3000;

const main = document.getElementById("main");
const otherTabs = new BroadcastChannel("sign-ins");
let me;
// Whom this tab showed, until the server said otherwise.
let replaced;
let view;
let retry;
let visits = 0;

async function visit() {
  const turn = ++visits;
  view?.close();
  clearTimeout(retry);
  const [path, ...search] = location.hash.slice(1).split("?");
  const query = Object.fromEntries(new URLSearchParams(search.join("?")));
  if (path === "/login") return signIn(query.token ?? "");
  let user;
  try {
    user = me ?? (await get("console/me"));
  } catch (error) {
    if (turn !== visits) return;
    if (error.status === 401) {
      if (path.length > 1 || search.length) {
        localStorage.setItem(
          WANTED,
          JSON.stringify({ address: location.hash, until: Date.now() + WANTED_MS }),
        );
      }
      return signedOut();
    }
    retry = setTimeout(visit, RETRY_MS);
    return show("Not answering", empty(error.message, "This page keeps trying by itself."));
  }
  if (turn !== visits) return;
  become(user, path);
  // Nobody goes on under another name without having seen that it changed.
  if (replaced && replaced.userId !== me.userId) show("Signed in as someone else", changeOfUser());
  else open(path, query);
  replaced = null;
}

/** The name in the bar and the name that requests are made in only ever change together. */
function become(user, path) {
  me = user;
  actAs(me?.userId);
  openDraftsOf(me?.userId);
  drawBar(path);
}

function userGone() {
  replaced = me;
  become(null);
  visit();
}

function open(path, query) {
  startAfresh(main);
  if (visits > 1) main.focus({ preventScroll: true });
  for (const [pattern, page] of ROUTES) {
    const found = path.match(new RegExp(`^${pattern}/?$`, "i"));
    if (found) return void (view = new View(main, page, { ...found.groups, query }, userGone));
  }
  show("Not found", empty("There is no such page", "Check the address.", inboxLink("Go to the inbox")));
}

async function signIn(token) {
  replaced = null;
  become(null);
  makePageKey();
  try {
    become(await post("console/login", { token }));
  } catch (error) {
    if (!error.isFinal) {
      retry = setTimeout(visit, RETRY_MS);
      return show("Signing in", empty(error.message, "This page keeps trying to sign you in."));
    }
    become(await get("console/me").catch(() => null));
    return show("Sign in", invitation(error.message, me && inboxLink(["Go on as ", theirs(me.userId)])));
  }
  otherTabs.postMessage("in");
  const wanted = JSON.parse(localStorage.getItem(WANTED));
  localStorage.removeItem(WANTED);
  location.replace(Date.now() < wanted?.until ? wanted.address : "#/");
}

async function signOut() {
  try {
    await remove("console/login");
  } catch (error) {
    return error.userIsGone ? userGone() : alert(`You are still signed in. ${error.message}`);
  }
  dropAllDrafts();
  otherTabs.postMessage("out");
  signedOut();
}

function signedOut() {
  view?.close();
  become(null);
  show("Sign in", invitation());
}

function changeOfUser() {
  return empty(
    ["This browser is now signed in as ", theirs(me.userId)],
    "That happened outside this tab, and nothing that you did here since then was recorded.",
    button(h("span", null, "Go on as ", theirs(me.userId)), { key: "go on", onclick: visit }),
  );
}

function invitation(problem, ...more) {
  return h(
    "div",
    { class: "panel sign-in" },
    h("h1", null, "Sign in"),
    problem && notice("bad", problem),
    h(
      "p",
      null,
      "Run this where Handoff runs, or ask its operator to. It prints a link that signs you in once, and brings you back to this page.",
    ),
    h("pre", null, "handoff login YOUR_USER_ID"),
    h("p", { class: "muted" }, "Behind an identity proxy, reload this page instead."),
    more,
  );
}

const inboxLink = (label) => h("a", { class: "button", href: "#/" }, h("span", null, label));

function show(title, content) {
  document.title = `${title} · Handoff`;
  guarded(() => {
    startAfresh(main);
    draw(main, content);
  });
}

function drawBar(path = "") {
  const here = path.split("/")[1] ?? "";
  const link = ([name, label]) =>
    h("a", { href: `#/${name}`, "aria-current": name === here && "page" }, label);
  draw(document.getElementById("nav"), me && Object.entries(SECTIONS).map(link));
  draw(
    document.getElementById("account"),
    me && h("span", { class: "user", title: me.userId }, theirs(me.userId)),
    me?.canSignOut && button("Sign out", { kind: "quiet", onclick: signOut }),
  );
}

window.addEventListener("hashchange", visit);
document.getElementById("skip").onclick = () => main.focus();
otherTabs.onmessage = () => {
  if (view && !view.signal.aborted) view.refresh();
  else if (me && !location.hash.startsWith("#/login")) userGone();
};
// Signing in from another tab lets this one go on to the page that it was asked for.
window.addEventListener("focus", () => me === null && !location.hash.startsWith("#/login") && visit());
visit();
