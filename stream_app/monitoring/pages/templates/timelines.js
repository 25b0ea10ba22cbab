// Arithmetic on a timeline: the sums in each bin that history.py gives.
const SMOOTHED_OVER = 200, RARE_SMOOTHED_OVER = 60;  // labels, and labels of a rare class

const sum = values => values.reduce((total, value) => total + value, 0);
const ratios = (parts, wholes) => parts.map((part, at) => wholes[at] > 0 ? part / wholes[at] : null);

function cumulative(values) {
  let total = 0;
  return values.map(value => total += value);
}

// Each point reaches back over `wanted` counts, or over a sixth of them all if that is less.
function movingMean(parts, counts, wanted) {
  const enough = Math.min(wanted, sum(counts) / 6), last = counts.findLastIndex(count => count > 0);
  let first = 0, part = 0, count = 0;
  return counts.map((_, at) => {
    part += parts[at];
    count += counts[at];
    for (; first < at && count - counts[first] >= enough; first++) {
      part -= parts[first];
      count -= counts[first];
    }
    return at <= last && count > 0 && count >= enough / 4 ? part / count : null;
  });
}

// Bins that share a time, or have none, are spread evenly between their neighbours.
function spreadTimes(times) {
  const known = [...times.keys()].filter(at => times[at] !== null && times[at] !== times[at + 1]);
  if (known.length < 2 || times[known.at(-1)] > 250e12) return null;
  let next = 1;
  return times.map((_, at) => {
    if (at > known[next] && next < known.length - 1) next++;
    const [from, to] = [known[next - 1], known[next]];
    return times[from] + (times[to] - times[from]) * (at - from) / (to - from);
  });
}

class Timeline {
  constructor(data) {
    Object.assign(this, data);
    const bins = Math.ceil((data.stop - data.start) / data.width);
    this.ends = Array.from({length: bins}, (_, at) => Math.min(data.start + (at + 1) * data.width, data.stop));
    const times = data.series.time && spreadTimes(data.series.time);
    const date = time => new Date(time).toISOString().slice(0, -1);
    this.hasDates = Boolean(times);
    this.x = times ? times.map(date) : this.ends;
    this.edges = [times ? date(times[0] - (times.at(-1) - times[0]) / bins) : data.start, ...this.x];
  }

  of(key) {
    return this.series[key] ?? this.ends.map(() => 0);
  }

  // Each run of bins with one value: the value, its first bin, and the bin after its last.
  runs(values) {
    const runs = [];
    values.forEach((value, at) => runs.at(-1)?.[0] === value ? runs.at(-1)[2]++ : runs.push([value, at, at + 1]));
    return runs.filter(([value]) => value !== null);
  }

  nullRuns() {
    const isNull = this.of("null").map((count, at) => 2 * count > this.ends[at] - (this.ends[at - 1] ?? this.start));
    return this.runs(isNull).filter(([value]) => value);
  }
}
