// An element says in `data-does` which of these brings it to life.

import { call, goTo, onSubmit, api } from "./calls.js";
import { chart, neighbors, part } from "./fetched.js";
import { job } from "./job.js";
import { batch, question } from "./predicting.js";
import { training } from "./training.js";
import { upload } from "./upload.js";

function deletion(form) {
  onSubmit(form, async () => {
    if (!confirm(form.dataset.question)) return;
    await call(api + form.dataset.path, { method: "DELETE" });
    goTo(form.dataset.afterwards);
  });
}

function tabs(group) {
  const choices = group.querySelectorAll("[type=radio]");
  const panels = group.querySelectorAll("[data-panel]");
  const show = () => panels.forEach((panel, index) => (panel.hidden = !choices[index].checked));
  group.addEventListener("change", show);
  show();
}

const behaviours = {
  batch, chart, deletion, job, neighbors, part, question, tabs, training, upload,
};

function enliven(within) {
  for (const element of within.querySelectorAll("[data-does]")) {
    behaviours[element.dataset.does](element);
  }
}

enliven(document);
document.addEventListener("fetched", (event) => enliven(event.target));

for (const time of document.querySelectorAll("time")) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  time.textContent = new Date(time.dateTime).toLocaleString(undefined, style);
}
