// The training form. Its learners nest to any depth, as the API's do.

import { api, goTo, onSubmit, post } from "./calls.js";
import { readLearner, readOptions } from "./options.js";

export function training(form) {
  const target = form.querySelector("[data-target]");
  followMethod(form);
  keepEarlierTask(form, target);
  form.addEventListener("click", ({ target: button }) => {
    if (button.matches("[data-add]")) addMember(button.closest(".field"));
    if (button.matches("[data-remove]")) removeMember(button.closest(".member"));
  });
  onSubmit(form, async () => {
    const reply = await post(`${api}/jobs`, {
      dataset_id: form.dataset.dataset,
      target: JSON.parse(target.value),
      learner: readLearner(form),
      ...readOptions(form.querySelector("[data-data-options]")),
    });
    goTo(`/jobs/${(await reply.json()).id}`);
  });
}

function followMethod(learner) {
  const method = learner.querySelector("[data-method]");
  function show() {
    const options = document.querySelector(`[data-options-of=${method.value}]`);
    learner.querySelector("[data-about]").textContent = options.dataset.about;
    learner.querySelector("[data-options]").replaceChildren(options.content.cloneNode(true));
  }
  method.addEventListener("change", show);
  addEventListener("pageshow", ({ persisted }) => persisted || show()); // Going back restores it.
  show();
}

/** A target that needed its `task` once would need it every time. */
function keepEarlierTask(form, target) {
  const tasks = new Map(JSON.parse(form.dataset.tasks));
  function choose() {
    const task = target.value && tasks.get(JSON.parse(target.value));
    form.querySelector("[data-option=task] select").value = task ? JSON.stringify(task) : "";
  }
  target.addEventListener("change", choose);
  choose();
}

function addMember(field) {
  const member = document.querySelector("#member").content.firstElementChild.cloneNode(true);
  field.querySelector(".members").append(member);
  followMethod(member);
  member.querySelector("select").focus();
}

function removeMember(member) {
  const add = member.parentElement.nextElementSibling;
  member.remove();
  add.focus();
}
