// Charts and parts of a page. A hidden one is not asked for, since that may start a job.

import { call, showWork } from "./calls.js";
import { element, showFault } from "./faults.js";
import { readQuery } from "./options.js";

const [LEAST_WIDTH, FULL_WIDTH] = [320, 760];

export function tabs(group) {
  const choices = group.querySelectorAll(".tabs [type=radio]");
  const panels = group.querySelectorAll("[data-panel]");
  const show = () => panels.forEach((panel, index) => (panel.hidden = !choices[index].checked));
  group.querySelector(".tabs").addEventListener("change", show);
  show();
}

/** A form of options, followed by the chart and the part that they ask for. */
export function report(form) {
  const place = form.nextElementSibling;
  const { chart, part, about } = form.dataset;
  const retry = form.querySelector("[data-retry]");
  let running;

  async function load() {
    running?.abort(); // A slow answer to earlier options must not replace this one.
    const { signal } = (running = new AbortController());
    const query = readQuery(form, { wait: 2 });
    retry.hidden = true;
    place.replaceChildren();
    showFault(form, "");
    if (!form.checkValidity()) return;
    showWork(form, "Loading");
    try {
      const html = part ? await (await whenReady(`${part}?${query}`, form, signal)).text() : "";
      const picture = chart ? [await drawn(query, signal)] : [];
      place.innerHTML = html;
      place.prepend(...picture);
      place.dispatchEvent(new Event("fetched", { bubbles: true }));
    } catch (error) {
      if (signal.aborted) return;
      retry.hidden = false;
      showFault(form, error.message, error.errors ?? []);
    }
    form.querySelector(".working").hidden = true;
  }

  async function drawn(query, signal) {
    const width = form.clientWidth;
    if (width < FULL_WIDTH) query.set("width", Math.max(width, LEAST_WIDTH));
    const reply = await whenReady(`${chart}?${query}`, form, signal);
    const src = URL.createObjectURL(await reply.blob());
    return element("img", { src, alt: about, className: "chart" });
  }

  const seen = (sightings) => {
    if (!sightings.some(({ isIntersecting }) => isIntersecting)) return;
    watcher.disconnect();
    load();
  };
  // So wide a margin, that a part is there before the Tab key would pass it by.
  const watcher = new IntersectionObserver(seen, { rootMargin: "4000px" });
  watcher.observe(form);
  form.addEventListener("change", load);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    load();
  });
}

/** A report answers 202 with its job, after a wait, until it is ready. */
async function whenReady(url, form, signal) {
  for (;;) {
    const reply = await call(url, { signal });
    if (reply.status !== 202) return reply;
    const { state, progress } = await reply.json();
    showWork(form, state === "queued" ? "Waiting for a worker" : "Computing", progress);
  }
}
