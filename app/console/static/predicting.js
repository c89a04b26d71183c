// Predicting one row from a form, or every row of a file.

import { api, call, onSubmit, post } from "./calls.js";
import { readQuery } from "./options.js";

export function question(form) {
  const inputs = [...form.querySelectorAll("[data-column]")];
  const answer = form.querySelector("[data-answer]");
  onSubmit(form, async () => {
    answer.replaceChildren();
    const columns = inputs.map((input) => JSON.parse(input.dataset.column));
    const reply = await post(form.dataset.url, { columns, data: [inputs.map(valueOf)] });
    answer.innerHTML = await reply.text();
    answer.scrollIntoView({ block: "nearest" });
  });
}

export function batch(form) {
  const notice = form.querySelector(".notice");
  onSubmit(form, async () => {
    const [file] = form.querySelector("[type=file]").files;
    const headers = { Accept: "text/csv", "Content-Type": "application/octet-stream" };
    const query = readQuery(form.querySelector("[data-options]"));
    const url = `${api}/models/${form.dataset.model}/predict?${query}`;
    notice.textContent = "";
    const reply = await call(url, { method: "POST", headers, body: file });
    notice.textContent = JSON.parse(reply.headers.get("X-Warnings") ?? "[]").join(" ");
    const href = URL.createObjectURL(await reply.blob());
    Object.assign(document.createElement("a"), { href, download: "predictions.csv" }).click();
  });
}

function valueOf(input) {
  if (input.value === "") return null;
  return input.type === "number" ? input.valueAsNumber : input.value;
}
