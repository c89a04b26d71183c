// Uploading a table. The file stays chosen after a refusal, to be sent again with other options.

import { UNREACHABLE, api, goTo, onSubmit, refusal, showWork } from "./calls.js";
import { mark, withRemedies } from "./faults.js";
import { optionsOfAFile, readQuery } from "./options.js";

export function upload(form) {
  const picker = form.querySelector("[type=file]");
  const zone = form.querySelector(".drop");
  const fields = form.querySelector("[data-options]");
  const options = optionsOfAFile(fields);
  let file;

  function choose(chosen) {
    if (!chosen || form.ariaBusy === "true") return;
    file = chosen;
    options.forget();
    picker.value = ""; // Or choosing the same file again, once corrected, would be no change.
    form.querySelector("[data-prompt]").textContent = file.name;
    form.requestSubmit();
  }

  picker.addEventListener("change", () => choose(picker.files[0]));
  // A drop that misses the zone would otherwise leave the console for the file.
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files") || zone.closest("details:not([open])")) return;
      event.preventDefault();
      zone.classList.toggle("over", kind === "dragover");
      if (kind === "drop") choose(event.dataTransfer.files[0]);
    });
  }

  // A dataset's warnings name options too. Its file is not kept, so it has to be chosen again.
  for (const notice of document.querySelectorAll("[data-warnings] .notice")) {
    const askForFile = (field) => {
      field.dispatchEvent(new Event("input", { bubbles: true }));
      mark(field, true);
      picker.focus();
    };
    notice.replaceChildren(...withRemedies(form, notice.dataset.message, askForFile));
  }

  onSubmit(form, async () => {
    if (!file) return picker.click();
    const query = readQuery(fields, { name: file.name });
    options.sent();
    try {
      await goTo(`/datasets/${(await send(form, file, query)).id}`);
    } finally {
      form.querySelector(".working").hidden = true;
    }
  });
}

/** `fetch` does not tell how much it has sent. */
function send(form, file, query) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.upload.onprogress = ({ loaded, total }) => showWork(form, "Uploading", loaded / total);
    request.upload.onload = () => showWork(form, "Reading the table");
    request.onerror = () => reject(new Error(`${UNREACHABLE} If the file changed, choose it anew.`));
    request.onload = () => {
      if (request.status === 201) resolve(request.response);
      else reject(refusal(request.status, request.response));
    };
    request.open("POST", `${api}/datasets?${query}`);
    request.send(file);
    showWork(form, "Uploading");
  });
}
