// Writes the verdict, and the detail of what is selected.

const MAX_SHOWN = 4000; // Until the reader asks for all of it.
const AROUND_STOP = 200;

function visible(text) {
  const named = { "\n": "\\n", "\r": "\\r" };
  const escape = (c) => named[c] ?? `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escape);
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Runs are bounded, since an endless one overflows the stack on an event of many megabytes.
const CHARACTERS = /((?:[\0-\x7f]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}){1,9999})/;

/** Bytes that make no whole character on their own are marked, and shown by their value. */
function bytesAsText(start, end) {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true }), nodes = document.createDocumentFragment();
  binary.slice(start, end).split(CHARACTERS).forEach((part, n) => {
    const bytes = Uint8Array.from(part, (c) => c.charCodeAt(0));
    if (n % 2) nodes.append(visible(decoder.decode(bytes)));
    else if (part) nodes.append(element("mark", [...bytes].map((byte) => `\\x${byte.toString(16)}`).join("")));
  });
  return nodes;
}

/** The start of the character at an offset, so that an excerpt's own edge is not marked as a split. */
function characterStart(offset) {
  for (let n = 0; n < 3 && offset > 0 && (binary.charCodeAt(offset) & 0xc0) === 0x80; n++) offset--;
  return Math.max(offset, 0);
}

/** `whole` makes all of the content, if `nodes` are only a part of it. */
function showDetail(facts, nodes, whole = null) {
  const text = byId("detail").querySelector("pre"), more = byId("show-all");
  byId("detail").querySelector("h2").textContent = facts.filter(Boolean).join(" · ");
  text.replaceChildren(...nodes);
  text.scrollTop = 0;
  more.hidden = !whole;
  more.onclick = () => showDetail(facts, [whole()]);
}

const hasChoices = events.some((event) => event.pieces?.some(([choice]) => choice));
const strandOf = ([choice, strand]) => (hasChoices ? `Choice ${choice} · ${strand}` : strand);
const strandsOf = (event) => [...new Set(event.pieces.map(strandOf))].join(", ");

function showItem(lane, index, note) {
  const { items, noun } = lanes[lane], { start, end, kind, at, output } = items[index];
  const facts = [
    `${noun} ${number(index + 1)} of ${number(items.length)}`,
    kind && visible(kind),
    `bytes ${number(start)} to ${number(end)}`,
    verdict.timing && `at ${seconds(at)}`,
    lane === OUTPUT && (strandsOf(items[index]) || "no text, so the event is shown"),
    note,
  ];
  const isText = lane === OUTPUT && output;
  const [from, to, part] = isText
    ? [0, output.length, (from, to) => visible(output.slice(from, to))]
    : [start, end, bytesAsText];
  if (to - from <= MAX_SHOWN) return showDetail(facts, [part(from, to)]);
  const edge = isText ? (offset) => offset : characterStart;
  const ends = [part(from, edge(from + MAX_SHOWN / 2)), element("i", " … "), part(edge(to - MAX_SHOWN / 2), to)];
  showDetail(facts, ends, () => part(from, to));
}

function showFailure() {
  const { start, at } = stop, { code, message } = verdict.error;
  const whole = search(events.length, (n) => events[n].end > start);
  const facts = [
    verdict.timing ? `Failed at ${seconds(at)}` : "Failed",
    visible(`${code}: ${message}`),
    `reading stopped at byte ${number(start)}${start < binary.length ? "" : ", the end of the body"}`,
    whole ? `the last whole event is number ${number(whole)}, ${visible(events[whole - 1].kind)}` : "no event was whole",
  ];
  const before = bytesAsText(characterStart(start - AROUND_STOP), start);
  const after = bytesAsText(start, Math.max(characterStart(start + AROUND_STOP), start));
  showDetail(facts, [before, element("span", "▶", "broken"), after]);
  const text = byId("detail").querySelector("pre");
  text.scrollTop = text.querySelector("span").offsetTop - text.clientHeight / 2;
}

function showUnlabelled(count) {
  const subject = count === 1 ? "1 event" : `${number(count)} events`;
  byId("unlabelled").textContent = count ? `The output of ${subject} does not fit. Zoom in, or read all of it below.` : "";
}

function showAllOutput() {
  const pieces = lanes[OUTPUT].items.flatMap((event) => event.pieces).sort(([one], [other]) => one - other);
  byId("strands").replaceChildren();
  for (const [title, own] of Map.groupBy(pieces, strandOf)) {
    const lines = own.map(([, , text]) => text).join("").split("\n");
    byId("strands").append(element("h3", title), element("pre", lines.map(visible).join("\n")));
  }
  if (!pieces.length) byId("strands").append("There is no text.");
}

function showVerdict() {
  const { outcome, timing, error } = verdict;
  byId("outcome").append(element("span", outcome[0].toUpperCase() + outcome.slice(1), outcome));
  byId("summary").textContent = `: ${verdict.summary}`;
  byId("timing").textContent = timing
    ? `First byte ${seconds(timing.first_byte)} · first output ${seconds(timing.first_output)} · ` +
      `${stop ? `failed at ${seconds(stop.at)}` : `end ${seconds(timing.duration)}`} · longest ` +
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
