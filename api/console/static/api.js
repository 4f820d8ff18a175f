// The HTTP API. Paths are relative, so the console also works under a proxy's prefix.

const PATIENCE_MS = 20_000;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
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
      headers: { ...(body && { "Content-Type": "application/json" }), ...headers },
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
  throw new ApiError(response.status, answer?.message ?? `The server answered HTTP ${response.status}.`);
}

export function get(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value == null ? [] : [[name, value]])),
  );
  return request("GET", pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path);
}

export const post = (path, body = {}) => request("POST", path, body);

/** Answers once the request is stored. The page then shows its effects as they come. */
export const begin = (path, body = {}) => request("POST", path, body, { Prefer: "respond-async" });

export const remove = (path) => request("DELETE", path);

// The API's paths are the console's too, after `#/`.
export const projectPath = (projectId) => `projects/${projectId}`;
export const sessionPath = (projectId, sessionId) => `${projectPath(projectId)}/sessions/${sessionId}`;
export const provisioningPage = (projectId) => `#/${projectPath(projectId)}/provisioning`;
