// Each `.plot` names its kind and its source. A kind gives traces and a layout, or null where it has nothing to show.
const sources = {};
const zooms = {};  // by source, so that a model's plots zoom together and stay so
const MOST_LISTED_CONCEPTS = 12;
const PERCENT = {tickformat: ".3~%", hoverformat: ".2~%"};

const readData = name => JSON.parse(document.getElementById(`data-${name}`)?.textContent ?? "null");
const colour = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const nthColour = index => colour(`series-${index % 8}`);
const isNarrow = () => innerWidth < 640;
// plotly.js obeys some HTML in its labels.
const asText = name => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// From the middle, as names that begin alike differ at their ends.
function shortened(name, most) {
  const letters = [...name], half = Math.floor(most / 2);
  return letters.length > most ? [...letters.slice(0, half), "…", ...letters.slice(1 - half)].join("") : name;
}

function line(timeline, name, y, color, style = {}) {
  return {name: asText(shortened(name, 40)), x: timeline.x, y, mode: "lines", line: {color, width: 1.8, ...style}};
}

function axis(title, more) {
  const look = {gridcolor: colour("grid"), zeroline: false, automargin: true, ticklabelstandoff: 4};
  return {title: {text: title, standoff: 8}, ...look, ...more};
}

function overTime(timeline, data, height, title, yAxis, more = {}) {
  const kind = timeline.hasDates ? {type: "date"} : {type: "linear", tickformat: isNarrow() ? "~s" : ",d", hoverformat: ",d"};
  const xaxis = axis(timeline.hasDates ? "Time (UTC)" : "Instances", {...kind, range: [timeline.edges[0], timeline.x.at(-1)]});
  return {data, layout: {height, xaxis, yaxis: axis(title, {fixedrange: true, ...yAxis}), hovermode: "x unified", ...more}};
}

function nullShading(timeline) {
  return timeline.nullRuns().slice(0, 20).map(([, from, to], at) => ({
    type: "rect", yref: "paper", x0: timeline.edges[from], x1: timeline.edges[to], y0: 0, y1: 1, layer: "below",
    fillcolor: colour("faint"), opacity: 0.18, line: {width: 0}, name: "null", showlegend: at === 0,
  }));
}

// On an axis of their own, so that they keep to the edges whatever the range of the lines.
function withMarks(timeline, figure) {
  const marks = [["warning", "line-ns-open", "amber", 0.03], ["drift", "triangle-down", "red", 0.97], ["reuse", "diamond", "green", 0.92]];
  for (const [name, symbol, color, height] of marks) {
    const x = timeline.x.filter((_, at) => timeline.series[name]?.[at] > 0);
    const marker = {symbol, color: colour(color), size: 9};
    if (x.length) figure.data.push({name, x, y: x.map(() => height), yaxis: "y2", mode: "markers", marker, cliponaxis: false, hovertemplate: `${name}<extra></extra>`});
  }
  Object.assign(figure.layout, {yaxis2: {overlaying: "y", range: [0, 1], visible: false, fixedrange: true}, shapes: nullShading(timeline)});
  return figure;
}

// From a little below the lowest value to a little above 100%, where the marks are.
function upToAll(traces) {
  const span = Math.max(0.02, 1 - Math.min(...traces.flatMap(trace => trace.y).filter(value => value !== null), 1));
  const step = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2].find(step => span <= 5 * step) ?? 0.2;
  const tickvals = Array.from({length: 7}, (_, at) => 1 - at * step).filter(value => value > -1e-9).map(Math.abs);
  return {...PERCENT, range: [1 - 1.08 * span, 1 + 0.16 * span], tickvals};
}

function conceptRuns(timeline) {
  const runs = timeline.runs(timeline.of("concept"));
  return [runs, [...new Set(runs.map(([concept]) => concept))].sort((a, b) => a - b)];
}

const rivalErrors = rival => cumulative(rival.scored.map((count, at) => count - rival.right[at]));

