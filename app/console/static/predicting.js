// Predicting one row from a form, every row of a file, or a stored table.

import { api, call, goTo, onSubmit, post, startJob } from "./calls.js";
import { element, showFault } from "./faults.js";
import { optionsOfAFile, parseNumber, readOptions, readQuery } from "./options.js";

export function question(form) {
  const inputs = [...form.querySelectorAll("[data-column]")];
  const answer = form.querySelector("[data-answer]");
  let edits = 0;
  form.addEventListener("input", () => {
    edits += 1;
    answer.replaceChildren();
  });
  onSubmit(form, async () => {
    answer.replaceChildren();
    const asked = edits;
    const columns = inputs.map((input) => JSON.parse(input.dataset.column));
    const reply = await post(form.dataset.url, { columns, data: [inputs.map(valueOf)] });
    const html = await reply.text();
    if (asked !== edits) return;
    answer.innerHTML = html;
    answer.scrollIntoView({ block: "nearest" });
  });
}

export function batch(form) {
  const notice = form.querySelector(".notice");
  const picker = form.querySelector("[type=file]");
  const reading = optionsOfAFile(form.querySelector("[data-reading]"));
  picker.addEventListener("change", reading.forget);
  form.addEventListener("input", () => (notice.textContent = ""));
  onSubmit(form, async () => {
    const headers = { Accept: "text/csv", "Content-Type": "application/octet-stream" };
    const url = `${api}/models/${form.dataset.model}/predict`;
    const query = [...form.querySelectorAll("[data-options]")].flatMap((all) => [...readQuery(all)]);
    reading.sent();
    notice.textContent = "";
    const body = picker.files[0];
    const reply = await call(`${url}?${new URLSearchParams(query)}`, { method: "POST", headers, body });
    notice.textContent = JSON.parse(reply.headers.get("X-Warnings") ?? "[]").join(" ");
    const href = URL.createObjectURL(await reply.blob());
    element("a", { href, download: "predictions.csv" }).click();
  });
}

export function scoring(form) {
  const table = form.querySelector("[data-option=dataset_id] select");
  const keep = form.querySelector("[data-option=keep]");
  table.addEventListener("change", async () => {
    const chosen = table.value;
    keep.hidden = true;
    keep.querySelector(".ticks").replaceChildren();
    if (!chosen) return;
    try {
      const { columns } = await (await call(`${api}/datasets/${JSON.parse(chosen)}`)).json();
      if (chosen !== table.value) return;
      keep.querySelector(".ticks").replaceChildren(...columns.map(tick));
      keep.hidden = false;
    } catch (error) {
      showFault(form, error.message);
    }
  });
  onSubmit(form, async () => {
    await goTo(`/jobs/${await startJob(`/models/${form.dataset.model}/scorings`, readOptions(form))}`);
  });
}

function tick({ name }) {
  const box = element("input", { type: "checkbox", value: JSON.stringify(name) });
  return element("label", {}, box, ` ${name}`);
}

function valueOf(input) {
  const written = input.value.trim();
  if (written === "") return null;
  const value = "numeric" in input.dataset ? parseNumber(written) : input.value;
  if (value !== undefined) return value;
  const detail = "Write a number with no thousands separator, such as 1200.5.";
  throw Object.assign(new Error(detail), { errors: [{ field: input.closest(".field"), detail }] });
}
