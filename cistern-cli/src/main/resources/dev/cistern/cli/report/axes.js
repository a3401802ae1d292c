// What the timeline and the map share: the part of the trace in view, its axes, and zooming.

const view = {
  layout: trace.layouts.find((layout) => layout.positions) ?? null,
  isByTime: false,
  /** Where each event lies on the horizontal axis, and where the trace ends. */
  xs: null,
  x: [0, 1],
  y: [0, 1],
  moment: peakEvent,
  /** The buffers that stand out, as {words, includes}, and {owner} if they are one owner's. */
  highlight: null,
  /** Functions to call, by what has changed: 'zoom', 'moment' or 'highlight'. */
  listeners: {zoom: [], moment: [], highlight: []},
};

const watch = (changes, listener) => changes.forEach((change) => view.listeners[change].push(listener));

function update(change, values) {
  Object.assign(view, values);
  view.listeners[change].forEach((listener) => listener());
}

const wholeX = () => [view.xs[0], view.xs[eventCount]];
const wholeY = () => [0, view.layout?.extent ?? 1];
const isWhole = (range, whole) => range[0] <= whole[0] && range[1] >= whole[1];
const isZoomed = () => !isWhole(view.x, wholeX()) || !isWhole(view.y, wholeY());
const eventAt = (x) => Math.min(lastAtMost(view.xs, x), eventCount - 1);
const resetZoom = () => update('zoom', {x: wholeX(), y: wholeY()});

function setAxis(isByTime) {
  const xs = Float64Array.from({length: eventCount + 1}, (_, event) => (isByTime ? trace.times[event] : event));
  if (isByTime) {
    // A little more after the last event, so that what it leaves live has a width.
    const last = xs[eventCount - 1];
    xs[eventCount] = last + (isTable ? 0 : Math.max(1, last / 100));
  }
  Object.assign(view, {isByTime, xs});
  resetZoom();
}

/** Moves a range to within `whole`, and keeps it wide enough for ticks that doubles can tell apart. */
function confined([from, to], whole) {
  const least = Math.max(4, Math.abs(whole[1]) * 1e-12);
  const width = Math.min(Math.max(to - from, least), whole[1] - whole[0]);
  const start = Math.max(whole[0], Math.min((from + to - width) / 2, whole[1] - width));
  return [start, start + width];
}

const zoomTo = (x, y) => update('zoom', {x: confined(x, wholeX()), y: confined(y, wholeY())});
const scaled = (range, factor, centre = (range[0] + range[1]) / 2) =>
  range.map((end) => centre + (end - centre) * factor);

function axisStyle() {
  return {
    stroke: () => colour('faint'),
    font: '11px system-ui, sans-serif',
    grid: {stroke: () => colour('rule'), width: 1},
    ticks: {show: false},
  };
}

const ROUND_NUMBERS = Array.from({length: 20}, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
const POWERS_OF_TWO = Array.from({length: 64}, (_, power) => 2 ** power);

/** Gives ticks at the multiples of the step that uPlot has chosen. */
function multiples(plot, axis, from, to, step) {
  const first = Math.ceil(from / step);
  const length = Math.min(100, Math.floor(to / step) - first + 1);
  return Array.from({length}, (_, index) => (first + index) * step + 0);
}

function horizontalAxis() {
  return {
    ...axisStyle(),
    size: 26,
    space: 90,
    incrs: ROUND_NUMBERS,
    splits: multiples,
    values: (plot, ticks, axis, space, step) =>
      ticks.map((x) => (view.isByTime && !isTable ? duration(x, step) : count(x))),
  };
}

function byteAxis() {
  const decimals = (value, step) => Math.max(0, Math.ceil(Math.log10(1024 ** unitPower(value) / step)) + 1);
  return {
    ...axisStyle(),
    size: 78,
    space: 32,
    incrs: POWERS_OF_TWO,
    splits: multiples,
    values: (plot, ticks, axis, space, step) => ticks.map((y) => bytes(y, Math.min(5, decimals(y, step)))),
  };
}

/** Makes a chart that is as wide as its box, and follows the colour scheme. */
function chart(box, height, options, data) {
  const size = () => ({width: Math.max(200, box.clientWidth), height: height()});
  const plot = new uPlot({...size(), legend: {show: false}, padding: [14, 24, 0, 0], ...options}, data, box);
  new ResizeObserver(() => {
    if (size().width !== plot.width) requestAnimationFrame(() => plot.setSize(size()));
  }).observe(box);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => plot.redraw());
  return plot;
}

