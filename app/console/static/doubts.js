// The doubtful rows: listing more, opening their neighbours, and accepting suggested labels.

import { api, call, goTo, onSubmit, post, startJob } from "./calls.js";
import { element, showFault } from "./faults.js";

export function mending(form) {
  const request = JSON.parse(form.dataset.request);
  const ticked = () => [...form.querySelectorAll("[data-change]:checked")];
  const submit = form.querySelector("[data-retrain]");
  form.addEventListener("change", () => {
    submit.hidden = !ticked().length;
    submit.textContent = `Accept ${ticked().length} and retrain`;
  });
  onSubmit(form, async () => {
    const set = ticked().map((box) => JSON.parse(box.dataset.change));
    const reply = await post(`${api}/datasets/${request.dataset_id}/revisions`, { set });
    const { id } = await reply.json();
    const job = await startJob("/jobs", { ...request, dataset_id: id }).catch(async (error) => {
      await call(`${api}/datasets/${id}`, { method: "DELETE" });
      throw error;
    });
    await goTo(`/jobs/${job}`);
  });
}

/** The next page joins the table, so that ticks on earlier rows stay. */
export function more(button) {
  const form = button.closest("form");
  button.addEventListener("click", async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      const page = element("div", { innerHTML: await (await call(button.dataset.url)).text() });
      const added = [...page.querySelectorAll("tbody"), page.querySelector("[data-paging]")];
      form.querySelector("table").append(...added.slice(0, -1));
      form.querySelector("[data-paging]").replaceWith(added.at(-1));
      for (const each of added) each.dispatchEvent(new Event("fetched", { bubbles: true }));
      added[0].querySelector("button, input")?.focus({ preventScroll: true });
    } catch (error) {
      button.ariaBusy = null;
      showFault(form, error.message);
    }
  });
}

export function neighbors(opener) {
  const row = opener.closest("tr");
  opener.addEventListener("click", async () => {
    const opening = opener.ariaExpanded === "false";
    opener.ariaExpanded = String(opening);
    row.parentElement.replaceChildren(row);
    opener.focus();
    if (!opening) return;
    const waiting = row.parentElement.insertRow();
    const note = Object.assign(waiting.insertCell(), { colSpan: 100, textContent: "Loading" });
    try {
      const rows = await (await call(opener.dataset.url)).text();
      if (waiting.isConnected) waiting.outerHTML = rows;
    } catch (error) {
      note.textContent = error.message;
    }
  });
}
