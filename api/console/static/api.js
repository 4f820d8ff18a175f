// The HTTP API. Paths are relative, so the console also works under a proxy's prefix.

const PATIENCE_MS = 20_000;
const PAGE_KEY = "handoff page key";

let shownUser;

/** From now on, the server refuses any request that it would take for someone else's. */
export function actAs(userId) {
  shownUser = userId;
}

/** The cookie goes to every port of this host. It works only with this key, which no other port can read. */
export function makePageKey() {
  if (!pageKey()) localStorage.setItem(PAGE_KEY, crypto.getRandomValues(new Uint32Array(8)).join("-"));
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
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
  } catch {
    throw new ApiError(0, "Handoff is not answering.");
  }
  if (response.status === 204) return null;
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  const message = answer?.message ?? `The server answered HTTP ${response.status}.`;
  throw new ApiError(response.status, message, answer?.reason);
}

function url(path, query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value == null ? [] : [[name, value]])),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const get = (path, query = {}) => request("GET", url(path, query));

export const post = (path, body = {}) => request("POST", path, body);

/** Answers once the request is stored. The page then shows its effects as they come. */
export const begin = (path, body = {}) => request("POST", path, body, { Prefer: "respond-async" });

export const remove = (path) => request("DELETE", path);

// The API's paths are the console's too, after `#/`.
export const projectPath = (projectId) => `projects/${projectId}`;
export const sessionPath = (projectId, sessionId) => `${projectPath(projectId)}/sessions/${sessionId}`;
export const provisioningPage = (projectId) => `#/${projectPath(projectId)}/provisioning`;
