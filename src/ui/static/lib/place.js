// Where on the page the user was, for each entry of the browser's history.
// The browser cannot restore that itself, since a view has its height only once its data has come.

const PLACES = "coldcall.places";
const MOST_PLACES = 100;

/** @type {Map<string, number>} */
const places = new Map(JSON.parse(sessionStorage.getItem(PLACES) ?? "[]"));
/**
 * The entry whose view is on the page, whole.
 * @type {string | null}
 */
let shownEntry = null;

function currentEntry() {
  if (!history.state) history.replaceState(String(Math.random()), "");
  return String(history.state);
}

export function leavePlace() {
  if (shownEntry === null) return;
  places.delete(shownEntry);
  places.set(shownEntry, scrollY);
  sessionStorage.setItem(PLACES, JSON.stringify([...places].slice(-MOST_PLACES)));
  shownEntry = null;
}

/** Goes back to where the user left this entry, or else to what its URL points at. */
export function takePlace() {
  shownEntry = currentEntry();
  const top = places.get(shownEntry);
  if (top !== undefined) return scrollTo(0, top);
  const wanted = document.querySelector("[data-reveal]");
  const box = wanted?.getBoundingClientRect();
  if (box && (box.top < 0 || box.bottom > innerHeight))
    wanted?.scrollIntoView({ block: box.height > innerHeight ? "start" : "center" });
}

history.scrollRestoration = "manual";
addEventListener("pagehide", leavePlace);