const PLOTS = {
  accuracy(t) {
    const mean = (key, counts) => movingMean(t.of(key), t.of(counts), Math.max(SMOOTHED_OVER, sum(t.of(counts)) / 150));
    const traces = [
      line(t, "estimate", mean("confidence", "confidence count"), colour("faint"), {width: 1.2}),
      line(t, "recent", mean("right", "answered"), colour("accent")),
      line(t, "since the start", ratios(cumulative(t.of("right")), cumulative(t.of("answered"))), colour("ink"), {dash: "dot"}),
    ];
    return withMarks(t, overTime(t, [...traces], 310, "Accuracy", upToAll(traces)));
  },

  rare(t) {
    if (!t.series.labelled) return null;
    const mean = key => movingMean(t.of("caught"), t.of(key), Math.max(RARE_SMOOTHED_OVER, sum(t.of(key)) / 50));
    const traces = [line(t, "recall", mean("labelled"), nthColour(0)), line(t, "precision", mean("flagged"), nthColour(1))];
    return withMarks(t, overTime(t, traces, 290, "Recent share", {...PERCENT, range: [-0.08, 1.16], dtick: 0.25}));
  },

  concepts(t) {
    const [runs, lanes] = conceptRuns(t), isListed = lanes.length <= MOST_LISTED_CONCEPTS;
    if (lanes.length < 2) return null;
    const traces = lanes.map(lane => {
      const own = runs.filter(([concept]) => concept === lane);
      const x = own.flatMap(([, from, to]) => [t.edges[from], t.edges[to], null]), y = own.flatMap(() => [lane, lane, null]);
      return {x, y, mode: "lines", line: {color: nthColour(lane), width: isListed ? 14 : 5}, hovertemplate: "concept %{y}, %{x}<extra></extra>"};
    });
    const yAxis = {range: [lanes.at(-1) + 0.7, lanes[0] - 0.7], ...isListed && {tickvals: lanes}};
    return overTime(t, traces, 100 + 22 * Math.min(lanes.length, MOST_LISTED_CONCEPTS), "Concept", yAxis, {hovermode: "closest", showlegend: false});
  },

  conceptErrors(t) {
    const [runs, lanes] = conceptRuns(t), [right, answered] = [t.of("right"), t.of("answered")];
    if (lanes.length < 2 || !sum(answered)) return null;
    const errors = (from, to) => ratios(cumulative(right.slice(from, to)), cumulative(answered.slice(from, to))).map(it => it === null ? null : 1 - it);
    const traces = lanes.map(lane => {
      const own = runs.filter(([concept]) => concept === lane), y = own.flatMap(([, from, to]) => [...errors(from, to), null]);
      const x = own.flatMap(([, from, to]) => [...t.x.slice(from, to), null]);
      return {...line(t, `concept ${lane}`, y, nthColour(lane)), x, showlegend: lanes.length <= (isNarrow() ? 4 : MOST_LISTED_CONCEPTS)};
    });
    traces.push(line(t, "overall", errors(0), colour("ink"), {dash: "dot"}));
    return overTime(t, traces, 280, "Error", {...PERCENT, rangemode: "tozero"}, {hovermode: "closest"});
  },

  indicators(t) {
    const names = Object.keys(t.series).filter(key => key !== "confidence" && `${key} count` in t.series);
    const traces = names.map((name, at) => line(t, name, ratios(t.of(name), t.of(`${name} count`)), nthColour(at)));
    return names.length ? overTime(t, traces, 260, "Distance, and error", {rangemode: "tozero"}) : null;
  },

  comparison(t) {
    const traces = t.rivals.map((it, at) => line(t, it.name, ratios(cumulative(it.right), cumulative(it.scored)), nthColour(at)));
    return overTime(t, traces, 300, "Accuracy", PERCENT, {shapes: nullShading(t)});
  },

  // One error is added to each, against the logarithm of 0.
  q(t) {
    const own = rivalErrors(t.rivals[0]);
    const logRatios = rival => rivalErrors(rival).map((errors, at) => Math.log((errors + 1) / (own[at] + 1)));
    const traces = t.rivals.slice(1).map((it, at) => line(t, it.name, logRatios(it), nthColour(at + 1)));
    return overTime(t, traces, 260, "Q", {zeroline: true, zerolinecolor: colour("ink"), hoverformat: ".2f"});
  },

  classes(t) {
    const {names, starts, rows, all} = t.classes, shares = rows.map(row => ratios(row, all));
    const heatmap = {
      type: "heatmap", x: [...starts.map(at => t.edges[at]), t.x.at(-1)], zmin: 0, zmax: 2.5, ygap: 2, showscale: false,
      z: shares.map((row, at) => row.map(share => share === null ? null : share * sum(all) / sum(rows[at]))), customdata: shares,
      colorscale: [[0, colour("heat-0")], [0.4, colour("heat-1")], [1, colour("heat-2")]],
      hovertemplate: "%{customdata:.1%} of the rows near %{x}<extra></extra>",
    };
    const ticktext = names.map(name => asText(shortened(name, isNarrow() ? 20 : 40)));
    const yAxis = {tickvals: [...names.keys()], ticktext, autorange: "reversed", showgrid: false, tickfont: {size: 11}};
    return overTime(t, [heatmap], 100 + (names.length > 20 ? 14 : 22) * names.length, "Class", yAxis, {hovermode: "closest"});
  },

  labels(t) {
    const trace = {...line(t, "labels", cumulative(t.of("labels")), colour("accent")), fill: "tozeroy", fillcolor: `${colour("accent")}22`};
    return overTime(t, [trace], 220, "Labels", {rangemode: "tozero"}, {showlegend: false});
  },
};

