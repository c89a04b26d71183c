// Showing what the service refuses: each sentence at its field, or else above them all.

import { control, fieldAt, reveal, setOption } from "./options.js";

export function element(kind, properties, ...children) {
  const made = Object.assign(document.createElement(kind), properties);
  made.append(...children);
  return made;
}

/** `errors` are a problem document's: each has a `detail`, and a `pointer` or a `field`. */
export function showFault(within, message, errors = []) {
  for (const old of within.querySelectorAll(".field > .fault")) old.remove();
  for (const field of within.querySelectorAll(".named")) mark(field, false);
  const placed = errors.map((error) => [error.field ?? fieldAt(within, error.pointer), error.detail]);
  const sentences = placed.length ? placed : [[undefined, message]];
  const general = sentences.flatMap(([field, detail]) => (field ? [] : [detail])).join(" ");
  const worded = (text) => withRemedies(within, text, () => within.requestSubmit());

  const fault = within.querySelector(".fault");
  fault.replaceChildren(...worded(general));
  const fields = optionsNamedIn(within, general);
  for (const [field, detail] of sentences.filter(([field]) => field)) {
    field.append(element("p", { className: "fault", role: "alert" }, ...worded(detail)));
    fields.push(field);
  }
  for (const field of fields) mark(field, true);
  if (fields.length) control(fields[0])?.focus({ preventScroll: true });
  if (message) (general ? fault : fields[0]).scrollIntoView({ block: "nearest" });
}

export function mark(field, isAtFault) {
  field.classList.toggle("named", isAtFault);
  control(field)?.setAttribute("aria-invalid", isAtFault);
  if (isAtFault) reveal(field);
}

/** Where the form has that option, `name=value` is a button, called by any "(label)" after it. */
export function withRemedies(form, message, goOn) {
  return message.split(/(`\w+=[^`]+` \([^)]+\)|`[^`]+`)/).flatMap((piece, index) => {
    if (index % 2 === 0) return piece ? [piece] : [];
    const [, text, label] = piece.match(/^`([^`]+)`(?: \((.+)\))?$/s);
    const [, name, value] = text.match(/^(\w+)=(.+)$/s) ?? [];
    const code = element("code", {}, text);
    const field = name && fieldAt(form, `#/${name}`);
    if (!field) return label ? [code, ` (${label})`] : [code];
    const onclick = () => {
      setOption(field, value);
      goOn(field);
    };
    return [element("button", { type: "button", title: text, onclick }, label ?? code)];
  });
}

/** A refusal names the options that would settle it, as `name`, `name=value` or 'name'. */
function optionsNamedIn(within, message) {
  const names = [...message.matchAll(/`(\w+)[`=]|(?:^|[Ss]et |[Gg]ive )'(\w+)'/g)];
  const fields = names.map(([, ticked, quoted]) => {
    return fieldAt(within, `#/${ticked ?? quoted}`) ?? fieldAt(within, `#/learner/${ticked ?? quoted}`);
  });
  return fields.filter(Boolean);
}
