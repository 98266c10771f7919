// The pages come whole from the server. This keeps them fresh, and sends their forms to the admin API.

const REFRESH = 5000;
const REFRESH_SOON = 700;
const TIMEOUT = 15000;

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Times, in the browser's zone. The date is left out of today's.

const DAY = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const STYLES = {
  clock: CLOCK,
  minute: CLOCK,
  second: { ...CLOCK, second: "2-digit" },
  weekday: { weekday: "short" },
  date: { ...DAY, year: "numeric" },
};
const format = (options) => new Intl.DateTimeFormat("en", options).format;
const formats = Object.fromEntries(Object.entries(STYLES).map(([style, options]) => [style, format(options)]));
const dayOf = format(DAY);

function localizeTimes(within) {
  const today = new Date().toDateString();
  for (const element of all("[data-at]", within)) {
    const { at, style } = element.dataset;
    const time = new Date(at * 1000);
    if (!(style in formats)) continue;
    const needsDay = ["minute", "second"].includes(style) && time.toDateString() !== today;
    element.textContent = (needsDay ? `${dayOf(time)}, ` : "") + formats[style](time);
  }
}

// Charts: the pointer or the arrow keys choose a column, and its values show.

function showColumn(plot, wanted) {
  const tips = all(".tip", plot);
  const at = wanted === null ? null : Math.max(0, Math.min(tips.length - 1, wanted));
  tips.forEach((tip, number) => (tip.hidden = number !== at));
  plot.classList.toggle("reading", at !== null);
  if (at === null) return;
  one(".cursor", plot).setAttribute("x", `${(100 * at) / tips.length}%`);
  const [width, own] = [plot.clientWidth, tips[at].offsetWidth];
  const middle = (width * (at + 0.5)) / tips.length;
  const left = middle > width / 2 ? middle - own - 14 : middle + 14;
  tips[at].style.left = `${Math.max(-40, Math.min(width - own, left))}px`;
}

function watchCharts(within) {
  for (const plot of all(".plot", within)) {
    const tips = all(".tip", plot);
    plot.onpointermove = plot.onpointerdown = (event) => {
      const box = plot.getBoundingClientRect();
      showColumn(plot, Math.floor((tips.length * (event.clientX - box.left)) / box.width));
    };
    plot.onpointerleave = (event) => event.pointerType === "mouse" && showColumn(plot, null);
    plot.onblur = () => showColumn(plot, null);
    plot.onkeydown = (event) => {
      const shown = tips.findIndex((tip) => !tip.hidden);
      const at = shown < 0 ? tips.length : shown;
      const moves = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: tips.length, Escape: null };
      if (!(event.key in moves)) return;
      event.preventDefault();
      showColumn(plot, moves[event.key]);
    };
  }
}

function enliven(within) {
  localizeTimes(within);
  watchCharts(within);
}

// The part of a page that is marked `data-live` is fetched again and again, but never moves under a reader.

let freshAt = new Date();

function isBeingRead(part) {
  const hasSelection = !getSelection().isCollapsed && part.contains(getSelection().anchorNode);
  return hasSelection || one(".reading, :focus-visible", part) || one(".requests tbody:hover", part);
}

function showPulse(words, tone) {
  Object.assign(one("#pulse"), { hidden: false, textContent: words, className: `pulse state ${tone}` });
}

async function refresh() {
  const part = one("[data-live]");
  if (document.hidden) return;
  if (part.dataset.live !== "soon" && isBeingRead(part)) return showPulse("Paused", "quiet");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!one(".top, .door", page)) throw new Error("A proxy has answered in the gateway's place.");
    const fresh = one("[data-live]", page);
    if (!fresh || fresh.tagName !== part.tagName) return location.reload(); // It is another kind of page now.
    part.replaceWith(fresh);
    enliven(fresh);
    document.title = page.title;
    freshAt = new Date();
    one("#offline").hidden = true;
    showPulse("Live", "good");
  } catch {
    const since = formats.second(freshAt);
    const words = `The gateway does not answer, so this is as it was at ${since}. The page keeps trying.`;
    Object.assign(one("#offline"), { hidden: false, textContent: words });
    showPulse("Offline", "bad");
  }
}

