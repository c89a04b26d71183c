// Charts and parts of a page. A hidden one is not asked for, since that may start a job.

import { call, showFault, showWork } from "./calls.js";

export function chart(place) {
  whenShown(place, async (reply) => {
    const src = URL.createObjectURL(await reply.blob());
    place.replaceChildren(Object.assign(new Image(), { src, alt: place.dataset.about }));
    place.tabIndex = 0; // It scrolls sideways in a narrow window.
  });
}

export function part(place) {
  whenShown(place, async (reply) => {
    place.innerHTML = await reply.text();
    place.dispatchEvent(new Event("fetched", { bubbles: true }));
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

function whenShown(place, show) {
  const retry = place.querySelector("button");
  async function load() {
    retry.hidden = true;
    showFault(place, "");
    showWork(place, "Loading");
    try {
      await show(await finished(place));
    } catch (error) {
      place.querySelector(".working").hidden = true;
      retry.hidden = false;
      showFault(place, error.message);
    }
  }
  const seen = (sightings) => {
    if (!sightings.some(({ isIntersecting }) => isIntersecting)) return;
    watcher.disconnect();
    load();
  };
  // So wide a margin, that a part is there before the Tab key would pass it by.
  const watcher = new IntersectionObserver(seen, { rootMargin: "4000px" });
  watcher.observe(place);
  retry.addEventListener("click", load);
}

/** A report answers 202 with its job, after a wait, until it is ready. */
async function finished(place) {
  for (;;) {
    const reply = await call(place.dataset.url);
    if (reply.status !== 202) return reply;
    const { state, progress } = await reply.json();
    showWork(place, state === "queued" ? "Waiting for a worker" : "Computing", progress);
  }
}
