// Formats numbers, and builds elements. Text from the trace is only ever a text node.

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
const WHOLE = new Intl.NumberFormat('en-US', {maximumFractionDigits: 0});

const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue('--' + name).trim();
const count = (number) => WHOLE.format(number);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

function unitPower(byteCount) {
  let power = 0;
  while (power < UNITS.length - 1 && byteCount >= 1024 ** (power + 1)) power++;
  return power;
}

function bytes(byteCount, decimals = 2) {
  const power = unitPower(byteCount);
  return `${Number((byteCount / 1024 ** power).toFixed(decimals))} ${UNITS[power]}`;
}

function percent(part, whole) {
  const share = whole === 0 ? 0 : (100 * part) / whole;
  return share > 0 && share < 0.1 ? '<0.1%' : share.toFixed(1) + '%';
}

/** Formats nanoseconds, with enough decimals to tell apart two times that are `stepNanos` apart. */
function duration(nanos, stepNanos = nanos / 100) {
  const [unitNanos, unit] = nanos >= 1e9 ? [1e9, 's'] : nanos >= 1e6 || nanos === 0 ? [1e6, 'ms'] : [1e3, 'µs'];
  const decimals = Math.max(0, Math.min(9, Math.ceil(Math.log10(unitNanos / stepNanos))));
  return `${Number((nanos / unitNanos).toFixed(decimals))} ${unit}`;
}

/** A child that is a string becomes a text node. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function button(className, onClick, ...children) {
  const made = element('button', className, ...children);
  made.addEventListener('click', onClick);
  return made;
}

function swatch(fill) {
  const made = element('span', 'swatch');
  made.style.background = fill;
  return made;
}

/** Fills `group` with a button for each label, of which one at a time is pressed. */
function choice(group, labels, chosen, onChoice) {
  const press = (index) => buttons.forEach((each, i) => each.setAttribute('aria-pressed', i === index));
  const buttons = labels.map((label, index) => button('', () => {
    press(index);
    onChoice(index);
  }, label));
  press(chosen);
  group.replaceChildren(...buttons);
}

