// The URL's fragment is the whole state of a view: `#/jobs/ID/graph?stage=cloned`.

/**
 * @param {string} path
 * @param {Query} query
 */
export function withQuery(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? ""].flat().flatMap((value) => (value === "" ? [] : [[name, String(value)]])),
  );
  return pairs.length > 0 ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export function currentRoute() {
  const [path = "", ...search] = location.hash.replace(/^#?\/?/, "").split("?");
  return { path, query: new URLSearchParams(search.join("?")) };
}

/**
 * @param {{ id: string }} job
 * @param {string} tab
 * @param {Query} query
 */
export const jobLink = (job, tab = "", query = {}) => withQuery(`#/jobs/${job.id}${tab && `/${tab}`}`, query);

/**
 * The present URL with some parameters changed.
 * @param {Query} changes
 */
export function here(changes) {
  const { path, query } = currentRoute();
  const kept = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
  return withQuery(`#/${path}`, { ...kept, ...changes });
}

/**
 * Puts what a view shows already into the URL, without drawing it again.
 * @param {Query} changes
 */
export const remember = (changes) => history.replaceState(history.state, "", here(changes));

/** @param {string} link */
export function go(link) {
  if (location.hash === link) reload();
  else location.hash = link;
}

export const reload = () => void dispatchEvent(new HashChangeEvent("hashchange"));
