// Shows the page that the address names, and keeps it up to date.

import { act } from "./actions.js";
import "./booking-chart.js";
import { Drawing, element } from "./dom.js";
import "./fleet-map.js";
import { call, Failure, forgetToken, shareWithTabs, signIn, signOutEverywhere, token } from "./session.js";

const retryPause = 3000;
const typingPause = 150;

const app = element("#app", HTMLElement);
const main = element("main", HTMLElement);
const stale = element("#stale", HTMLElement);
const live = element("#live", HTMLInputElement);
const signInForm = element("#sign-in", HTMLFormElement);
const tokenInput = element("#token", HTMLInputElement);

let loading = new AbortController();
let timer = 0;
/** The address of the page on the screen, or "" if there is none. */
let shown = "";

/**
 * Only letters can name a page, so that no address makes the answer of another route into HTML.
 * @returns {{page: string, query: string}}
 */
function address() {
  const [, page = "fleet", query = ""] = /^#\/([a-z]+)(?:\?(.*))?$/.exec(location.hash) ?? [];
  return { page, query };
}

/** @param {"visit" | "update"} purpose An update keeps the focus, and what was typed or opened. */
async function load(purpose) {
  clearTimeout(timer);
  loading.abort();
  if (!token()) return showSignIn("");
  const { signal } = (loading = new AbortController());
  const { page, query } = address();
  const answer = await call(`pages/${page}?${query}`, { signal }).catch((/** @type {Failure} */ failure) => failure);
  if (signal.aborted) return;
  if (!(answer instanceof Failure)) {
    show(answer, purpose === "visit" || !shown.startsWith(`${page}?`));
    shown = `${page}?${query}`;
    timer = setTimeout(refresh, Number(element("#about", HTMLDataElement).dataset.rest));
  } else if (answer.status === 401) {
    forgetToken();
    showSignIn(answer.message);
  } else {
    showFailure(answer, shown === `${page}?${query}`);
    timer = setTimeout(refresh, retryPause);
  }
}

function refresh() {
  if (live.checked && !document.hidden && token()) load("update");
}

/**
 * @param {string} html
 * @param {boolean} afresh
 */
function show(html, afresh) {
  showApp();
  if (afresh) {
    main.innerHTML = html;
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  } else {
    morphdom(main, `<main>${html}</main>`, {
      childrenOnly: true,
      onBeforeElUpdated: needsUpdate,
      onBeforeElChildrenUpdated: (old) => !(old instanceof Drawing),
    });
  }
  const about = element("#about", HTMLDataElement);
  element("#user", HTMLElement).textContent = `${about.dataset.user} (${about.dataset.role})`;
  document.title = `${element("main h1", HTMLElement).textContent} · Berth`;
  for (const link of document.querySelectorAll("#top nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${about.value}` ? "page" : null;
  }
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 * @returns {boolean}
 */
function needsUpdate(old, fresh) {
  if (old instanceof HTMLDetailsElement) fresh.toggleAttribute("open", old.open);
  return !old.matches("input:focus, select:focus") && !old.isEqualNode(fresh);
}

/**
 * Through a passing failure, the page stays on the screen and is marked as old.
 * @param {Failure} failure
 * @param {boolean} onScreen
 */
function showFailure(failure, onScreen) {
  showApp();
  if (onScreen && failure.status !== 404) {
    stale.textContent = `This page is out of date. ${failure.message}`;
    return;
  }
  shown = "";
  main.replaceChildren(Object.assign(document.createElement("p"), { className: "empty", role: "alert", textContent: failure.message }));
}

function showApp() {
  app.hidden = false;
  signInForm.hidden = true;
  stale.textContent = "";
}

/** @param {string} refusal */
function showSignIn(refusal) {
  shown = "";
  main.replaceChildren();
  element("#confirm", HTMLDialogElement).close();
  app.hidden = true;
  signInForm.hidden = false;
  document.title = "Sign in · Berth";
  element("#refusal", HTMLElement).textContent = refusal;
  tokenInput.focus();
}

/** @param {HTMLFormElement} form */
function filter(form) {
  const query = new URLSearchParams();
  new FormData(form).forEach((value, name) => value && query.set(name, String(value)));
  history.replaceState(null, "", `#/${address().page}?${query}`);
  clearTimeout(timer);
  timer = setTimeout(() => load("update"), typingPause);
}

main.addEventListener("input", ({ target }) => {
  const form = target instanceof Element && target.closest("form.filter");
  if (form instanceof HTMLFormElement) filter(form);
});
main.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (event.submitter instanceof HTMLButtonElement) await act(event.submitter);
  load("update");
});
// Turning to another page of a list leaves the reader where they are.
main.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest(".pager a");
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", link.hash);
  load("update");
});
signInForm.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(tokenInput.value.trim());
  signInForm.reset();
  load("visit");
});
element("#sign-out", HTMLButtonElement).addEventListener("click", () => {
  signOutEverywhere();
  load("visit");
});
live.addEventListener("change", refresh);
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", () => load("visit"));
shareWithTabs(() => load("visit"));
load("visit");