/** Draws a labelled upright line at an event, if it is in view. */
function drawMark(plot, event, stroke, label, dashes = []) {
  const x = view.xs[event];
  if (x < view.x[0] || x > view.x[1]) return;
  const {ctx, bbox} = plot;
  const left = Math.round(plot.valToPos(x, 'x', true)) + 0.5;
  ctx.save();
  Object.assign(ctx, {strokeStyle: stroke, fillStyle: stroke, lineWidth: devicePixelRatio, textBaseline: 'bottom'});
  Object.assign(ctx, {font: `${10 * devicePixelRatio}px system-ui, sans-serif`, textAlign: 'center'});
  ctx.setLineDash(dashes);
  ctx.beginPath();
  ctx.moveTo(left, bbox.top);
  ctx.lineTo(left, bbox.top + bbox.height);
  ctx.stroke();
  ctx.fillText(label, left, bbox.top - 1);
  ctx.restore();
}

/** The options of a chart in which a drag zooms: in time alone, or in addresses too. */
function dragToZoom(zoomsY) {
  return {
    y: zoomsY,
    points: {show: false},
    drag: {x: true, y: zoomsY, uni: zoomsY ? 20 : null, dist: 5, setScale: false},
    bind: {
      mousedown: (plot, target, handle) => (event) => event.button === 0 && !event.shiftKey && handle(event),
      dblclick: () => null,
    },
  };
}

/** Lets the mouse zoom, pan and choose a moment. `onClick` gets the position of a plain click. */
function steer(plot, zoomsY, onClick = () => {}) {
  const place = (event) => {
    const box = plot.over.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };
  plot.hooks.setSelect = [() => {
    const {left, top, width, height} = plot.select;
    if (width === 0) return;
    const x = [left, left + width].map((position) => plot.posToVal(position, 'x'));
    const y = zoomsY ? [top + height, top].map((position) => plot.posToVal(position, 'y')) : view.y;
    plot.setSelect({width: 0, height: 0}, false);
    zoomTo(x, y);
  }];

  plot.over.addEventListener('wheel', (event) => {
    // With nothing left to zoom out of, the wheel scrolls the page.
    if (event.deltaY > 0 && (zoomsY ? !isZoomed() : isWhole(view.x, wholeX()))) return;
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * 40;
    const factor = 2 ** Math.max(-1, Math.min(1, pixels / 300));
    const [left, top] = place(event);
    zoomTo(
        scaled(view.x, factor, plot.posToVal(left, 'x')),
        zoomsY ? scaled(view.y, factor, plot.posToVal(top, 'y')) : view.y);
  }, {passive: false});

  let press = null;
  plot.over.addEventListener('pointerdown', (event) => {
    press = {at: place(event), x: view.x, y: view.y, pans: event.shiftKey};
    if (press.pans) {
      event.preventDefault();
      plot.over.setPointerCapture(event.pointerId);
    }
  });
  plot.over.addEventListener('pointermove', (event) => {
    if (!press?.pans || event.buttons === 0) return;
    const [left, top] = place(event);
    const moved = (range, share) => range.map((end) => end + share * (range[1] - range[0]));
    zoomTo(
        moved(press.x, (press.at[0] - left) / plot.over.clientWidth),
        moved(press.y, zoomsY ? (top - press.at[1]) / plot.over.clientHeight : 0));
  });

  let momentBeforeClick = view.moment;
  plot.over.addEventListener('click', (event) => {
    const [left, top] = place(event);
    if (!press || event.detail > 1 || Math.hypot(left - press.at[0], top - press.at[1]) >= 5) return;
    momentBeforeClick = view.moment;
    update('moment', {moment: eventAt(plot.posToVal(left, 'x'))});
    onClick(left, top);
  });
  plot.over.addEventListener('dblclick', () => {
    update('moment', {moment: momentBeforeClick});
    resetZoom();
  });
}

