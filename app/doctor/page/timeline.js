"use strict";
// Stream text reaches the page only through textContent, append and fillText.
const byId = (id) => document.getElementById(id);
const stream = JSON.parse(byId("stream").textContent);
const { verdict, cuts, times } = stream;
const binary = atob(stream.body);
const canvas = byId("lanes");
const pen = canvas.getContext("2d");
const LEFT = 84, TOP = 26, LANE = 72, GAP = 8, BOTTOM = TOP + 3 * (LANE + GAP);
const MAX_SHOWN = 4000;

/** The first index below `length` at which `isPast` holds. */
function search(length, isPast) {
  let low = 0;
  for (let high = length; low < high; ) {
    const middle = (low + high) >> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

const readOf = (end) => Math.min(search(cuts.length, (n) => cuts[n] >= end), cuts.length - 1);
const reads = cuts.map((end, n) => ({ start: cuts[n - 1] ?? 0, end, at: times[n], color: "read" }));
const events = stream.events.map(([start, end, kind, output]) => (
  { start, end, kind, output, at: times[readOf(end)], color: output === null ? "quiet" : "output" }
));
const lanes = [
  { title: "Reads", noun: "Read", items: reads, label: (read) => `${read.end - read.start} B` },
  { title: "Events", noun: "Event", items: events, label: (event) => event.kind },
  { title: "Output", noun: "Output", items: events.filter((e) => e.output !== null), label: (e) => e.output },
];
const repairs = verdict.boundaries.flatMap((boundary) => boundary.repairs).sort((a, b) => a.offset - b.offset);
const markAt = (offset, end) => ({ start: offset, at: times[readOf(end)] ?? 0 });
const marks = {
  split: stream.splits.map((cut) => markAt(cut, cut)),
  repair: repairs.map(({ offset }) => markAt(offset, offset + 1)),
  stop: verdict.stopped_at ? [{ start: verdict.stopped_at.offset, at: verdict.timing?.duration }] : [],
};

const view = { byTime: Boolean(verdict.timing), from: 0, to: 1, lane: 0, index: -1 };
const extent = () => (view.byTime ? verdict.timing.duration : binary.length) || 1;
const placeOf = (item) => (view.byTime ? item.at : item.start);
const endOf = (item) => (view.byTime ? item.at : item.end);
const width = () => canvas.clientWidth - LEFT - 10;
const xOf = (place) => LEFT + ((place - view.from) / (view.to - view.from)) * width();
const placeAt = (x) => view.from + ((x - LEFT) / width()) * (view.to - view.from);
const number = (value) => value.toLocaleString("en");
const seconds = (value) => (value === null ? "none" : `${value.toFixed(3)} s`);

// Drawing

function paint(name) {
  pen.fillStyle = getComputedStyle(canvas).getPropertyValue(`--${name}`);
}

function draw() {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  pen.font = "600 13px system-ui, sans-serif";
  lanes.forEach((lane, n) => {
    paint("lane");
    pen.fillRect(LEFT, TOP + n * (LANE + GAP), width() + 10, LANE);
    paint("ink");
    pen.fillText(lane.title, 0, TOP + n * (LANE + GAP) + LANE / 2);
  });
  pen.font = "12px system-ui, sans-serif";
  pen.rect(LEFT - 5, 0, width() + 15, canvas.clientHeight);
  pen.clip();
  if (view.byTime) drawSilence();
  drawAxis();
  lanes.forEach((lane, n) => drawLane(lane, TOP + n * (LANE + GAP)));
  drawMarks();
  drawSelection();
}

function drawSilence() {
  const { start, seconds: length } = stream.silence;
  const left = Math.max(xOf(start), LEFT), right = Math.min(xOf(start + length), LEFT + width());
  if (right <= left) return;
  paint("silence");
  pen.fillRect(left, TOP, right - left, BOTTOM - TOP - GAP);
  const text = `no output for ${seconds(length)}`, room = right - left - pen.measureText(text).width;
  paint("ink");
  if (room > 8) pen.fillText(text, left + room / 2, BOTTOM - GAP - LANE / 2);
}

function drawAxis() {
  const rough = ((view.to - view.from) * 110) / width(), power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max([1, 2, 5, 10].find((n) => n * power >= rough) * power, view.byTime ? 0 : 1);
  for (let n = Math.ceil(view.from / step); n * step <= view.to; n++) {
    const x = Math.round(xOf(n * step));
    paint("line");
    pen.fillRect(x, TOP, 1, BOTTOM - TOP + 4);
    paint("faint");
    const text = view.byTime ? `${+(n * step).toFixed(6)} s` : number(n * step);
    if (x + pen.measureText(text).width < canvas.clientWidth - 4) pen.fillText(text, x + 4, BOTTOM + 6);
  }
}

/** What falls in one column is one bar, as tall as it is many, so the cost is that of the width. */
function drawLane({ items, label }, top) {
  const columns = [];
  let n = search(items.length, (i) => endOf(items[i]) >= view.from);
  while (n < items.length && placeOf(items[n]) <= view.to) {
    const left = Math.max(xOf(placeOf(items[n])), LEFT);
    const next = Math.max(n + 1, search(items.length, (i) => xOf(placeOf(items[i])) >= left + 3));
    columns.push({ left, item: items[n], count: next - n, right: xOf(endOf(items[next - 1])) });
    n = next;
  }
  const most = Math.max(4, ...columns.map((column) => column.count));
  let free = 0; // Where the last label ended.
  columns.forEach(({ left, item, count, right }, i) => {
    const height = view.byTime ? 22 + (LANE - 24) * ((count - 1) / (most - 1)) : 34;
    paint(item.color);
    pen.fillRect(left, top + LANE - height, Math.max(2, Math.min(right, LEFT + width()) - left - 1), height);
    const text = count > 1 ? `×${number(count)}` : visible(label(item).slice(0, 60));
    const size = pen.measureText(text).width + 8, room = (columns[i + 1]?.left ?? LEFT + width() + 10) - left;
    const x = size <= room ? left + 5 : count > 3 ? left - size + 3 : -1;
    paint("ink");
    if (x > Math.max(free, LEFT)) pen.fillText(text, x, top + Math.max(10, LANE - height - 9));
    free = Math.max(right + 2, x > free ? x + size - 8 : 0);
  });
}

function drawMarks() {
  for (const [color, items] of Object.entries(marks)) {
    paint(color);
    let last = -Infinity;
    for (const item of items) {
      const x = xOf(placeOf(item)) + 1;
      if (x < last + 3 || x < LEFT - 1 || x > LEFT + width() + 2) continue;
      pen.fill(new Path2D(`M${x - 5} ${TOP - 14} h10 l-5 11 z`));
      pen.fillRect(x - 0.5, TOP - 4, 1, color === "split" && view.byTime ? 16 : BOTTOM - TOP - 4);
      last = x;
    }
  }
}

function drawSelection() {
  const item = lanes[view.lane].items[view.index];
  if (!item) return;
  const left = xOf(placeOf(item)), right = xOf(endOf(item));
  paint("ink");
  pen.strokeStyle = pen.fillStyle;
  pen.strokeRect(left - 2.5, TOP + view.lane * (LANE + GAP) + 0.5, right - left + 6, LANE + 1);
}

// Text

function visible(text) {
  const named = { "\n": "\\n", "\r": "\\r" };
  const escape = (c) => named[c] ?? `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escape);
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** Bytes that make no whole character on their own are marked, and shown by their value. */
function showBytes(start, end) {
  const characters = /((?:[\0-\x7f]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})+)/;
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  return binary.slice(start, end).split(characters).map((part, n) => {
    const bytes = Uint8Array.from(part, (c) => c.charCodeAt(0));
    if (n % 2) return visible(decoder.decode(bytes));
    return part && element("mark", [...bytes].map((byte) => `\\x${byte.toString(16)}`).join(""));
  });
}

function select(lane, index, note = "") {
  const { items, noun } = lanes[lane], item = items[index];
  if (!item) return;
  Object.assign(view, { lane, index });
  const facts = [
    `${noun} ${number(index + 1)} of ${number(items.length)}`,
    item.kind && visible(item.kind),
    `bytes ${number(item.start)} to ${number(item.end)}`,
    verdict.timing && `at ${seconds(item.at)}`,
    note,
  ];
  const half = MAX_SHOWN / 2, { start, end } = item;
  const bytes = end - start > MAX_SHOWN
    ? [...showBytes(start, start + half), " … ", ...showBytes(end - half, end)]
    : showBytes(start, end);
  byId("detail").firstChild.textContent = facts.filter(Boolean).join(" · ");
  byId("detail").lastChild.replaceChildren(...(lane === 2 ? [visible(item.output.slice(0, MAX_SHOWN))] : bytes));
  const span = view.to - view.from, isInView = placeOf(item) >= view.from && placeOf(item) <= view.to;
  look(isInView ? view.from : placeOf(item) - span / 2, span);
}

function showVerdict() {
  const { outcome, timing, error } = verdict;
  byId("outcome").append(element("span", outcome[0].toUpperCase() + outcome.slice(1), outcome));
  byId("summary").textContent = `: ${stream.summary}`;
  byId("timing").textContent = timing
    ? `First byte ${seconds(timing.first_byte)} · first output ${seconds(timing.first_output)} · longest ` +
      `network silence ${seconds(timing.network_silence)} · longest content silence ${seconds(timing.content_silence)}`
    : "A raw body has no times and no cuts. A capture has both.";
  for (const { name, status, findings, repairs } of verdict.boundaries) {
    const lines = [...findings, ...repairs.slice(0, 10).map((repair) => `${repair.name} at byte ${repair.offset}`)];
    if (repairs.length > 10) lines.push(`and ${number(repairs.length - 10)} more repairs`);
    if (error?.boundary === name) lines.push(`${error.code}: ${error.message}`);
    const cells = [element("td", status, status), element("td", lines.map(visible).join("\n"))];
    byId("boundaries").insertRow().append(element("th", stream.titles[name]), ...cells);
  }
}

// Moving about

function look(from, span) {
  const whole = extent();
  span = Math.min(Math.max(span, view.byTime ? 1e-4 : 16), whole);
  view.from = Math.min(Math.max(from, 0), whole - span);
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
  look(0, extent());
}

/** The item of a lane that lies at a place, or nearest to it. */
function nearest(lane, place) {
  const { items } = lanes[lane], next = search(items.length, (n) => endOf(items[n]) >= place);
  const isLastNearer = next && (!items[next] || place - endOf(items[next - 1]) < placeOf(items[next]) - place);
  return isLastNearer ? next - 1 : next;
}

function goToByte(offset, lane, note) {
  view.byTime = false;
  look(offset - 300, 600);
  select(lane, nearest(lane, offset), note);
}

function goToTime(from, span, note) {
  view.byTime = true;
  look(from - span / 4, span * 1.5);
  select(2, nearest(2, from), note);
}

/** A button that goes to each of `places` in turn. */
function offer(title, places, go) {
  if (!places.length) return;
  const button = element("button", places.length > 1 ? `${title} (${number(places.length)})` : title);
  let turn = 0;
  button.onclick = () => go(places[turn++ % places.length]);
  byId("places").append(button);
}

offer("Split character", stream.splits, (cut) => goToByte(cut, 0, "ends inside a character"));
offer("Burst", stream.bursts, (at) => goToTime(at, 0.05, "the first of a burst"));
offer("Longest silence", verdict.timing ? [stream.silence] : [], (gap) => goToTime(gap.start, gap.seconds));
offer("Repair", repairs, ({ name, offset }) => goToByte(offset, 1, name));
offer("Where it stopped", marks.stop, ({ start }) => goToByte(start, 0, `reading stopped at byte ${number(start)}`));
byId("by-time").onclick = () => showWhole(true);
byId("by-bytes").onclick = () => showWhole(false);
byId("whole").onclick = () => showWhole();
byId("zoom-in").onclick = () => zoom(0.5);
byId("zoom-out").onclick = () => zoom(2);
byId("by-time").disabled = !verdict.timing;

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
  const lane = Math.min(Math.max(Math.floor((offsetY - TOP) / (LANE + GAP)), 0), 2);
  if (press && !press.hasMoved) select(lane, nearest(lane, placeAt(offsetX)));
  press = null;
};
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(Math.exp(event.deltaY / 400), placeAt(event.offsetX));
};
canvas.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const lane = view.lane + { ArrowUp: -1, ArrowDown: 1 }[event.key], item = lanes[view.lane].items[view.index];
  if (step) select(view.lane, view.index + step);
  else if (lanes[lane]) select(lane, nearest(lane, item ? placeOf(item) : 0));
  else return;
  event.preventDefault();
};
window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = draw;

showVerdict();
showWhole();
if (stream.splits.length) select(0, readOf(stream.splits[0]), "ends inside a character");
else select(0, 0);
