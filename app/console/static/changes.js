// Small changes to a model or a dataset.

import { api, call, goTo, onSubmit, post, reload } from "./calls.js";
import { readOptions } from "./options.js";

export function deletion(form) {
  onSubmit(form, async () => {
    if (!confirm(form.dataset.question)) return;
    await call(api + form.dataset.path, { method: "DELETE" });
    await goTo(form.dataset.afterwards);
  });
}

export function alias(form) {
  onSubmit(form, async () => {
    const name = encodeURIComponent(form.elements.alias.value.trim());
    await call(`${api}${form.dataset.path}/${name}`, { method: form.dataset.verb });
    await reload();
  });
}

export function appending(form) {
  onSubmit(form, async () => {
    const reply = await post(api + form.dataset.path, readOptions(form));
    await goTo(`/datasets/${(await reply.json()).id}`);
  });
}
