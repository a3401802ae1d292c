// Live and held bytes over time, with the recorded limit and the incidents.

/**
 * Returns the points in view, as uPlot's columns. Of the events that share a pixel it keeps each
 * series' highest, lowest and last value, so that a million draw as a thousand do, and no peak is lost.
 */
function inView(series, pixels) {
  const {xs} = view;
  const pixelWidth = (view.x[1] - view.x[0]) / Math.max(1, pixels);
  const end = Math.min(lastAtMost(xs, view.x[1]) + 1, eventCount);
  const columns = [[], ...series.map(() => [])];
  for (let first = lastAtMost(xs, view.x[0] - 0.5); first <= end;) {
    const last = Math.min(end, Math.max(first, lastAtMost(xs, xs[first] + pixelWidth)));
    columns[0].push(xs[first], xs[first], xs[first]);
    series.forEach((values, index) => {
      let [low, high] = [values[last], values[last]];
      for (let event = first; event < last; event++) {
        if (values[event] !== null && values[event] < low) low = values[event];
        if (values[event] > high) high = values[event];
      }
      columns[index + 1].push(high, low, values[last]);
    });
    first = last + 1;
  }
  return columns;
}

function showTimeline() {
  const lines = [{label: 'Live', colour: 'live', values: live, isFilled: true}];
  for (const layout of trace.layouts.filter((each) => each.held)) {
    const label = layout.kind === 'recorded' ? 'Held as recorded' : 'Held in the replay';
    lines.push({label, colour: layout.kind, values: heldSeries(layout.held)});
  }
  if (trace.limit !== null) {
    // A limit far above the peak would flatten the curves, so it appears only in the figures.
    const isNear = trace.limit <= 3 * largest(lines.map((line) => largest(line.values)));
    if (isNear) lines.push({label: 'Limit', colour: 'alarm', values: heldSeries([[0, trace.limit]]), dash: [6, 4]});
  }
  const nothing = heldSeries([[0, -1]]);
  const highlighted = {label: 'Highlighted', colour: 'chosen', values: nothing, isFilled: true};
  lines.push(highlighted);

  let highest = 1;
  function data() {
    const series = lines.map((line) => (line.isOff ? nothing : line.values));
    const columns = inView(series, byId('timeline').clientWidth * devicePixelRatio);
    highest = Math.max(1, ...columns.slice(1).map(largest));
    return columns;
  }

  const plot = chart(byId('timeline'), () => 190, {
    scales: {x: {time: false, range: () => view.x}, y: {range: () => [0, highest * 1.05]}},
    axes: [horizontalAxis(), byteAxis()],
    cursor: dragToZoom(false),
    series: [{}, ...lines.map((line) => ({
      stroke: () => colour(line.colour),
      fill: line.isFilled ? () => colour(line.colour) + '2e' : undefined,
      width: 1.5,
      dash: line.dash,
      points: {show: false},
      paths: uPlot.paths.stepped({align: 1}),
    }))],
    hooks: {draw: [drawMarks], setCursor: [showLegend]},
  }, data());
  steer(plot, false);

  function drawMarks(drawn) {
    drawIncidents(drawn);
    if (trace.inherited > 0 && !view.isByTime) {
      const isApart = Math.abs(view.moment - trace.inherited) > (view.x[1] - view.x[0]) / 12;
      drawMark(drawn, trace.inherited, colour('faint'), isApart ? 'recording starts' : '', [3, 3]);
    }
    drawMark(drawn, view.moment, colour('ink'), view.moment === peakEvent ? 'peak' : 'chosen');
  }

  /** A tick along the bottom for each; a refusal's is tall and red. */
  function drawIncidents(drawn) {
    const {ctx, bbox} = drawn;
    const fills = {refusal: colour('alarm'), other: colour('replay')};
    const done = new Set();
    for (const [kind, event] of trace.incidents) {
      const left = Math.round(drawn.valToPos(view.xs[event], 'x', true));
      const key = kind === 'refusal' ? -left : left;
      if (left >= bbox.left && left <= bbox.left + bbox.width && !done.has(key)) {
        done.add(key);
        const height = (kind === 'refusal' ? 22 : 6) * devicePixelRatio;
        ctx.fillStyle = fills[kind] ?? fills.other;
        ctx.fillRect(left - devicePixelRatio, bbox.top + bbox.height - height, 2 * devicePixelRatio, height);
      }
    }
  }

  function showLegend(hovered) {
    const event = hovered.cursor.left >= 0 ? eventAt(hovered.posToVal(hovered.cursor.left, 'x')) : view.moment;
    for (const {entry, values} of lines) {
      entry.hidden = values === nothing;
      entry.lastChild.textContent = values[event] === null ? 'unknown' : bytes(values[event]);
    }
  }

  for (const line of lines) {
    line.entry = button('', () => {
      line.isOff = !line.isOff;
      line.entry.setAttribute('aria-pressed', !line.isOff);
      plot.setData(data());
    }, swatch(`var(--${line.colour})`), line.label, ' ', element('b', ''));
    line.entry.title = 'Show or hide';
    line.entry.setAttribute('aria-pressed', true);
    byId('legend').append(line.entry);
  }

  watch(['highlight'], () => {
    highlighted.values = view.highlight ? liveSeries(view.highlight.includes) : nothing;
  });
  watch(['zoom', 'moment', 'highlight'], () => {
    plot.setData(data());
    showLegend(plot);
  });
}

