// Draws the three lanes on the canvas.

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
  const unlabelled = lanes.map((lane, n) => drawLane(lane, TOP + n * (LANE + GAP)));
  showUnlabelled(unlabelled[OUTPUT]);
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
    const text = view.byTime ? `${+(n * step).toFixed(9)} s` : number(n * step);
    if (x + pen.measureText(text).width < canvas.clientWidth - 4) pen.fillText(text, x + 4, BOTTOM + 6);
  }
}

/**
 * Items that fall in one column share a bar, which is taller the more they are. So drawing costs no more for a
 * long stream. Returns the number of items in view whose label is missing or cut short.
 */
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
  let unlabelled = 0;
  columns.forEach(({ left, item, count, right }, i) => {
    const height = view.byTime ? 22 + (LANE - 24) * ((count - 1) / (most - 1)) : 34;
    paint(item.color);
    pen.fillRect(left, top + LANE - height, Math.max(2, Math.min(right, LEFT + width()) - left - 1), height);
    const whole = count > 1 ? `×${number(count)}` : visible(label(item).slice(0, 200));
    const room = (columns[i + 1]?.left ?? LEFT + width() + 10) - left;
    // An event's output is shortened, never left out: a gap here would look like a missing word.
    const text = count === 1 && items === lanes[OUTPUT].items ? shortened(whole, Math.min(room - 8, 400)) : whole;
    const size = pen.measureText(text).width + 8;
    const x = size <= room ? left + 5 : count > 3 ? left - size + 3 : -1;
    const isDrawn = text && x > Math.max(free, LEFT), y = top + Math.max(10, LANE - height - 9);
    paint("ink");
    if (isDrawn) pen.fillText(text, x, y);
    else if (items === lanes[OUTPUT].items && whole) pen.fillRect(left, y + 2, 2, 2);
    if (count > 1 || text !== whole || (whole && !isDrawn)) unlabelled += count;
    free = Math.max(right + 2, isDrawn ? x + size - 8 : 0);
  });
  return unlabelled;
}

function shortened(text, room) {
  if (pen.measureText(text).width <= room) return text;
  const characters = [...text], cut = (length) => `${characters.slice(0, length).join("")}…`;
  return cut(Math.max(search(characters.length, (length) => pen.measureText(cut(length)).width > room) - 1, 0));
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
