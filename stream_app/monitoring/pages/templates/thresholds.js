// The report's choice of a threshold. The first line of a curve is the topology's own, and the others are its rivals'.
const {curves, tabulated} = readData("curves");
const byId = id => document.getElementById(id);
const percent = share => share === null ? "n/a" : `${(100 * share).toFixed(share > 0 && share < 0.01 ? 2 : 1)}%`;

function pointOf(curve, at) {
  const caught = curve.caught[at], falseAlarms = curve.false_alarms[at];
  const precision = caught + falseAlarms ? caught / (caught + falseAlarms) : null;
  return {at, threshold: curve.thresholds[at], caught, falseAlarms, precision, recall: caught / curve.positives};
}

const pointsOf = curve => curve.thresholds.map((_, at) => pointOf(curve, at));

function tradeOff({lines, chosen}, x, y, xaxis, yaxis) {
  const hovertemplate = "threshold %{customdata.threshold}<br>%{customdata.caught:,} caught<br>%{customdata.falseAlarms:,} false alarms";
  const trace = (points, more) => ({x: points.map(x), y: points.map(y), customdata: points, hovertemplate, ...more});
  const data = lines.map((it, at) => trace(pointsOf(it).filter(point => point.caught), {
    name: asText(shortened(it.name, 30)), mode: "lines", line: {color: nthColour(at), width: at ? 1.5 : 2.2},
  }));
  const marker = {size: 12, color: colour("card"), line: {color: colour("ink"), width: 2.5}};
  data.push(trace([pointOf(lines[0], chosen)], {name: "chosen", mode: "markers", marker, cliponaxis: false}));
  return {data, layout: {height: 290, xaxis, yaxis, hovermode: "closest", dragmode: false}};
}

PLOTS.precisionRecall = curve => {
  const range = {...PERCENT, range: [0, 1.03], dtick: 0.25};
  return tradeOff(curve, it => it.recall, it => it.precision, axis("Recall", range), axis("Precision", range));
};

// The axis is of log(1 + n), as there may be no false alarm.
PLOTS.falseAlarms = curve => {
  const [{negatives, positives}] = curve.lines, scale = count => Math.log10(1 + count);
  const ticks = [0, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].filter(count => count <= negatives);
  const ticktext = ticks.map(new Intl.NumberFormat("en", {notation: "compact"}).format);
  const xaxis = axis("False alarms", {tickvals: ticks.map(scale), ticktext, range: [0, scale(negatives) + 0.1]});
  return tradeOff(curve, it => scale(it.falseAlarms), it => it.caught, xaxis, axis("Caught", {range: [0, 1.03 * positives]}));
};

function chooseThreshold(at) {
  const name = sources.curve.class, [own] = sources.curve.lines, point = pointOf(own, at);
  sources.curve.chosen = byId("slider").value = at;
  byId("slider").setAttribute("aria-valuetext", point.threshold);
  byId("threshold").textContent = point.threshold;
  byId("outcome").replaceChildren(
    "It catches ", element("b", `${whole(point.caught)} of ${whole(own.positives)}`), ` (${percent(point.recall)}), with `,
    element("b", `${whole(point.falseAlarms)} false ${point.falseAlarms === 1 ? "alarm" : "alarms"}`),
    ` among ${whole(own.negatives)} other rows (${percent(point.falseAlarms / own.negatives)}). Precision is ${percent(point.precision)}.`,
  );
  const isPlain = /^[\w-]+$/.test(name), option = `decision.thresholds.${name}=${point.threshold}`;
  byId("setting").textContent = `[decision.thresholds]\n${isPlain ? name : JSON.stringify(name)} = ${point.threshold}`;
  byId("option").textContent = `--set ${isPlain ? option : `'${option.replaceAll("'", "'\\''")}'`}`;
  for (const row of byId("threshold-table").tBodies[0].rows) row.classList.toggle("chosen", +row.dataset.at === at);
  drawPlots("curve");
}

function thresholdRow(point) {
  const cells = [point.threshold, whole(point.caught), whole(point.falseAlarms), percent(point.recall), percent(point.precision)];
  const row = element("tr", "");
  row.append(...cells.map(text => element("td", text)));
  row.dataset.at = point.at;
  row.onclick = () => chooseThreshold(point.at);
  return row;
}

// It starts at the threshold that is set, else at the one with the best F1.
function chooseCurve() {
  const curve = curves[byId("curve-class").value], span = document.querySelector("[name=span]:checked").value;
  const lines = curve.spans[span] ?? curve.spans.all, [own] = lines, points = pointsOf(own);
  const f1 = it => it.caught / (it.caught + it.falseAlarms + own.positives);
  const merit = curve.threshold === null ? f1 : it => -Math.abs(it.threshold - curve.threshold);
  const onClick = ({points: [clicked]}) => clicked.curveNumber === 0 && chooseThreshold(clicked.customdata.at);
  sources.curve = {...curve, lines, onClick};
  byId("spans").hidden = !curve.spans.recent;
  byId("slider").max = points.length - 1;
  byId("threshold-table").tBodies[0].replaceChildren(...points.filter(it => tabulated.includes(it.threshold)).map(thresholdRow));
  arrangeTable(byId("threshold-table"));
  chooseThreshold(points.reduce((best, it) => merit(it) > merit(best) ? it : best).at);
}

if (byId("thresholds")) {
  byId("curve-class").onchange = byId("spans").onchange = chooseCurve;
  byId("slider").oninput = ({target}) => chooseThreshold(+target.value);
  chooseCurve();
}
