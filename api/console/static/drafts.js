// What the user has typed and not sent. It outlives a page, a tab and a sign-in that runs out.

const PREFIX = "handoff draft ";
const KEPT_MS = 7 * 86_400_000;

const drafts = new Map();
let owner;

const stored = () => Object.keys(localStorage).filter((name) => name.startsWith(PREFIX));
const nameOf = (key) => `${PREFIX}${JSON.stringify([owner, key])}`;

export function openDraftsOf(userId) {
  if (userId !== owner) drafts.clear();
  owner = userId;
  for (const name of stored()) {
    const { at, draft } = JSON.parse(localStorage.getItem(name));
    if (Date.now() - at > KEPT_MS) localStorage.removeItem(name);
    else if (!drafts.has(name)) drafts.set(name, draft);
  }
}

export const draftOf = (key) => drafts.get(nameOf(key)) ?? {};

export function keepDraft(key, changes) {
  const draft = { ...draftOf(key), ...changes };
  drafts.set(nameOf(key), draft);
  try {
    localStorage.setItem(nameOf(key), JSON.stringify({ at: Date.now(), draft }));
  } catch {
    // The browser's store is full, so this one lasts only as long as the tab.
  }
}

export function dropDraft(key) {
  drafts.delete(nameOf(key));
  localStorage.removeItem(nameOf(key));
}

/** Whoever signs out leaves nothing behind for the next person at this browser. */
export function dropAllDrafts() {
  drafts.clear();
  for (const name of stored()) localStorage.removeItem(name);
}

/** The props of a field that keeps its text in the draft `key`, under `name`. */
export function drafted(view, key, name) {
  const oninput = ({ target }) => {
    keepDraft(key, { [name]: target.value });
    view.redraw();
  };
  return { name, current: draftOf(key)[name] ?? "", oninput };
}
