"use strict";
// The stream as lanes of items, and the part of it that is in view.
// Stream text reaches the page only through textContent, append and fillText.
const byId = (id) => document.getElementById(id);
const stream = JSON.parse(byId("stream").textContent);
const { verdict, cuts, times, stop } = stream;
const binary = atob(stream.body);
const canvas = byId("lanes");
const pen = canvas.getContext("2d");
const LEFT = 84, TOP = 26, LANE = 72, GAP = 8, BOTTOM = TOP + 3 * (LANE + GAP);
const READS = 0, EVENTS = 1, OUTPUT = 2;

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
const events = stream.events.map(([start, end, kind, pieces]) => ({
  start, end, kind, pieces, at: times[readOf(end)], color: pieces ? "output" : "quiet",
  output: pieces?.map(([, , text]) => text).join(""),
}));
// Such as a tool that the vendor runs, while it is at work.
const outputLabel = (event) => event.output || `(${event.kind})`;
const lanes = [
  { title: "Reads", noun: "Read", items: reads, label: (read) => `${read.end - read.start} B` },
  { title: "Events", noun: "Event", items: events, label: (event) => event.kind },
  { title: "Output", noun: "Output", items: events.filter((event) => event.pieces), label: outputLabel },
];

/** Items that came at one moment are spread over the millisecond before it, so that zooming parts them. */
function spread(items) {
  let closest = 1e-4;
  for (let first = 0, next; first < items.length; first = next) {
    const { at } = items[first];
    next = search(items.length, (n) => items[n].at > at);
    const room = first ? Math.min(at - items[first - 1].at, 1e-3) : 1e-3, step = room / (next - first);
    for (let n = first; n < next; n++) items[n].place = at - (next - 1 - n) * step;
    closest = Math.min(closest, step);
  }
  return closest;
}
const closest = verdict.timing ? Math.min(spread(reads), spread(events)) : 0;
const repairs = verdict.boundaries.flatMap((boundary) => boundary.repairs).sort((a, b) => a.offset - b.offset);
const markAt = (offset, end) => ({ start: offset, at: times[readOf(end)] ?? 0 });
const marks = {
  split: stream.splits.map((cut) => markAt(cut, cut)),
  repair: repairs.map(({ offset }) => markAt(offset, offset + 1)),
  stop: stop ? [stop] : [],
};

// `byte` lies in the selected item. Up and Down find it again in the next lane.
const view = { byTime: Boolean(verdict.timing), from: 0, to: 1, lane: READS, index: -1, byte: 0 };
const extent = () => (view.byTime ? verdict.timing.duration : binary.length) || 1;
const beginning = () => (view.byTime ? Math.min(0, reads[0]?.place ?? 0, events[0]?.place ?? 0) : 0);
const placeOf = (item) => (view.byTime ? item.place ?? item.at : item.start);
const endOf = (item) => (view.byTime ? placeOf(item) : item.end);
const width = () => canvas.clientWidth - LEFT - 10;
const xOf = (place) => LEFT + ((place - view.from) / (view.to - view.from)) * width();
const placeAt = (x) => view.from + ((x - LEFT) / width()) * (view.to - view.from);
const number = (value) => value.toLocaleString("en");
const seconds = (value) => (value === null ? "none" : `${value.toFixed(3)} s`);
