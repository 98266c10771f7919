// Zooming, moving and selecting, by button, pointer and key.

function look(from, span) {
  const whole = extent();
  span = Math.min(Math.max(span, view.byTime ? closest : 16), whole - beginning());
  view.from = Math.min(Math.max(from, beginning()), whole - span);
  view.to = view.from + span;
  byId("by-time").ariaPressed = view.byTime;
  byId("by-bytes").ariaPressed = !view.byTime;
  draw();
}

function zoom(factor, around = (view.from + view.to) / 2) {
  look(around - (around - view.from) * factor, (view.to - view.from) * factor);
}

function showWhole(byTime = view.byTime) {
  view.byTime = byTime;
  look(beginning(), Infinity);
}

/** The item of a lane that lies at a place, or nearest to it. */
function nearest(lane, place) {
  const { items } = lanes[lane], next = search(items.length, (n) => endOf(items[n]) >= place);
  const isLastNearer = next && (!items[next] || place - endOf(items[next - 1]) < placeOf(items[next]) - place);
  return isLastNearer ? next - 1 : next;
}

/** The item of a lane that holds a byte, or else the next one, or else the last. */
function holderOf(lane, byte) {
  const { items } = lanes[lane];
  return Math.min(search(items.length, (n) => items[n].end > byte), items.length - 1);
}

/** An event belongs to the read that completed it, and a read to the first event that it has a part of. */
function select(lane, index, note = "", byte = null) {
  const item = lanes[lane].items[index];
  if (!item) return;
  Object.assign(view, { lane, index, byte: byte ?? (lane === READS ? item.start : item.end - 1) });
  showItem(lane, index, note);
  const span = view.to - view.from, isInView = endOf(item) >= view.from && placeOf(item) <= view.to;
  look(isInView ? view.from : placeOf(item) - span / 2, span);
}

function step(count) {
  select(view.lane, Math.min(Math.max(view.index + count, 0), lanes[view.lane].items.length - 1));
}

function changeLane(direction) {
  const lane = view.lane + direction;
  if (!lanes[lane]) return;
  const index = holderOf(lane, view.byte), item = lanes[lane].items[index], from = lanes[view.lane].items[view.index];
  if (item && from && item.start < from.end && from.start < item.end) select(lane, index, "", view.byte);
  else select(lane, index, "the nearest, since none has the same bytes");
}

function goToByte(offset, lane, note) {
  view.byTime = false;
  look(offset - 300, 600);
  select(lane, holderOf(lane, offset), note, offset);
}

function goToTime(from, span, note) {
  view.byTime = true;
  look(from - span / 4, span * 1.5);
  select(OUTPUT, nearest(OUTPUT, from), note);
}

function goToBurst([at, count]) {
  const { items } = lanes[OUTPUT], first = search(items.length, (n) => items[n].at >= at);
  const from = items[first].place;
  goToTime(from, items[first + count - 1].place - from, `the first of a burst of ${number(count)}`);
}

function selectFailure() {
  select(READS, holderOf(READS, stop.start), "", stop.start);
  showFailure();
}

function goToFailure() {
  goToByte(stop.start, READS);
  selectFailure();
}

const page = () => Math.ceil(lanes[view.lane].items.length / 10);
const selectedPlace = () => {
  const item = lanes[view.lane].items[view.index];
  const place = item && (view.byTime ? placeOf(item) : view.byte);
  return place >= view.from && place <= view.to ? place : undefined;
};
const keys = {
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  ArrowUp: () => changeLane(-1),
  ArrowDown: () => changeLane(1),
  PageUp: () => step(-page()),
  PageDown: () => step(page()),
  Home: () => step(-Infinity),
  End: () => step(Infinity),
  "+": () => zoom(0.5, selectedPlace()),
  "=": () => zoom(0.5, selectedPlace()), // The same key without Shift.
  "-": () => zoom(2, selectedPlace()),
  0: () => showWhole(),
};

/** A button, and the key of its first letter, that goes to each of `places` in turn. */
function offer(title, places, go) {
  if (!places.length) return;
  const button = element("button", places.length > 1 ? `${title} (${number(places.length)})` : title);
  let turn = 0;
  button.onclick = keys[title[0].toLowerCase()] = () => go(places[turn++ % places.length]);
  byId("places").append(button);
}

offer("Split character", stream.splits, (cut) => goToByte(cut - 1, READS, "ends inside a character"));
offer("Burst", stream.bursts, goToBurst);
offer("Longest silence", verdict.timing ? [stream.silence] : [], (gap) => goToTime(gap.start, gap.seconds));
offer("Repair", repairs, ({ name, offset }) => goToByte(offset, EVENTS, name));
offer("Where it stopped", marks.stop, goToFailure);
byId("by-time").onclick = () => showWhole(true);
byId("by-bytes").onclick = () => showWhole(false);
byId("whole").onclick = () => showWhole();
byId("zoom-in").onclick = keys["+"];
byId("zoom-out").onclick = keys["-"];
byId("by-time").disabled = !verdict.timing;
byId("all-output").ontoggle = showAllOutput;

let press = null;
canvas.onpointerdown = (event) => {
  press = { x: event.offsetX, from: view.from, hasMoved: false };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = ({ offsetX }) => {
  if (!press || !(press.hasMoved ||= Math.abs(offsetX - press.x) > 3)) return;
  look(press.from + placeAt(press.x) - placeAt(offsetX), view.to - view.from);
};
canvas.onpointerup = ({ offsetX, offsetY }) => {
  const lane = Math.min(Math.max(Math.floor((offsetY - TOP) / (LANE + GAP)), READS), OUTPUT);
  if (press && !press.hasMoved) select(lane, nearest(lane, placeAt(offsetX)));
  press = null;
};
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(Math.exp(event.deltaY / 400), placeAt(event.offsetX));
};
const SCROLLING = ["ArrowUp", "ArrowDown", "PageUp", "PageDown", "Home", "End"];
// A long text that has the focus keeps the keys that scroll it, and with Ctrl they are the browser's.
document.onkeydown = (event) => {
  const { target } = event, isLongText = target.matches("pre") && target.scrollHeight > target.clientHeight;
  if (isLongText && SCROLLING.includes(event.key)) return;
  const action = keys[event.key] ?? keys[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};
window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = draw;

showVerdict();
showWhole();
if (stop) selectFailure();
else if (stream.splits.length) select(READS, readOf(stream.splits[0]), "ends inside a character");
else select(READS, 0);
canvas.focus({ preventScroll: true, focusVisible: false });
