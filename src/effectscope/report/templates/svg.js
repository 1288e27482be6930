// Shapes, text and axes in SVG. Text goes in as text, never as markup.

const LINE_HEIGHT = 16;
const DAY = 86400000; // in milliseconds
const ruler = document.createElement("canvas").getContext("2d");

function add(parent, tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  parent.append(element);
  return element;
}

function addLine(parent, [x1, y1], [x2, y2], style = "") {
  return add(parent, "line", { x1, y1, x2, y2, class: style });
}

function addText(parent, text, [x, y], anchor = "start", style = "") {
  add(parent, "text", { x, y, "text-anchor": anchor, class: style }).textContent = text;
}

// Measured on a canvas, since a folded chart has no layout to ask.
function widthOf(text, weight = 400) {
  ruler.font = `${weight} 12px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

function shortened(text, room, weight = 400) {
  if (widthOf(text, weight) <= room) return text;
  // The middle goes, as similar names most often differ at their ends.
  const letters = [...text];
  let kept = Math.min(Math.floor(letters.length / 2), Math.ceil(room / 6));
  const cut = () => `${letters.slice(0, kept).join("")}…${letters.slice(-kept).join("")}`;
  while (kept > 1 && widthOf(cut(), weight) > room) kept -= 1;
  return cut();
}

function wrapped(text, room, weight = 400) {
  const lines = [];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && widthOf(longer, weight) <= room) lines[lines.length - 1] = longer;
    else lines.push(shortened(word, room, weight));
  }
  return lines;
}

// Where to centre a text so that all of it is between two edges.
function centreWithin(x, text, left, right) {
  const half = widthOf(text, 600) / 2;
  return Math.max(left + half, Math.min(right - half, x));
}

function linear([low, high], [start, end]) {
  if (low === high) return () => (start + end) / 2;
  return (value) => start + ((value - low) / (high - low)) * (end - start);
}

function squareRoot(ends, range) {
  const toPlace = linear(ends.map(Math.sqrt), range);
  return (value) => toPlace(Math.sqrt(Math.max(0, value)));
}

function extent(numbers) {
  const known = numbers.filter((number) => number !== null);
  return [Math.min(...known), Math.max(...known)];
}

// At most about `count` round numbers between two ends.
function numberTicks([low, high], count, { suffix = "", leastStep = 0, grouped = true } = {}) {
  const rough = Math.max((high - low) / count, leastStep) || 1;
  const power = Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** power).find((size) => size >= rough);
  const format = new Intl.NumberFormat("en", {
    maximumSignificantDigits: 12,
    notation: notationFor(step),
    useGrouping: grouped,
  });
  const ticks = [];
  for (let multiple = Math.ceil(low / step); ticks.length <= count && multiple * step <= high; multiple++) {
    const value = multiple * step + 0; // adding zero turns -0 into 0
    ticks.push({ value, text: format.format(value).replace("-", "−") + suffix });
  }
  return ticks;
}

// For a squeezed axis: round numbers from ever finer scales, wherever there is still room.
function squeezedTicks([low, high], toPlace) {
  const ticks = [];
  for (const share of [1, 1 / 5, 1 / 25, 1 / 125]) {
    for (const tick of numberTicks([low, low + (high - low) * share], 3)) {
      const isClear = ({ value, text }) =>
        Math.abs(toPlace(value) - toPlace(tick.value)) > (widthOf(text) + widthOf(tick.text)) / 2 + 14;
      if (ticks.every(isClear)) ticks.push(tick);
    }
  }
  return ticks;
}

function notationFor(step) {
  if (step < 1e-6 || step >= 1e15) return "scientific";
  return step >= 1e6 ? "compact" : "standard";
}

// The same for days since 1970: whole years, months, days or hours.
function dateTicks([low, high], count) {
  const tick = (value, length) => {
    const stamp = new Date(Math.round(value * DAY)).toISOString();
    return { value, text: stamp.slice(0, length).replace("T", " ") };
  };
  const days = (high - low) / count;
  if (days < 0.4) {
    const hours = numberTicks([low * 24, high * 24], Math.max(2, count / 2));
    return hours.map(({ value }) => tick(value / 24, "yyyy-mm-dd hh:mm".length));
  }
  if (days < 20) {
    const whole = numberTicks([low, high], count, { leastStep: 1 });
    return whole.map(({ value }) => tick(value, "yyyy-mm-dd".length));
  }
  const months = days / 30.5;
  const step = [1, 2, 3, 6].find((size) => size >= months) ?? 12 * Math.ceil(months / 12);
  const length = step < 12 ? "yyyy-mm".length : "yyyy".length;
  const year = new Date(low * DAY).getUTCFullYear();
  const ticks = [];
  for (let month = 0; Date.UTC(year, month) <= high * DAY; month += step) {
    ticks.push(tick(Date.UTC(year, month) / DAY, length));
  }
  return ticks.filter(({ value }) => value >= low);
}

function savePicture(svg, name) {
  const SHARPNESS = 3; // pixels to one of the screen's, enough for print
  const { width, height } = svg.viewBox.baseVal;
  const canvas = document.createElement("canvas");
  canvas.width = width * SHARPNESS;
  canvas.height = height * SHARPNESS;
  const copy = svg.cloneNode(true);
  copy.querySelector(".cursor").remove();
  add(copy, "style").textContent = document.getElementById("chart-style").textContent;
  const image = new Image();
  image.onload = () => {
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    const link = document.createElement("a");
    link.href = canvas.toDataURL("image/png");
    link.download = `${name}.png`;
    link.click();
  };
  image.src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(copy))}`;
}
