// One figure: its chart, its read-out, and the table from which both take their words.

// Okabe and Ito's colours. Dashes and shapes tell curves apart without them.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00"];
const DASHES = ["none", "7 3", "2 3", "10 3 2 3", "4 4", "14 4"];
const SHAPES = [
  "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
  "m-4-4h8v8h-8z",
  "m0-5.5 5.5 9.5h-11z",
  "m0-5.5 5.5 5.5-5.5 5.5-5.5-5.5z",
  "m0 5.5 5.5-9.5h-11z",
];
const FEW_POINTS = 8; // so few that each gets a dot, to show that nothing is known between them
const FOLDED_WIDTH = 560; // for a chart that has no width yet, and for paper

class Chart {
  constructor(figure) {
    this.data = JSON.parse(figure.querySelector("script").textContent);
    this.box = figure.querySelector(".chart");
    this.readout = figure.querySelector(".readout");
    this.table = figure.querySelector("table");
    this.headings = [...this.table.tHead.rows[0].cells];
    this.rows = [...this.table.tBodies[0].rows];
    this.label = this.headings[0].textContent;
    this.labels = this.rows.map((row) => row.cells[0].textContent);
    this.point = null;

    this.box.addEventListener("pointermove", (event) => this.pointAt(event));
    this.box.addEventListener("pointerdown", (event) => this.pointAt(event));
    this.box.addEventListener("keydown", (event) => this.step(event));
    const save = () => savePicture(this.svg, figure.dataset.subject);
    figure.querySelector("button.save").addEventListener("click", save);
  }

  // A chart that has only one scale keeps it, whatever the switch says.
  choose(output, scale) {
    const own = this.data.curves.filter((curve) => curve.output === output);
    const onScale = own.filter((curve) => curve.scale === scale);
    this.curves = onScale.length ? onScale : own;
    this.marks = this.data.marks[output] ?? { cited: [], landmarks: [] };
    this.headings.forEach((heading, column) => {
      const curve = this.data.curves[heading.dataset.curve];
      const hidden = curve !== undefined && !this.curves.includes(curve);
      if (heading.hidden === hidden) return;
      for (const row of this.table.rows) row.cells[column].hidden = hidden;
    });
  }

  // The table's cells for a curve at a point: its value and, if it has one, its interval.
  texts(curve, point) {
    const own = this.headings.filter((heading) => this.data.curves[heading.dataset.curve] === curve);
    return own.map((heading) => this.rows[point].cells[heading.cellIndex].textContent.trim());
  }

  draw(width) {
    this.width = width;
    this.box.replaceChildren();
    if (!this.curves.length) return;
    this.svg = add(this.box, "svg", { "aria-hidden": true });
    const [{ suffix, average }] = this.curves;
    const { landmarks } = this.marks;
    const top = this.drawKey();
    const view = { width, top, suffix, average, landmarks, curves: this.curves, range: this.range() };
    const layout = this.data.kind === "levels" ? downLevels : alongAxis;
    this.frame = layout(this.svg, this, view);
    this.curves.forEach((curve, series) => this.drawCurve(curve, series));
    this.drawCited();
    this.cursor = add(this.svg, "g", { class: "cursor" });
    this.svg.setAttribute("viewBox", `0 0 ${width} ${this.frame.bottom}`);
    if (this.point !== null) this.read(this.point);
  }

  // The value axis. It is at least `leastSpan` long, so that a ripple is not drawn as a wave.
  range() {
    const [{ suffix, scale, average }] = this.curves;
    const numbers = this.curves.flatMap((curve) => [...curve.values, ...curve.lower, ...curve.upper]);
    const [low, high] = extent([...numbers, average]);
    if (low > high) return [0, 1];
    const span = Math.max((high - low) * 1.2, this.leastSpan ?? 0) || Math.abs(high) || 1;
    const least = scale === "response" && low >= 0 ? 0 : -Infinity;
    const most = suffix === "%" && high <= 100 ? 100 : Infinity;
    const start = Math.max(least, Math.min((low + high - span) / 2, most - span));
    return [start, Math.min(most, start + span)];
  }

  // The title and the key. Returns where they end.
  drawKey() {
    const SAMPLE = 26;
    const [first] = this.curves;
    let y = -LINE_HEIGHT / 2;
    for (const line of wrapped(first.quantity, this.width, 600)) {
      y += LINE_HEIGHT;
      addText(this.svg, line, [0, y], "start", "title");
    }
    let x = Infinity;
    const entry = (name) => {
      const text = shortened(name, this.width - SAMPLE);
      if (x + SAMPLE + widthOf(text) > this.width) [x, y] = [0, y + LINE_HEIGHT + 2];
      addText(this.svg, text, [x + SAMPLE, y]);
      const ends = [[x, y], [x + SAMPLE - 5, y]];
      x += SAMPLE + widthOf(text) + 14;
      return ends;
    };
    this.curves.forEach((curve, series) => {
      if (!curve.name) return;
      const [start, end] = entry(curve.name);
      const group = seriesGroup(this.svg, series);
      if (this.data.kind === "levels") addDot(group, [start[0] + 12, start[1]], series);
      else addCurve(group, `M${start}L${end}`, series);
    });
    if (first.lower.length) {
      addLine(seriesGroup(this.svg, 0), ...entry("95% range for this model"), "whisker");
    }
    if (first.average !== null) addLine(this.svg, ...entry("average"), "average");
    return y + LINE_HEIGHT;
  }

