// The training form. Its learners nest to any depth, as the API's do.

import { goTo, onSubmit, startJob } from "./calls.js";
import { addMember, choose, readOptions, writeLearner, writeOptions } from "./options.js";

export function training(form) {
  const { dataset, newestJob } = form.dataset;
  // What was typed is kept, unless a model has been trained elsewhere since. Ids sort by age.
  const key = `training ${dataset}`;
  const draft = JSON.parse(sessionStorage.getItem(key));
  const isCurrent = draft && draft.job >= newestJob;
  let job = isCurrent ? draft.job : newestJob;
  const save = () => sessionStorage.setItem(key, JSON.stringify({ job, request: readOptions(form) }));

  writeOptions(form, isCurrent ? draft.request : JSON.parse(form.dataset.start));
  followTarget(form);
  form.addEventListener("change", ({ target }) => {
    if (target.matches("[data-method]")) writeLearner(target.closest(".member, form"));
  });
  form.addEventListener("click", ({ target: button }) => {
    if (button.matches("[data-add]")) addMember(button.closest(".field")).querySelector("select").focus();
    if (button.matches("[data-remove]")) removeMember(button.closest(".member"));
  });
  for (const kind of ["input", "change", "click"]) form.addEventListener(kind, save);
  onSubmit(form, async () => {
    job = await startJob("/jobs", { dataset_id: dataset, ...readOptions(form) });
    save();
    await goTo(`/jobs/${job}`);
  });
}

/** A target brings the task of its newest model, and no target means looking for anomalies. */
function followTarget(form) {
  const tasks = new Map([...JSON.parse(form.dataset.tasks), [null, "anomaly"]]);
  const methods = JSON.parse(form.dataset.defaultMethods);
  const [target, task] = ["target", "task"].map((name) => {
    return form.querySelector(`[data-option=${name}] select`);
  });
  const isAnomaly = () => task.value === '"anomaly"';
  let wasAnomaly = isAnomaly();
  function followTask() {
    if (isAnomaly() === wasAnomaly) return;
    wasAnomaly = isAnomaly();
    if (wasAnomaly || target.value === "null") choose(target, wasAnomaly ? null : undefined);
    writeLearner(form, { method: wasAnomaly ? methods.anomaly : methods.other });
  }
  task.addEventListener("change", followTask);
  target.addEventListener("change", () => {
    choose(task, tasks.get(target.value && JSON.parse(target.value)));
    followTask();
  });
}

function removeMember(member) {
  const add = member.parentElement.nextElementSibling;
  member.remove();
  add.focus();
}
