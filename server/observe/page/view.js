// Elements, numbers and charts. Strings only ever become text nodes: nothing here parses markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export const span = (className, ...children) => element("span", className, ...children);

export const notice = (text) => element("p", "empty", text);

// Each column is [title, function from a row to its cell, class].
export function table(columns, rows) {
  const line = (tag, content) =>
    element("tr", "", ...columns.map((column) => element(tag, column[2], content(column))));
  const body = rows.map((row) => line("td", ([, cell]) => cell(row)));
  return element("table", "", line("th", ([title]) => title), ...body);
}

// Fills a container with a button for each label, and presses the first.
export function tabs(container, labels, choose) {
  const buttons = labels.map((label) => element("button", "", label));
  buttons.forEach((button, index) => {
    button.onclick = () => {
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      choose(index);
    };
  });
  container.replaceChildren(...buttons);
  buttons[0].click();
}

export const count = (number) => number.toLocaleString("en");

export const plural = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;

// Rounded down, so that 100% means all.
export const percent = (share) => `${Math.floor(share * 1000) / 10}%`;

function inUnits(value, units) {
  const [unit, size] = units.findLast(([, size]) => value >= size) ?? units[0];
  const scaled = value / size;
  return `${count(Number(scaled.toFixed(scaled < 100 ? 1 : 0)))} ${unit}`;
}

const TIME_UNITS = [["µs", 1e-6], ["ms", 1e-3], ["s", 1], ["min", 60], ["h", 3600], ["days", 86400]];
export const duration = (seconds) =>
  seconds === 0 ? "0 s" : inUnits(seconds, TIME_UNITS);

export const bytes = (size) =>
  inUnits(size, ["B", "KiB", "MiB", "GiB", "TiB"].map((unit, power) => [unit, 1024 ** power]));

export const clock = (time, timeStyle = "medium") =>
  new Date(time).toLocaleTimeString("en-GB", { timeStyle });

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Draws bars, each {time, value}, on a scale from 0 to `top`. A null value leaves a gap.
export function chart(container, bars, { top, format, className }) {
  const [left, above, below] = [52, 8, 22];
  const width = container.clientWidth - left;
  const height = container.clientHeight - above - below;
  const pitch = width / bars.length;
  const y = (value) => above + height * (1 - value / top);
  const label = (x, y, anchor, text) => shape("text", { x, y, "text-anchor": anchor }, text);
  const idle = bars.every((bar) => bar.value === null);

  const svg = shape("svg", { class: className, role: "img" });
  for (const level of idle ? [0] : [0, top / 2, top]) {
    svg.append(shape("line", { x1: left, x2: left + width, y1: y(level), y2: y(level) }));
    svg.append(label(left - 8, y(level) + 4, "end", level ? format(level) : "0"));
  }
  if (idle) svg.append(label(left + width / 2, y(top / 2), "middle", "No kernels in this period"));
  bars.forEach(({ time, value }, index) => {
    const x = left + index * pitch;
    const isRound = time % (12 * (bars[1].time - bars[0].time)) === 0;
    if (isRound && x < left + width - 16) svg.append(label(x, y(0) + 18, "middle", clock(time, "short")));
    if (value === null) return;
    const tall = Math.max(1.5, y(0) - y(value));
    const title = shape("title", {}, `${clock(time)}: ${format(value)}`);
    const column = shape("rect", { class: "column", x, y: above, width: pitch, height });
    const bar = { class: "bar", x: x + 1, y: y(0) - tall, width: pitch - 2, height: tall, rx: 1.5 };
    svg.append(shape("g", {}, title, column, shape("rect", bar)));
  });
  container.replaceChildren(svg);
}
