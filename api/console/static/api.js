// The HTTP API. Paths are relative, so the console also works under a proxy's prefix.

import { stringify } from "./json.js";

const READ_PATIENCE_MS = 10_000;
const WRITE_PATIENCE_MS = 20_000;
// After this long, the same request is a new wish and no second try.
const SECOND_TRY_MS = 300_000;
const FIELDS = { externalId: "repository", q: "search", confirm: "name" };
const PAGE_KEY = "handoff page key";

let shownUser;
// The Idempotency-Key of each write whose answer never came, by its path and body.
const unanswered = new Map();

const randomKey = () => crypto.getRandomValues(new Uint32Array(8)).join("-");

/** From now on, the server refuses any request that it would take for someone else's. */
export function actAs(userId) {
  shownUser = userId;
  unanswered.clear();
}

/** The cookie goes to every port of this host. It works only with this key, which no other port can read. */
export function makePageKey() {
  if (!pageKey()) localStorage.setItem(PAGE_KEY, randomKey());
}

const pageKey = () => localStorage.getItem(PAGE_KEY);

/** The address for a stream or a link, which can carry no header. */
export const keyedUrl = (path, query) => url(path, { ...query, pageKey: pageKey() });

export class ApiError extends Error {
  constructor(status, message, reason) {
    super(message);
    this.status = status;
    this.reason = reason;
  }

  /** The user whom the page shows is no longer the one who is signed in. */
  get userIsGone() {
    return this.status === 401 || this.reason === "user_changed";
  }

  /** Asking again will give the same answer. */
  get isFinal() {
    return this.status >= 400 && this.status < 500;
  }
}

async function request(method, path, body, headers) {
  const reads = method === "GET";
  let response;
  try {
    response = await fetch(path, {
      method,
      headers: {
        ...(body && { "Content-Type": "application/json" }),
        ...(shownUser && { "Handoff-Shown-User": encodeURIComponent(shownUser) }),
        ...(pageKey() && { "Handoff-Page-Key": pageKey() }),
        ...headers,
      },
      body,
      cache: "no-store",
      signal: AbortSignal.timeout(reads ? READ_PATIENCE_MS : WRITE_PATIENCE_MS),
    });
  } catch {
    throw new ApiError(
      0,
      reads ? "Handoff is not answering." : "No answer came, so this may not have been done.",
    );
  }
  if (response.status === 204) return null;
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  const message = answer?.message ? inPlainWords(answer) : `The server answered HTTP ${response.status}.`;
  throw new ApiError(response.status, message, answer?.reason);
}

function inPlainWords({ message, field }) {
  if (!field) return message;
  const name = FIELDS[field] ?? field.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  const cause = message.slice(`${field}: `.length).replace(/\.?$/, ".");
  const limit = cause.match(/should have at most (\d+) characters/)?.[1];
  if (limit) return `The ${name} is too long: it may have ${Number(limit).toLocaleString("en")} characters.`;
  if (cause.includes("should have at least 1 character")) return `The ${name} must not be blank.`;
  return cause.startsWith("must ") ? `The ${name} ${cause}` : `Check the ${name}: ${cause}`;
}

/** Sent again after its answer was lost, a write has the same key, so the server does it once. */
async function write(method, path, fields, headers) {
  const body = stringify(new Map(Object.entries(fields).filter(([, value]) => value !== undefined)));
  const wish = `${path} ${body}`;
  if (!(Date.now() < unanswered.get(wish)?.until)) {
    unanswered.set(wish, { key: randomKey(), until: Date.now() + SECOND_TRY_MS });
  }
  try {
    const answer = await request(method, path, body, {
      "Idempotency-Key": unanswered.get(wish).key,
      ...headers,
    });
    unanswered.delete(wish);
    return answer;
  } catch (error) {
    if (error.isFinal) unanswered.delete(wish);
    throw error;
  }
}

export function url(path, query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value == null || value === "" ? [] : [[name, value]])),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const get = (path, query = {}) => request("GET", url(path, query));

export const post = (path, body = {}) => write("POST", path, body);

export const put = (path, body) => write("PUT", path, body);

/** Answers once the request is stored. The page then shows its effects as they come. */
export const begin = (path, body = {}) => write("POST", path, body, { Prefer: "respond-async" });

export const remove = (path, query = {}) => request("DELETE", url(path, query));

// The API's paths are the console's too, after `#/`.
export const workspacePath = (workspaceId) => `workspaces/${workspaceId}`;
export const projectPath = (projectId) => `projects/${projectId}`;
export const sessionPath = (projectId, sessionId) => `${projectPath(projectId)}/sessions/${sessionId}`;
export const provisioningPage = (projectId) => `#/${projectPath(projectId)}/provisioning`;
export const handoffPage = ({ projectId, sessionId, id }) =>
  `#/${sessionPath(projectId, sessionId)}?handoff=${id}`;
