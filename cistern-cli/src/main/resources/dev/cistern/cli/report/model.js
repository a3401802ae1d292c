// The trace as ReportData wrote it, and the sums over it. Buffer `id` lives during the events
// [lowers[id], uppers[id]), and a series has a value after each event and one more for the end.

const trace = JSON.parse(byId('data').textContent);
const {sizes, lowers, uppers, ownerOf, stackOf, eventCount} = trace;
const bufferCount = sizes.length;
const isTable = trace.format === 'LIFETIMES';

const isNeverFreed = (id) => uppers[id] === eventCount;
const isInherited = (id) => id < trace.inherited;
const liveAfter = (event) => (id) => lowers[id] <= event && event < uppers[id];
const framesOf = (stack) => trace.stacks[stack].map((frame) => trace.frames[frame]);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

function liveSeries(includes) {
  const series = new Float64Array(eventCount + 1);
  for (let id = 0; id < bufferCount; id++) {
    if (includes(id)) {
      series[lowers[id]] += sizes[id];
      if (!isNeverFreed(id)) series[uppers[id]] -= sizes[id];
    }
  }
  for (let event = 1; event <= eventCount; event++) series[event] += series[event - 1];
  return series;
}

/** Spreads [event, bytes] pairs over all events. Bytes of -1 are unknown. */
function heldSeries(changes) {
  const series = new Array(eventCount + 1);
  changes.forEach(([event, held], index) =>
    series.fill(held < 0 ? null : held, event, changes[index + 1]?.[0]));
  return series;
}

/** Sums the included buffers by `keyOf[id]`, largest first. */
function tally(includes, keyOf = ownerOf) {
  const groups = new Map();
  const total = {bytes: 0, buffers: 0};
  for (let id = 0; id < bufferCount; id++) {
    if (includes(id)) {
      let group = groups.get(keyOf[id]);
      if (!group) groups.set(keyOf[id], (group = {key: keyOf[id], bytes: 0, buffers: 0}));
      group.bytes += sizes[id];
      group.buffers++;
      total.bytes += sizes[id];
      total.buffers++;
    }
  }
  return {...total, groups: [...groups.values()].sort((a, b) => b.bytes - a.bytes)};
}

/** Returns the last index whose value is at most `value`, or 0. */
function lastAtMost(sorted, value) {
  let [low, high] = [0, sorted.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (sorted[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

function addressOf(id, layout) {
  const stretch = lastAtMost(layout.starts, layout.positions[id]);
  return BigInt(layout.addresses[stretch]) + BigInt(layout.positions[id] - layout.starts[stretch]);
}

/** Returns a test for the buffers whose owner or stack holds `text`, in any letter case. */
function matching(text) {
  const holds = (name) => name.toLowerCase().includes(text.toLowerCase());
  const owners = trace.owners.map(holds);
  const frames = trace.frames.map(holds);
  const stacks = trace.stacks.map((stack) => stack.some((frame) => frames[frame]));
  return (id) => owners[ownerOf[id]] || stacks[stackOf[id]];
}

/** Says when an event happened, in the file's own terms. */
function when(event) {
  if (isTable) return `step ${count(trace.times[event])}`;
  return `event ${count(event)}` + (trace.times ? ` (${duration(trace.times[event])})` : '');
}

const live = liveSeries(() => true);
const peakLive = largest(live);
const peakEvent = live.indexOf(peakLive);

// The main owners of the peak get the strong colours, and then those that allocate most. The rest get
// pale ones, a golden angle apart, and buffers without an owner get grey.
const STRONG = [
  [59, 117, 217], [237, 139, 37], [46, 160, 103], [214, 69, 80], [139, 98, 204],
  [27, 166, 186], [219, 112, 178], [190, 170, 30], [156, 107, 74],
];
const pale = (owner, channel) => Math.round(178 + 38 * Math.cos(owner * 2.39996 + (channel * 2 * Math.PI) / 3));
const ownerColours = trace.owners.map((_, owner) => [pale(owner, 0), pale(owner, 1), pale(owner, 2)]);
const leading = (groups) =>
  groups.map((group) => group.key).filter((owner) => !trace.ownerless.includes(owner)).slice(0, STRONG.length);
const mainOwners = new Set([
  ...leading(tally(liveAfter(peakEvent)).groups.filter((group) => group.bytes >= peakLive / 50)),
  ...leading(tally(() => true).groups),
]);
[...mainOwners].slice(0, STRONG.length).forEach((owner, rank) => (ownerColours[owner] = STRONG[rank]));
trace.ownerless.forEach((owner, index) => (ownerColours[owner] = [148, 158, 174].map((grey) => grey + 30 * index)));
const ownerFill = (owner) => `rgb(${ownerColours[owner].join(' ')})`;

