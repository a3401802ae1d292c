// The lists: who holds the memory at a moment, what was never freed, and the incidents.

const MAX_STACKS = 10;

/** Shows the first `firstCount` items, and a button for each further batch. */
function listInBatches(box, items, firstCount, show, describeRest) {
  const batch = (from, to) => {
    box.append(...items.slice(from, to).flatMap(show));
    if (to < items.length) {
      const more = button('more', () => {
        more.remove();
        batch(to, to + 100);
      }, describeRest(items.slice(to)));
      box.append(more);
    }
  };
  box.replaceChildren();
  batch(0, firstCount);
}

function stacksOf(owner, includes) {
  const {groups} = tally((id) => ownerOf[id] === owner && includes(id), stackOf);
  const box = element('div', 'stacks');
  listInBatches(box, groups, MAX_STACKS, (group) => {
    const words = `${bytes(group.bytes)} in ${counted(group.buffers, 'buffer')}`;
    const frames = framesOf(group.key);
    if (frames.length === 0) return element('p', 'detail', words + ', with no stack recorded');
    const details = element('details', '', element('summary', '', words, ' ', element('span', 'detail', frames[0])),
        stackList(frames));
    details.open = group === groups[0];
    return details;
  }, (rest) => `${count(rest.length)} more stacks`);
  return box;
}

function toggleOwner(owner) {
  byId('search').value = '';
  update('highlight', {
    highlight: view.highlight?.owner === owner
        ? null : {owner, words: trace.owners[owner], includes: (id) => ownerOf[id] === owner},
  });
}

/** Lists buffers by owner, and returns their total. A search narrows the list; a click opens a row. */
function listOwners(box, includes, firstCount) {
  const {highlight} = view;
  const isSearch = highlight !== null && highlight.owner === undefined;
  const listed = isSearch ? (id) => includes(id) && highlight.includes(id) : includes;
  const total = tally(includes);
  const {groups} = isSearch ? tally(listed) : total;
  const openRank = groups.findIndex((group) => group.key === highlight?.owner);
  const hadFocus = box.contains(document.activeElement);
  const show = (group) => {
    const bar = element('span', '');
    Object.assign(bar.style, {width: `${(100 * group.bytes) / groups[0].bytes}%`, background: ownerFill(group.key)});
    const row = button('owner', () => toggleOwner(group.key),
        swatch(ownerFill(group.key)),
        element('span', 'name', trace.owners[group.key]),
        element('span', 'bytes', bytes(group.bytes)),
        element('span', 'share', percent(group.bytes, total.bytes)),
        element('span', 'track', bar),
        element('span', 'count', counted(group.buffers, 'buffer')));
    row.title = trace.owners[group.key];
    row.setAttribute('aria-expanded', group === groups[openRank]);
    return group === groups[openRank] ? [row, stacksOf(group.key, includes)] : row;
  };
  // Keeps the rows that the user revealed with the "more" button.
  const shownCount = Math.max(firstCount, box.querySelectorAll('.owner').length);
  listInBatches(box, groups, shownCount, show, (rest) =>
    `${counted(rest.length, 'more owner')}: ${bytes(rest.reduce((sum, group) => sum + group.bytes, 0))}`);
  if (hadFocus) box.querySelector('[aria-expanded="true"]')?.focus({preventScroll: true});
  return total;
}

function showHolders() {
  watch(['moment', 'highlight'], () => {
    const isPeak = view.moment === peakEvent;
    const total = listOwners(byId('holders'), liveAfter(view.moment), 30);
    byId('moment-title').textContent = isPeak ? 'Who holds the peak' : 'Who holds the memory';
    byId('moment').textContent = `${bytes(total.bytes)} in ${counted(total.buffers, 'buffer')} at ${when(view.moment)}`;
    byId('to-peak').hidden = isPeak;
  });
  byId('to-peak').addEventListener('click', () => update('moment', {moment: peakEvent}));
}

function showLeaks() {
  const kinds = [
    {label: 'All', includes: isNeverFreed},
    {label: 'Allocated while recording', includes: (id) => isNeverFreed(id) && !isInherited(id)},
  ];
  let kind = kinds[0];
  const show = () => {
    const total = listOwners(byId('leaks'), kind.includes, 8);
    byId('leak-total').textContent = total.buffers === 0
        ? 'None.' : `${bytes(total.bytes)} in ${counted(total.buffers, 'buffer')} still live when the trace ends`;
  };
  if (trace.inherited > 0) {
    choice(byId('leak-kinds'), kinds.map((each) => each.label), 0, (index) => {
      kind = kinds[index];
      show();
    });
  }
  watch(['highlight'], show);
}

function showIncidents() {
  byId('incident-section').hidden = trace.incidents.length === 0;
  for (const [kind, incidents] of Map.groupBy(trace.incidents, (incident) => incident[0])) {
    const byteCount = incidents.reduce((sum, incident) => sum + incident[2], 0);
    const list = element('div', '');
    listInBatches(list, incidents, 10, ([, event, byteSize, detail]) => {
      // An incident comes just before its event, so it saw the memory as the previous event left it.
      const moment = Math.max(0, event - 1);
      const go = button('', () => {
        update('moment', {moment});
        scrollTo(0, 0);
      }, `After ${when(moment)}`);
      return element('p', 'incident', go, bytes(byteSize), element('span', 'detail', trace.details[detail]));
    }, (rest) => `${count(rest.length)} more`);
    const summary = element('summary', '', `${counted(incidents.length, kind)}, of ${bytes(byteCount)}`);
    byId('incidents').append(Object.assign(element('details', '', summary, list), {open: kind === 'refusal'}));
  }
}

