// The map of addresses against time, its tooltip, and the chosen buffer.

const TOOLTIP_FRAMES = 8;

function stackList(frames, mostFrames = Infinity) {
  const shown = frames.slice(0, mostFrames);
  if (frames.length > mostFrames) shown.push(`and ${frames.length - mostFrames} more; click for all`);
  return element('ol', 'stack', ...shown.map((frame) => element('li', '', frame)));
}

function lifetimeWords(id) {
  const start = isInherited(id) ? 'before the recording' : when(lowers[id]);
  return isNeverFreed(id) ? `From ${start}, never freed` : `From ${start} to ${when(uppers[id])}`;
}

function describeBuffer(id, mostFrames) {
  const address = addressOf(id, view.layout);
  const place = view.layout.kind === 'plan' ? `offset ${count(address)}` : `0x${address.toString(16)}`;
  const stream = trace.streams?.[id] ? `, on stream ${trace.streams[id]}` : '';
  const frames = framesOf(stackOf[id]);
  return element('div', 'buffer',
      element('p', '', swatch(ownerFill(ownerOf[id])), element('strong', '', trace.owners[ownerOf[id]])),
      element('p', '', `${bytes(sizes[id])} (${counted(sizes[id], 'byte')})`),
      element('p', 'detail', `Buffer ${id} at ${place}${stream}`),
      element('p', 'detail', lifetimeWords(id)),
      frames.length > 0 ? stackList(frames, mostFrames) : '');
}

function showMap() {
  const layouts = trace.layouts.filter((layout) => layout.positions);
  if (layouts.length === 0) {
    byId('map').parentElement.hidden = true;
    return;
  }
  const raster = new Raster();
  const tooltip = byId('tooltip');
  const outline = Object.assign(element('div', ''), {id: 'outline', hidden: true});
  const data = [[0, 1], [0, 1]];
  const plot = chart(byId('map'), () => Math.max(340, innerHeight - 530), {
    scales: {x: {time: false, range: () => view.x}, y: {range: () => view.y}},
    axes: [horizontalAxis(), byteAxis()],
    cursor: dragToZoom(true),
    series: [{}, {paths: () => null, points: {show: false}}],
    hooks: {draw: [draw], setCursor: [hover]},
  }, data);
  plot.over.append(outline);
  steer(plot, true, (left, top) => pin(bufferAt(plot, left, top)));

  function draw(drawn) {
    const {left, top, width, height} = drawn.bbox;
    drawn.ctx.putImageData(raster.paint(Math.round(width), Math.round(height)), left, top);
    drawMark(drawn, view.moment, colour('ink'), '');
    hover(drawn);
  }

  function bufferAt(drawn, left, top) {
    const scale = raster.width / drawn.over.clientWidth;
    return left < 0 ? NO_BUFFER : raster.bufferNear(Math.floor(left * scale), Math.floor(top * scale));
  }

  function hover(drawn) {
    const {left, top} = drawn.cursor;
    const id = drawn.select.width > 0 ? NO_BUFFER : bufferAt(drawn, left, top);
    // Between a change of view and its picture, a pixel may name a buffer that has left the view.
    const rectangle = id === NO_BUFFER ? null : raster.rectangle(id);
    tooltip.hidden = outline.hidden = !rectangle;
    if (!rectangle) return;
    const length = (pixels) => `${(pixels * drawn.over.clientWidth) / raster.width}px`;
    Object.assign(outline.style, {
      left: length(rectangle.left),
      top: length(rectangle.top),
      width: length(rectangle.right - rectangle.left),
      height: length(rectangle.bottom - rectangle.top),
    });
    tooltip.replaceChildren(describeBuffer(id, TOOLTIP_FRAMES));
    const box = drawn.over.getBoundingClientRect();
    const beside = (at, size, room) => `${Math.max(0, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
    tooltip.style.left = beside(box.left + left, tooltip.offsetWidth, document.documentElement.clientWidth);
    tooltip.style.top = beside(box.top + top, tooltip.offsetHeight, innerHeight);
  }

  function pin(id) {
    byId('pinned-section').hidden = id === NO_BUFFER;
    if (id !== NO_BUFFER) byId('pinned').replaceChildren(describeBuffer(id, Infinity));
  }

  function sayWhatIsCut() {
    byId('cuts').textContent = view.layout.starts.length > 1 ? 'Addresses that no buffer ever uses are left out.' : '';
  }

  choice(byId('layouts'), layouts.map((layout) => layout.label), 0, (index) => {
    view.layout = layouts[index];
    pin(NO_BUFFER);
    sayWhatIsCut();
    update('zoom', {y: wholeY()});
  });
  sayWhatIsCut();
  byId('unpin').addEventListener('click', () => pin(NO_BUFFER));
  watch(['highlight'], () => raster.light(view.highlight?.includes ?? (() => true)));
  watch(['zoom', 'moment', 'highlight'], () => plot.setData(data));
}

