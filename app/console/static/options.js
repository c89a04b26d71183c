// Reading and filling the controls that controls.html draws. An empty one is left out.
// Each [data-options] holds one JSON object's fields, and they nest as the request does.

export const control = (field) => field.querySelector("input, select, textarea");
const text = (field) => control(field).value.trim();
const inner = (field) => field.querySelector("[data-options]");
const members = (field) => [...field.querySelector(".members").children];
const boxes = (field) => [...field.querySelectorAll("[type=checkbox]")];
const fill = (field, value) => (control(field).value = value ?? "");

/** `1200.5` or `1200,5`. `1,200` could be either of two numbers, and so is neither. */
export function parseNumber(written) {
  const isPlain = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(written);
  const isAmbiguous = /^[-+]?[1-9]\d{0,2},\d{3}$/.test(written);
  const number = Number(written.replace(",", "."));
  return isPlain && !isAmbiguous && Number.isFinite(number) ? number : undefined;
}

// What cannot be read is sent as text, and the service says what it takes.
const kinds = {
  text: { read: text, write: fill },
  number: { read: (field) => parseNumber(text(field)) ?? text(field), write: fill },
  choice: {
    read: (field) => text(field) && JSON.parse(text(field)),
    write: (field, value) => choose(control(field), value),
  },
  json: {
    read(field) {
      try {
        return JSON.parse(text(field));
      } catch {
        return text(field);
      }
    },
    write: (field, value) => fill(field, typeof value === "object" ? JSON.stringify(value) : value),
  },
  lines: {
    read: (field) => control(field).value.split("\n").filter(Boolean),
    write: (field, value) => fill(field, value?.join("\n")),
  },
  ticks: {
    read: (field) => boxes(field).flatMap((box) => (box.checked ? [JSON.parse(box.value)] : [])),
    write(field, value = []) {
      for (const box of boxes(field)) box.checked = value.includes(JSON.parse(box.value));
    },
  },
  group: {
    read: (field) => (isSet(inner(field)) ? readOptions(inner(field)) : ""),
    write: (field, value) => writeOptions(inner(field), value),
  },
  learner: {
    read: (field) => members(field).map(readLearner)[0] ?? "",
    write: (field, value) => kinds.learners.write(field, value && [value]),
  },
  learners: {
    read: (field) => members(field).map(readLearner),
    write(field, value = []) {
      field.querySelector(".members").replaceChildren();
      for (const learner of value) writeLearner(addMember(field), learner);
    },
  },
  // The job's own learner, whose method is chosen outside this field.
  method: {
    read: (field) => readLearner(field.closest("form")),
    write: (field, value) => writeLearner(field.closest("form"), value),
  },
};

function ownFields(scope) {
  const fields = [...scope.querySelectorAll("[data-option]")];
  return fields.filter((field) => field.closest("[data-options]") === scope);
}

const valueOf = (field) => kinds[field.dataset.kind].read(field);
const hasValue = (field) => valueOf(field)?.length !== 0;
const isSet = (scope) => ownFields(scope).some(hasValue);

export function readOptions(scope) {
  const fields = ownFields(scope).filter(hasValue);
  return Object.fromEntries(fields.map((field) => [field.dataset.option, valueOf(field)]));
}

/** Empties the other fields. No option may apply out of sight, so its section opens. */
export function writeOptions(scope, values = {}) {
  for (const field of ownFields(scope)) {
    kinds[field.dataset.kind].write(field, values[field.dataset.option]);
    if (field.dataset.kind !== "method" && hasValue(field)) reveal(field);
  }
}

export function readQuery(scope, defaults = {}) {
  const pairs = Object.entries({ ...defaults, ...readOptions(scope) }).flatMap(([name, value]) => {
    return [value].flat().map((each) => [name, each]);
  });
  return new URLSearchParams(pairs);
}

/** From a message's `name=value`. */
export function setOption(field, value) {
  const input = control(field);
  if (field.dataset.kind === "lines") fill(field, [...valueOf(field), value].join("\n"));
  else if (input.options) input.selectedIndex = [...input].findIndex(({ text }) => text === value);
  else input.value = value;
}

/**
 * Reading options belong to the file that they were sent with. `sent()` marks them, and `forget()`
 * empties those that have not been typed in since.
 */
export function optionsOfAFile(scope) {
  const spent = new Set();
  scope.addEventListener("input", ({ target }) => spent.delete(target.closest("[data-option]")));
  return {
    sent: () => ownFields(scope).forEach((field) => spent.add(field)),
    forget: () => spent.forEach((field) => kinds[field.dataset.kind].write(field)),
  };
}

/** The innermost field on a JSON pointer's path, such as `#/learner/estimators/1/max_depth`. */
export function fieldAt(form, pointer) {
  let field;
  let scopes = [form, ...form.querySelectorAll("[data-options]")].filter((scope) => {
    return scope.matches("[data-options]") && !scope.parentElement.closest("[data-options]");
  });
  for (const step of pointer.split("/").slice(1)) {
    const member = field?.dataset.kind === "learners" && members(field)[step];
    const named = scopes.flatMap(ownFields).find(({ dataset }) => dataset.option === step);
    if (!member && !named) break;
    field = named ?? field;
    scopes = [inner(member || field)].filter(Boolean);
  }
  return field?.dataset.kind === "method" ? undefined : field;
}

export function reveal(element) {
  const section = element.parentElement?.closest("details");
  if (!section) return;
  section.open = true;
  reveal(section);
}

export function choose(select, value) {
  const same = (option) => option.value && JSON.parse(option.value) === value;
  select.selectedIndex = Math.max([...select].findIndex(same), 0);
}

// A learner's own controls come before its members', so the first of each kind is its own.
const methodOf = (learner) => learner.querySelector("[data-method]");
const optionsOf = (learner) => learner.querySelector("[data-method-options]");

function readLearner(learner) {
  return { method: JSON.parse(methodOf(learner).value), ...readOptions(optionsOf(learner)) };
}

export function writeLearner(learner, value) {
  if (value) choose(methodOf(learner), value.method);
  const template = document.querySelector(`[data-options-of=${methodOf(learner).value}]`);
  learner.querySelector("[data-about]").textContent = template.dataset.about;
  optionsOf(learner).replaceChildren(template.content.cloneNode(true));
  writeOptions(optionsOf(learner), value);
}

export function addMember(field) {
  const member = document.querySelector("#member").content.firstElementChild.cloneNode(true);
  field.querySelector(".members").append(member);
  writeLearner(member);
  return member;
}
