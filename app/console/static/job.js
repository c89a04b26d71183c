// Following a job until it ends.

import { UNREACHABLE, api, call, onSubmit, showWork } from "./calls.js";
import { drawCurves } from "./curves.js";
import { showFault } from "./faults.js";

export function job(form) {
  const url = `${api}/jobs/${form.dataset.job}`;
  const events = new EventSource(`${url}/events`);
  let ended = false;

  events.onopen = () => showFault(form, "");
  events.onerror = () => {
    const gaveUp = events.readyState === EventSource.CLOSED;
    if (!ended) showFault(form, gaveUp ? UNREACHABLE : "The connection was lost. Trying again.");
  };
  events.onmessage = ({ data }) => {
    const { state, progress, shards, curves } = JSON.parse(data);
    if (curves) drawCurves(form.querySelector("figure"), curves);
    if (state === "queued") return showWork(form, "Waiting for a worker");
    if (state === "running" && shards === 0) return showWork(form, "Waiting for a worker", progress);
    if (state === "running") return showWork(form, shards > 1 ? `Running on ${shards} workers` : "Running", progress);
    ended = true;
    events.close();
    location.replace(location.pathname); // The server leads on to the result, or says why not.
  };
  onSubmit(form, () => call(`${url}/cancel`, { method: "POST" }));
}