function followZoom(plot) {
  plot.on("plotly_relayout", change => {
    const source = plot.dataset.source, from = change["xaxis.range[0]"], to = change["xaxis.range[1]"];
    if (from === undefined && to === undefined && !change["xaxis.autorange"]) return;
    zooms[source] = change["xaxis.autorange"] ? null : [...plot.layout.xaxis.range];
    drawPlots(source);
  });
}

function drawPlot(plot) {
  const {kind, source} = plot.dataset, data = sources[source], isTimeline = data instanceof Timeline;
  const figure = data && !(isTimeline && !data.x.length) ? PLOTS[kind](data) : null;
  plot.closest(".optional")?.toggleAttribute("hidden", !figure);
  if (!figure) return;
  const layout = {
    margin: {l: isNarrow() ? 56 : 72, r: 12, t: 12, b: 44},
    font: {family: getComputedStyle(plot).fontFamily, size: isNarrow() ? 11 : 12, color: colour("soft")},
    paper_bgcolor: "transparent", plot_bgcolor: "transparent",
    hoverlabel: {bgcolor: colour("card"), bordercolor: colour("border"), font: {color: colour("ink")}},
    showlegend: true, legend: {orientation: "h", itemwidth: 30, font: {size: isNarrow() ? 10.5 : 12}, x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal", uirevision: "kept"},
    // On a touch screen a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...figure.layout,
  };
  if (zooms[source]) layout.xaxis.range = [...zooms[source]];
  plot.style.height = `${layout.height}px`;
  const isNew = !plot.on;
  Plotly.react(plot, figure.data, layout, {responsive: true, displayModeBar: false, doubleClick: "autosize", showTips: false});
  if (isNew) isTimeline ? followZoom(plot) : plot.on("plotly_click", data.onClick);
}

function drawPlots(source) {
  document.querySelectorAll(source ? `.plot[data-source=${source}]` : ".plot").forEach(drawPlot);
}

for (const query of ["(prefers-color-scheme: dark)", "(min-width: 640px)"]) matchMedia(query).addEventListener("change", () => drawPlots());
