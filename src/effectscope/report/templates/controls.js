// The switches, the search, the order of features, and printing.

const OPEN_ON_A_PHONE = 3;
const LEAST_SHARE = 0.4; // no feature's axis is shorter than this share of the largest effect
const ORDERS = {
  rank: (a, b) => a.rank - b.rank,
  reverse: (a, b) => b.rank - a.rank,
  name: (a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }),
};

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const features = all(".feature");
const charts = all("figure").map((figure) => new Chart(figure));
const featureCharts = charts.filter(({ box }) => box.matches(".feature > .beside .chart"));
let unfoldedForPrint = [];

function switchView() {
  const output = byId("output").value;
  for (const part of all("[data-output]")) part.hidden = part.dataset.output !== output;
  byId("rescaled").hidden = byId("scale").selectedIndex === 0;
  for (const chart of charts) chart.choose(Number(output), byId("scale").value);
  const extents = featureCharts.map(({ curves }) => extent(curves.flatMap(({ values }) => values)));
  const largest = Math.max(0, ...extents.map(([low, high]) => high - low));
  for (const chart of featureCharts) chart.leastSpan = largest * LEAST_SHARE;
  drawCharts();
}

// All widths are read before any chart changes, so that the browser lays the page out once.
function drawCharts() {
  const widths = charts.map(({ box }) => box.clientWidth || FOLDED_WIDTH);
  charts.forEach((chart, place) => chart.draw(widths[place]));
}

function fitCharts(changes) {
  for (const { target, contentRect } of changes) {
    const chart = charts.find(({ box }) => box === target);
    const width = Math.round(contentRect.width);
    // In the next frame, since drawing changes the height that is being observed.
    if (width && width !== chart.width) requestAnimationFrame(() => chart.draw(width));
  }
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  for (const feature of features) {
    const names = [feature.dataset.name, feature.dataset.column];
    const matches = names.some((name) => name.toLowerCase().includes(wanted));
    feature.classList.toggle("unmatched", !matches);
  }
  byId("nothing").hidden = all(".unmatched").length < features.length;
}

function sort() {
  const order = ORDERS[byId("sort").value];
  byId("list").append(...[...features].sort((a, b) => order(a.dataset, b.dataset)));
}

function beforePrint() {
  unfoldedForPrint.push(...all(".feature:not([open]), .guide:not([open])"));
  for (const fold of unfoldedForPrint) fold.open = true;
  for (const chart of charts) chart.draw(FOLDED_WIDTH);
}

function afterPrint() {
  for (const fold of unfoldedForPrint) fold.open = false;
  unfoldedForPrint = [];
  drawCharts();
}

document.documentElement.classList.add("live");
if (matchMedia("(max-width: 50rem)").matches) {
  for (const feature of features.slice(OPEN_ON_A_PHONE)) feature.open = false;
}
switchView();

// The controls have autocomplete="off": else Back would refill them and fire no event.
byId("output").addEventListener("change", switchView);
byId("scale").addEventListener("change", switchView);
byId("search").addEventListener("input", search);
byId("sort").addEventListener("change", sort);
addEventListener("beforeprint", beforePrint);
addEventListener("afterprint", afterPrint);
const resizes = new ResizeObserver(fitCharts);
for (const { box } of charts) resizes.observe(box);
