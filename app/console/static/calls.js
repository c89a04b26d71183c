// Calling the service, and showing what it refuses.

import { setOption } from "./options.js";

export const { root, api } = document.documentElement.dataset;
export const UNREACHABLE = "The service cannot be reached. See that it is running, and try again.";

export function goTo(path) {
  location.assign(root + path);
}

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

export function refusal(status, problem) {
  if (status === 401) goTo("/sign-in");
  return new Error(problem?.detail ?? `The service answered with status ${status}. Try again.`);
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
      showFault(form, error.message);
    } finally {
      form.ariaBusy = null;
    }
  });
}

export function showFault(within, message) {
  const pieces = message.split(/`([^`]+)`/).map((text, index) => {
    return index % 2 ? codeOrRemedy(within, text, () => within.requestSubmit()) : text;
  });
  const fault = within.querySelector(".fault");
  fault.replaceChildren(...pieces.filter(Boolean));
  markOptionsNamed(within, message);
  if (message) fault.scrollIntoView({ block: "nearest" });
}

/** Where the form has that option, `name=value` is a button that sets it and then goes on. */
export function codeOrRemedy(form, text, goOn) {
  const code = Object.assign(document.createElement("code"), { textContent: text });
  const [, name, value] = text.match(/^(\w+)=(.+)$/) ?? [];
  const field = form.querySelector(`[data-option="${name}"]`);
  if (!field) return code;
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.append(code);
  button.addEventListener("click", () => {
    setOption(field, value);
    goOn(field);
  });
  return button;
}

/** A refusal names the options that would settle it, as `name`, `name=value` or 'path.name'. */
function markOptionsNamed(within, message) {
  const named = [];
  for (const field of within.querySelectorAll("[data-option]")) {
    const name = field.dataset.option;
    const isNamed = new RegExp(`\`${name}[\`=]|(^|[.'])${name}('| is )`).test(message);
    if (field.classList.toggle("named", isNamed)) named.push(field);
  }
  for (const details of within.querySelectorAll("details")) {
    details.open ||= named.some((field) => details.contains(field));
  }
  named[0]?.querySelector("input, select, textarea")?.focus({ preventScroll: true });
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
