// Calling the service.

import { showFault } from "./faults.js";

export const { root, api } = document.documentElement.dataset;
export const UNREACHABLE = "The service cannot be reached. See that it is running, and try again.";

// These never resolve: a form stays busy until its page has gone, so a second click does nothing.
export const goTo = (path) => new Promise(() => location.assign(root + path));
export const reload = () => new Promise(() => location.reload());

export async function call(url, options) {
  const reply = await fetch(url, options).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (!reply.ok) throw refusal(reply.status, await reply.json().catch(() => null));
  return reply;
}

export function post(url, body) {
  const headers = { "Content-Type": "application/json" };
  return call(url, { method: "POST", headers, body: JSON.stringify(body) });
}

export async function startJob(path, request) {
  return (await (await post(api + path, request)).json()).id;
}

export function refusal(status, problem) {
  if (status === 401) {
    const next = location.pathname.slice(root.length) + location.search;
    goTo(`/sign-in?${new URLSearchParams({ next })}`);
  }
  const message = problem?.detail ?? `The service answered with status ${status}. Try again.`;
  return Object.assign(new Error(message), { errors: problem?.errors });
}

/** Runs one submission at a time. The button is not disabled, since it would lose the focus. */
export function onSubmit(form, act) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    showFault(form, "");
    try {
      await act();
    } catch (error) {
      showFault(form, error.message, error.errors ?? []);
    } finally {
      form.ariaBusy = null;
    }
  });
}

/** Shows a share from 0 to 1, or without one, that work is going on. */
export function showWork(within, text, share) {
  const working = within.querySelector(".working");
  const bar = working.querySelector("progress");
  working.hidden = false;
  working.querySelector("span").textContent = share ? `${text}: ${Math.floor(100 * share)}%` : text;
  if (share) bar.value = share;
  else bar.removeAttribute("value");
}
