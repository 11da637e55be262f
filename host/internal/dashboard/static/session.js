// The token is kept for one tab of one origin, and is sent only in a header that this file sets.
// A cookie would also go to other ports of the same machine, and with other sites' requests.

const key = "berth-token";
const tabs = new BroadcastChannel(key);

/** @typedef {{type: "wanted"} | {type: "token", token: string} | {type: "signed-out"}} Message */

/** A refusal or a failure, in words for people. Its status is 0 if the server gave no answer. */
export class Failure extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @returns {string | null} */
export const token = () => sessionStorage.getItem(key);

/** @param {string} secret */
export const signIn = (secret) => sessionStorage.setItem(key, secret);

export const forgetToken = () => sessionStorage.removeItem(key);

/** @param {Message} message */
const tell = (message) => tabs.postMessage(message);

export function signOutEverywhere() {
  forgetToken();
  tell({ type: "signed-out" });
}

/**
 * Shares a sign-in with the dashboard's other tabs, so that a link can be opened in a new one.
 * @param {() => void} changed is called when one of them signs this tab in or out.
 */
export function shareWithTabs(changed) {
  tabs.onmessage = (/** @type {MessageEvent<Message>} */ { data }) => {
    const own = token();
    if (data.type === "wanted" && own) {
      tell({ type: "token", token: own });
    } else if (data.type === "token" && !own) {
      signIn(data.token);
      changed();
    } else if (data.type === "signed-out") {
      forgetToken();
      changed();
    }
  };
  if (!token()) tell({ type: "wanted" });
}

/**
 * Makes a request with the token, and returns the text of a success.
 * @param {string} url
 * @param {RequestInit} init
 * @returns {Promise<string>}
 * @throws {Failure}
 */
export async function call(url, init) {
  const headers = { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" };
  let response, text;
  try {
    response = await fetch(url, { ...init, headers, redirect: "manual" });
    text = await response.text();
  } catch {
    throw new Failure("The server does not answer.", 0);
  }
  if (response.type === "opaqueredirect") throw new Failure("Another server leads now: reload the page to go to it.", 0);
  if (response.ok) return text;
  const explained = response.headers.get("Content-Type") === "application/json";
  throw new Failure((explained && JSON.parse(text).message) || `The answer was status ${response.status}.`, response.status);
}
