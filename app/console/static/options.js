// The controls that controls.html draws. An empty one is left out.

const control = (field) => field.querySelector("input, select, textarea");
const text = (field) => control(field).value.trim();
const members = (field) => [...field.querySelector(".members").children].map(readLearner);

const readers = {
  text,
  choice: (field) => text(field) && JSON.parse(text(field)),
  number: (field) => text(field) && Number(text(field)),
  number_or_word: (field) => (Number.isFinite(Number(text(field))) ? readers.number : text)(field),
  lines: (field) => control(field).value.split("\n").filter(Boolean),
  ticks: (field) => [...field.querySelectorAll(":checked")].map((tick) => JSON.parse(tick.value)),
  learner: (field) => members(field)[0] ?? "",
  learners: members,
};

export function readOptions(fields) {
  const entries = [...fields.children].map((field) => {
    return [field.dataset.option, readers[field.dataset.kind](field)];
  });
  return Object.fromEntries(entries.filter(([, value]) => value.length !== 0));
}

export function readQuery(fields, defaults = {}) {
  const pairs = Object.entries({ ...defaults, ...readOptions(fields) }).flatMap(([name, value]) => {
    return [value].flat().map((each) => [name, each]);
  });
  return new URLSearchParams(pairs);
}

export function setOption(field, value) {
  const input = control(field);
  if (field.dataset.kind === "lines") input.value = [...readers.lines(field), value].join("\n");
  else if (input.options) input.selectedIndex = [...input].findIndex(({ text }) => text === value);
  else input.value = value;
}

/** A learner's own controls come before its members', so the first of each kind is its own. */
export function readLearner(learner) {
  const method = JSON.parse(learner.querySelector("[data-method]").value);
  return { method, ...readOptions(learner.querySelector("[data-options]")) };
}