  drawCurve({ values, lower, upper }, series) {
    const group = seriesGroup(this.svg, series);
    const at = (point, numbers) => this.frame.at(point, numbers[point], series);
    const path = (points, numbers) => points.map((point) => at(point, numbers)).join("L");
    const hasValue = (point) => values[point] !== null;
    const hasInterval = (point) => lower.length > 0 && lower[point] !== null && upper[point] !== null;
    const bands = runs(this.frame.joined, hasInterval);
    const lines = runs(this.frame.joined, hasValue);
    for (const run of bands) {
      add(group, "path", { d: `M${path(run, lower)}L${path([...run].reverse(), upper)}Z`, class: "band" });
    }
    for (const run of lines) addCurve(group, `M${path(run, values)}`, series);
    for (const point of values.keys()) {
      if (!hasValue(point)) continue;
      const alone = !lines.flat().includes(point);
      if (alone && hasInterval(point)) {
        add(group, "path", { d: `M${path([point], lower)}L${path([point], upper)}`, class: "whisker" });
      }
      if (alone || values.length <= FEW_POINTS) addDot(group, at(point, values), series);
    }
  }

  // The values that the sentences quote. Each label takes the first place that is clear of the
  // curve and of other labels, and is left out if there is none.
  drawCited() {
    const [curve] = this.curves;
    const group = seriesGroup(this.svg, 0);
    const known = this.frame.joined.filter((point) => curve.values[point] !== null);
    const obstacles = placesAlong(known.map((point) => this.frame.at(point, curve.values[point], 0)));
    for (const point of this.marks.cited) {
      if (curve.values[point] === null) continue;
      const [x, y] = this.frame.at(point, curve.values[point], 0);
      const [text] = this.texts(curve, point);
      const half = widthOf(text, 600) / 2;
      const offsets = [[0, -13], [0, 14], [half + 4, -12], [-half - 4, -12], [half + 4, 13], [-half - 4, 13]];
      const inside = (centre) => centreWithin(centre, text, this.frame.left, this.width);
      const places = offsets.map(([right, down]) => [inside(x + right), y + down]);
      const isClear = ([labelX, labelY]) =>
        obstacles.every(([x, y]) => Math.abs(x - labelX) > half + 2 || Math.abs(y - labelY) > 7);
      const place = places.find(isClear);
      addDot(group, [x, y], 0);
      if (!place) continue;
      addText(group, text, place, "middle", "quoted");
      for (const right of [-half, 0, half]) {
        for (const down of [-6, 6]) obstacles.push([place[0] + right, place[1] + down]);
      }
    }
  }

  read(point) {
    this.point = point;
    this.cursor.replaceChildren();
    addLine(this.cursor, ...this.frame.across(point));
    const [, rows] = this.rows[point].cells;
    this.readout.replaceChildren(`${this.label} ${this.labels[point]} (${rows.textContent} rows): `);
    const known = this.curves.filter((curve) => curve.values[point] !== null);
    for (const curve of known) {
      const series = this.curves.indexOf(curve);
      const [cx, cy] = this.frame.at(point, curve.values[point], series);
      add(seriesGroup(this.cursor, series), "circle", { cx, cy, r: 4.5 });
      const [text, interval] = this.texts(curve, point);
      const value = document.createElement("b");
      value.textContent = text;
      if (curve !== known[0]) this.readout.append("; ");
      if (curve.name) this.readout.append(`${curve.name}: `);
      this.readout.append(value);
      if (interval) this.readout.append(`, 95% range ${interval}`);
    }
    if (!known.length) this.readout.append("too few rows to say");
  }

  pointAt({ clientX, clientY }) {
    const { left, top, width } = this.svg.getBoundingClientRect();
    const place = [clientX - left, clientY - top].map((length) => (length * this.width) / width);
    const distances = this.rows.map((_, point) => this.frame.distance(point, place));
    const nearest = distances.indexOf(Math.min(...distances));
    if (nearest !== this.point) this.read(nearest);
  }

  step(event) {
    const last = this.rows.length - 1;
    const next = Math.min(last, (this.point ?? -1) + 1);
    const previous = Math.max(0, (this.point ?? 0) - 1);
    const targets = {
      ArrowRight: next,
      ArrowDown: next,
      ArrowLeft: previous,
      ArrowUp: previous,
      Home: 0,
      End: last,
    };
    if (!(event.key in targets) || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.read(targets[event.key]);
  }
}

function seriesGroup(parent, series) {
  return add(parent, "g", { color: COLOURS[series % COLOURS.length] });
}

function addCurve(parent, d, series) {
  add(parent, "path", { d, class: "curve", "stroke-dasharray": DASHES[series % DASHES.length] });
}

function addDot(parent, place, series) {
  add(parent, "path", { d: `M${place}${SHAPES[series % SHAPES.length]}`, class: "dot" });
}

// Stretches of two or more neighbours that all pass a test.
function runs(points, passes) {
  const found = [[]];
  for (const point of points) {
    if (passes(point)) found.at(-1).push(point);
    else found.push([]);
  }
  return found.filter((run) => run.length > 1);
}

// Places a few pixels apart on the line through some corners.
function placesAlong(corners) {
  return corners.slice(1).flatMap(([x, y], previous) => {
    const [fromX, fromY] = corners[previous];
    const count = Math.ceil(Math.hypot(x - fromX, y - fromY) / 4) + 1;
    const toX = linear([0, count], [fromX, x]);
    const toY = linear([0, count], [fromY, y]);
    return Array.from({ length: count + 1 }, (_, step) => [toX(step), toY(step)]);
  });
}
