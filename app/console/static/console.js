// An element says in `data-does` which of these brings it to life.

import { alias, appending, deletion } from "./changes.js";
import { mending, more, neighbors } from "./doubts.js";
import { report, tabs } from "./fetched.js";
import { job } from "./job.js";
import { batch, question, scoring } from "./predicting.js";
import { training } from "./training.js";
import { upload } from "./upload.js";

const behaviours = {
  alias, appending, batch, deletion, job, mending, more, neighbors, question, report, scoring, tabs,
  training, upload,
};

function enliven(within) {
  for (const element of within.querySelectorAll("[data-does]")) {
    behaviours[element.dataset.does](element);
  }
  for (const time of within.querySelectorAll("time")) {
    const style = { dateStyle: "medium", timeStyle: "short" };
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, style);
  }
}

document.addEventListener("fetched", (event) => enliven(event.target));
enliven(document);

// A page that the browser kept for Back has old lists, and forms that are still busy.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
