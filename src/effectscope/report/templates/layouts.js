// The two frames that a chart can have. Each draws its axes and the rows' density, and returns
//   left, bottom    where its plot starts, and where it ends
//   at(point, y)    the place of a point's value
//   across(point)   the two ends of a line through a point
//   distance(point, place)   how far a place is from that line
//   joined          the points that a line joins; the others stand alone

// Numbers and dates run from left to right, and missing values stand apart at the end.
function alongAxis(svg, chart, view) {
  const DENSITY_HEIGHT = 22;
  const MISSING_WIDTH = 64;
  const places = chart.data.x;
  const joined = [...places.keys()].filter((point) => places[point] !== null);
  const hasMissing = joined.length < places.length;

  const valueTicks = numberTicks(view.range, 6, { suffix: view.suffix });
  const left = Math.max(0, ...valueTicks.map(({ text }) => widthOf(text))) + 10;
  const right = view.width - (hasMissing ? MISSING_WIDTH : 8);
  const top = view.top + view.landmarks.length * LINE_HEIGHT + 4;
  const floor = top + Math.min(220, view.width * 0.52);
  const base = floor + DENSITY_HEIGHT + 6;
  const span = joined.length ? extent([...places, ...chart.data.edges]) : [0, 0];
  const squeezed = chart.data.kind === "number" && isLopsided(joined.map((point) => places[point]), span);
  const toX = (squeezed ? squareRoot : linear)(span, [left + 6, right - 6]);
  const toY = linear(view.range, [floor, top + LINE_HEIGHT]); // room for a label over the highest point
  const missingX = view.width - MISSING_WIDTH / 2 + 6;
  const xOf = (point) => (places[point] === null ? missingX : toX(places[point]));

  for (const { value, text } of valueTicks) {
    addLine(svg, [left, toY(value)], [view.width, toY(value)], "grid");
    addText(svg, text, [left - 6, toY(value)], "end");
  }
  if (view.average !== null) {
    addLine(svg, [left, toY(view.average)], [view.width, toY(view.average)], "average");
  }

  chart.data.density.forEach((density, bar) => {
    const [start, end] = chart.data.edges.slice(bar, bar + 2).map(toX);
    const height = density && Math.max(1, density * DENSITY_HEIGHT);
    const width = Math.max(1.5, end - start - 0.5);
    add(svg, "rect", { x: start, y: base - height, width, height, class: "density" });
  });
  addLine(svg, [left, base], [right, base], "grid");

  const tickY = base + 12;
  const ticks = squeezed ? squeezedTicks(span, toX) : axisTicks(chart, span, right - left);
  for (const { value, text } of joined.length ? ticks : []) {
    addLine(svg, [toX(value), base], [toX(value), base + 4], "average");
    addText(svg, text, [centreWithin(toX(value), text, 0, right + 8), tickY], "middle");
  }
  if (hasMissing) addText(svg, "missing", [missingX, tickY], "middle");
  const remark = squeezed ? " (high values squeezed)" : "";
  const title = shortened(chart.label, view.width - widthOf(remark, 600), 600) + remark;
  const titleX = centreWithin((left + right) / 2, title, 0, view.width);
  addText(svg, title, [titleX, tickY + 19], "middle", "title");

  // Each landmark's name has a line of its own, so that none covers another.
  view.landmarks.forEach(({ at, lower, upper, text }, order) => {
    const group = add(svg, "g", { class: "landmark" });
    const y = view.top + order * LINE_HEIGHT + 6;
    if (lower !== null && upper !== null) {
      const start = toX(Math.max(lower, span[0]));
      const width = Math.max(0, toX(Math.min(upper, span[1])) - start);
      add(group, "rect", { x: start, y: top - 3, width, height: 4 });
    }
    addLine(group, [toX(at), top - 3], [toX(at), base]);
    addText(group, text, [centreWithin(toX(at), text, 0, view.width), y], "middle", "remark");
  });

  return {
    left,
    bottom: tickY + 29,
    joined,
    at: (point, value) => [xOf(point), toY(value)],
    across: (point) => [[xOf(point), top], [xOf(point), base]],
    distance: (point, [x]) => Math.abs(xOf(point) - x),
  };
}

// Whether an even axis would crowd three quarters of the points into its first fifth.
function isLopsided(places, [low, high]) {
  const upperQuartile = places[Math.floor(places.length * 0.75)];
  return low >= 0 && upperQuartile - low < (high - low) / 5;
}

function axisTicks(chart, span, room) {
  const { kind, x: places } = chart.data;
  if (kind === "date") return dateTicks(span, Math.floor(room / 90));
  const whole = places.every((place) => place === null || Number.isInteger(place));
  const longest = Math.max(...chart.labels.map((label) => widthOf(label)));
  return numberTicks(span, Math.max(3, Math.floor(room / Math.max(56, longest + 16))), {
    leastStep: whole ? 1 : 0,
    grouped: chart.labels.some((label) => label.includes(",")), // years are not
  });
}

// Levels run down the page, where their names have room, with their rows at the right.
function downLevels(svg, chart, view) {
  const DENSITY_WIDTH = 34;
  const SERIES_GAP = 7;
  const { rows } = chart.data;
  const rowHeight = (rows.length > 8 ? 29 : 34) + SERIES_GAP * (view.curves.length - 1);
  const longest = Math.max(...chart.labels.map((label) => widthOf(label)));
  const nameWidth = Math.min(longest, view.width * 0.36);
  const left = nameWidth + 12;
  const right = view.width - DENSITY_WIDTH - 12;
  const top = view.top + LINE_HEIGHT;
  const floor = top + rows.length * rowHeight;
  const toX = linear(view.range, [left, right]);
  const yOf = (point) => top + (point + 0.5) * rowHeight + 4;

  const tickWidth = Math.max(...view.range.map((end) => widthOf(Math.round(end).toLocaleString("en"))));
  const count = Math.max(2, Math.floor((right - left) / Math.max(44, tickWidth + 10)));
  for (const { value, text } of numberTicks(view.range, count, { suffix: view.suffix })) {
    addLine(svg, [toX(value), top], [toX(value), floor + 4], "grid");
    addText(svg, text, [toX(value), floor + 14], "middle");
  }
  if (view.average !== null) {
    addLine(svg, [toX(view.average), top], [toX(view.average), floor + 4], "average");
  }

  const densityX = view.width - DENSITY_WIDTH;
  addText(svg, shortened(chart.label, right, 600), [0, top - 6], "start", "title");
  addText(svg, "rows", [densityX, top - 6]);
  chart.labels.forEach((label, point) => {
    const width = Math.max(1, (rows[point] / Math.max(...rows)) * DENSITY_WIDTH);
    addText(svg, shortened(label, nameWidth), [0, yOf(point)], "start", "level");
    addLine(svg, [left, yOf(point)], [right, yOf(point)], "grid");
    add(svg, "rect", { x: densityX, y: yOf(point) - 5, width, height: 10, class: "density" });
  });

  const shift = (series) => (series - (view.curves.length - 1) / 2) * SERIES_GAP;
  return {
    left,
    bottom: floor + 26,
    joined: [],
    at: (point, value, series) => [toX(value), yOf(point) + shift(series)],
    across: (point) => [[left, yOf(point)], [view.width, yOf(point)]],
    distance: (point, [, y]) => Math.abs(yOf(point) - y),
  };
}