async function keepFresh() {
  showPulse("Live", "good");
  for (;;) {
    await new Promise((wake) => {
      setTimeout(wake, one("[data-live]").dataset.live === "soon" ? REFRESH_SOON : REFRESH);
      document.onvisibilitychange = wake;
    });
    await refresh();
  }
}

// Forms.

async function call(method, path, body, headers = {}) {
  const options = { method, headers: { "content-type": "application/json", ...headers } };
  const response = await fetch(`/admin/api/${path}`, {
    ...options,
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT),
  }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok) return answer;
  const unheard = { message: "The gateway did not answer. Check that it runs, and try again." };
  throw answer?.error ?? unheard;
}

function onSubmit(selector, work) {
  one(selector)?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const form = event.target;
    const notice = one("[role=alert]", form);
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    notice.hidden = true;
    try {
      await work(form);
    } catch (error) {
      Object.assign(notice, { hidden: false, textContent: error.message.replaceAll("`", "") });
      if (error.param) form.elements.namedItem(error.param)?.focus();
    }
    form.ariaBusy = "false";
  });
}

function valueOf({ name, type, value }) {
  if (value === "") return null;
  if (name === "models") return value.split(",").map((model) => model.trim()).filter(Boolean);
  if (type === "date") return `${value}T00:00:00Z`;
  return type === "number" ? Number(value) : value;
}

const fieldsOf = (inputs) => Object.fromEntries(inputs.map((input) => [input.name, valueOf(input)]));

function isChanged(input) {
  return input.selectedOptions ? !input.selectedOptions[0].defaultSelected : input.value !== input.defaultValue;
}

function fill(name, text) {
  for (const blank of all(`[data-fill=${name}]`)) blank.textContent = text;
}

function showIssued(form, key) {
  // Only a name that is safe between any quotes. A pattern is the second choice, and `*` alone says nothing.
  const safe = (key.models ?? []).filter((model) => /^[\w./:@*-]+$/.test(model) && model !== "*");
  const named = safe.find((model) => !model.includes("*")) ?? safe[0]?.replaceAll("*", "MODEL");
  fill("model", named ?? one("[name=client]", form).selectedOptions[0].dataset.model);
  fill("name", key.name);
  fill("secret", key.key);
  const origin = one("#origin");
  origin.value = localStorage.origin ?? location.origin;
  origin.oninput = () => fill("origin", (localStorage.origin = origin.value.trim().replace(/\/+$/, "")));
  fill("origin", origin.value);
  form.hidden = true;
  one("#issued").hidden = false;
  one("#issued h1").focus();
  // Else the Back button could bring the secret up again.
  addEventListener("pagehide", () => {
    fill("secret", "");
    form.reset();
    form.hidden = false;
    one("#issued").hidden = true;
  });
}

function copy(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  // The newer clipboard API is missing from pages that are served over plain HTTP.
  button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

onSubmit("#sign-in", async (form) => {
  const key = one("input", form).value.trim().replace(/[^!-~]/g, "?"); // A header takes only ASCII.
  await call("POST", "sign-in", {}, { authorization: `Bearer ${key}` });
  location.reload();
});
onSubmit("#issue", async (form) => showIssued(form, await call("POST", "keys", fieldsOf(all("[name]", form)))));
onSubmit("#change", async (form) => {
  // Only what was changed, so that someone else's change to another field stays.
  await call("PATCH", `keys/${form.dataset.key}`, fieldsOf(all("[name]", form).filter(isChanged)));
  sessionStorage.saved = form.dataset.key;
  location.reload();
});
onSubmit("#revoke", async (form) => {
  await call("DELETE", `keys/${form.dataset.key}`);
  location.reload();
});

const onClick = (selector, act) => all(selector).forEach((each) => (each.onclick = () => act(each)));
onClick("#sign-out", () => call("POST", "sign-out", {}).finally(() => location.assign("/admin/")));
onClick("#ask-to-revoke", () => one("dialog").showModal());
onClick("#keep", () => one("dialog").close());
onClick("[data-copy]", copy);
onClick("[name=tool]", (tool) => all(".lines").forEach((lines, at) => (lines.hidden = at !== Number(tool.value))));

if (one("#saved")) one("#saved").hidden = sessionStorage.saved !== one("#change").dataset.key;
delete sessionStorage.saved;
one("#change")?.addEventListener("input", () => (one("#saved").hidden = true));
enliven(document);
if (one("[data-live]")) keepFresh();
