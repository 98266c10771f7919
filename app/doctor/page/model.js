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
  stop: stop ? [stop] : [],
};

// `byte` lies in the selected item. Up and Down find it again in the next lane.
const view = { byTime: Boolean(verdict.timing), from: 0, to: 1, lane: READS, index: -1, byte: 0 };
const extent = () => (view.byTime ? verdict.timing.duration : binary.length) || 1;
const placeOf = (item) => (view.byTime ? item.at : item.start);
const endOf = (item) => (view.byTime ? item.at : item.end);
const width = () => canvas.clientWidth - LEFT - 10;
const xOf = (place) => LEFT + ((place - view.from) / (view.to - view.from)) * width();
const placeAt = (x) => view.from + ((x - LEFT) / width()) * (view.to - view.from);
const number = (value) => value.toLocaleString("en");
const seconds = (value) => (value === null ? "none" : `${value.toFixed(3)} s`);
