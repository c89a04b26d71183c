// The error curves of a running job. They change too often to be drawn by the server.

const NAMES = { train: "Training", test: "Test", oob: "Out of bag" };
const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [300, 56, 16, 10, 26];

export function drawCurves(figure, curves) {
  const series = Object.keys(NAMES).filter((name) => curves[name]?.length);
  if (!series.length) return;
  figure.hidden = false;
  const svg = figure.querySelector("svg");
  const width = figure.clientWidth;
  const count = curves[series[0]].length;
  const highest = series.flatMap((name) => curves[name]).reduce((a, b) => Math.max(a, b), 0);
  const levels = ticks(highest || 1, 4);
  const members = ticks(Math.max(count, 10), width / 140);
  const x = (member) => LEFT + ((width - LEFT - RIGHT) * member) / members.at(-1);
  const y = (error) => HEIGHT - BOTTOM - ((HEIGHT - BOTTOM - TOP) * error) / levels.at(-1);

  const line = (name) => {
    const every = Math.ceil(count / width);
    const points = curves[name].flatMap((error, index) => {
      return error === null || index % every ? [] : [x(index + 1), y(error)];
    });
    return shape("polyline", { class: name, points: points.join(" ") });
  };
  svg.setAttribute("viewBox", `0 0 ${width} ${HEIGHT}`);
  svg.replaceChildren(
    ...levels.flatMap((level) => [
      shape("line", { x1: LEFT, x2: width - RIGHT, y1: y(level), y2: y(level) }),
      shape("text", { x: LEFT - 8, y: y(level) + 4, "text-anchor": "end" }, written(level)),
    ]),
    ...members.map((n) => shape("text", { x: x(n), y: HEIGHT - 6, "text-anchor": "middle" }, n)),
    ...series.map(line),
  );
  const legend = series.map((name) => {
    const textContent = `${NAMES[name]} ${written(curves[name].at(-1))}`;
    return Object.assign(document.createElement("li"), { className: name, textContent });
  });
  figure.querySelector(".legend").replaceChildren(...legend);
}

/** Round numbers from 0 to at least `highest`, in about so many steps. */
function ticks(highest, steps) {
  const unit = 10 ** Math.floor(Math.log10(highest / steps));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit * steps >= highest * 0.999);
  return Array.from({ length: Math.ceil(highest / step) + 1 }, (_, index) => index * step);
}

function written(error) {
  return error?.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }) ?? "";
}

function shape(kind, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", kind);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}
