"use strict";
// Names come from users' files, so they are only ever set as text.

const byId = (id) => document.getElementById(id);
const page = JSON.parse(byId("data").textContent);
const player = byId("player");
const DRAG_PIXELS = 4;

// Marks, which the browser keeps until they are saved, if it allows that.

const storageKey = `cmt-sed review ${page.id}`;
const state = { marks: {}, isSaved: true };
try {
  Object.assign(state, JSON.parse(localStorage.getItem(storageKey)));
} catch (error) {
  console.warn(error);
}

function remember(isSaved) {
  state.isSaved = isSaved;
  try {
    localStorage.setItem(storageKey, JSON.stringify(state));
  } catch (error) {
    console.warn(error);
  }
  showProgress();
}

function tableOfMarks() {
  const quoted = (cell) =>
    /["\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
  // As in the other tables, an apostrophe stops a spreadsheet from running a cell.
  const formula = new RegExp(page.formula, "s");
  const inert = (cell) => (cell.search(formula) === 0 ? `'${cell}` : cell);
  const rows = [page.columns, ...cards.flatMap((card) => card.rows())];
  return rows.map((row) => row.map(String).map(inert).map(quoted).join("\t") + "\n").join("");
}

function save() {
  const link = document.createElement("a");
  const file = new Blob([tableOfMarks()], { type: "text/tab-separated-values" });
  link.href = URL.createObjectURL(file);
  link.download = "marks.tsv";
  link.click();
  remember(true);
}

// Drawing

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** Gives round values from `low` to `high`, about `count` of them. */
function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((n) => n * power >= rough * 0.999);
  const values = [];
  for (let n = Math.ceil(low / step - 1e-6); n * step <= high + step * 1e-6; n++) {
    values.push(Number((n * step).toPrecision(12)) + 0);
  }
  return values;
}

function clock(seconds) {
  const whole = new Date(Math.round(seconds * 100) * 10);
  const hours = Math.floor(whole / 3600000);
  const rest = whole.toISOString().slice(14, 22);
  return hours ? `${hours}:${rest}` : rest.replace(/^0/, "");
}

function counted(n, one, many = `${one}s`) {
  return `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
}

/** One entry: its chart, its player and its mark. */
class Card {
  constructor(entry, index) {
    this.entry = entry;
    this.index = index;
    this.node = byId("entry").content.firstElementChild.cloneNode(true);
    this.describe();
    this.drawAxes();
    this.drawLanes();
    this.listen();
    this.showMark();
  }

  part(selector) {
    return this.node.querySelector(selector);
  }

  get mark() {
    const { onset, offset } = this.entry.event;
    return { verdict: "", other: "", isComplete: false, onset, offset, ...state.marks[this.index] };
  }

  change(parts) {
    state.marks[this.index] = { ...this.mark, ...parts };
    this.showMark();
    remember(false);
  }

  /** Giving the same verdict again takes it back. */
  toggle(verdict) {
    this.change({ verdict: this.mark.verdict === verdict ? "" : verdict, other: "" });
  }

  nameOther(text) {
    const other = text.trim();
    if (other === this.entry.event.label) this.change({ verdict: "right", other: "" });
    else this.change({ verdict: other ? "other" : "", other });
  }

  rows() {
    const { path, start, end, event } = this.entry;
    const { verdict, other, isComplete, onset, offset } = this.mark;
    if (!verdict) return [];
    const box = [path, onset, offset];
    const rows = [[...box, event.label, verdict === "right" ? "right" : "wrong"]];
    if (verdict === "other") rows.push([...box, other, "right"]);
    if (isComplete) rows.push([path, start, end, "", "complete"]);
    return rows;
  }

  describe() {
    const { name, path, kind, event, confusedWith, picture } = this.entry;
    const reference = confusedWith && `, where the reference has ${confusedWith}`;
    this.part(".number").textContent = this.index + 1;
    this.part(".label").textContent = event.label;
    this.part(".kind").textContent = kind;
    this.part(".why").textContent = `score ${event.confidence.toFixed(2)}${reference}`;
    this.part(".file").textContent = name;
    this.part(".file").title = path;
    this.part("img").src = picture;
    this.part(".complete").hidden = page.hasReference;
  }

  percent(time) {
    const { start, end } = this.entry;
    return (100 * (time - start)) / (end - start);
  }

  place(node, { onset, offset }) {
    node.style.left = `${this.percent(onset)}%`;
    node.style.width = `${this.percent(offset) - this.percent(onset)}%`;
  }

  drawAxes() {
    for (const hertz of ticks(0, page.topHertz, 5)) {
      const tick = element("span", "", `${hertz.toLocaleString("en")} Hz`);
      tick.style.bottom = `${(100 * hertz) / page.topHertz}%`;
      this.part(".hertz").append(tick);
    }
    for (const time of ticks(this.entry.start, this.entry.end, 10)) {
      const tick = element("span", "", `${time} s`);
      tick.style.left = `${this.percent(time)}%`;
      this.part(".seconds").append(tick);
    }
  }

  drawLanes() {
    const { event, detections, reference } = this.entry;
    const tracks = new Map();
    for (const { label } of [event, ...reference, ...detections]) {
      if (tracks.has(label)) continue;
      tracks.set(label, element("div", "track"));
      const lane = element("div", "lane");
      lane.append(element("bdi", "", label), tracks.get(label));
      lane.title = label;
      this.part(".lanes").append(lane);
    }
    for (const [source, events] of [["detected", detections], ["reference", reference]]) {
      for (const each of events) {
        const bar = element("i", source);
        const score = source === "detected" ? `, score ${each.confidence.toFixed(2)}` : "";
        bar.title = `${each.label}: ${source} from ${clock(each.onset)} to ${clock(each.offset)}${score}`;
        this.place(bar, each);
        tracks.get(each.label).append(bar);
      }
    }
  }

  showMark() {
    const { verdict, other, isComplete, onset, offset } = this.mark;
    this.node.dataset.verdict = verdict;
    this.place(this.part(".box"), this.mark);
    this.part(".time").textContent = `${clock(onset)} – ${clock(offset)}`;
    this.part(".right").setAttribute("aria-pressed", verdict === "right");
    this.part(".wrong").setAttribute("aria-pressed", verdict === "wrong");
    this.part(".other").value = other;
    this.part(".complete input").checked = isComplete && Boolean(verdict);
    this.part(".complete input").disabled = !verdict;
    const isNew = other && !page.classes.includes(other);
    this.part(".problem").textContent = isNew ? "This name makes a new class." : "";
  }

  listen() {
    const on = (selector, type, act) => this.part(selector).addEventListener(type, act);
    on(".play", "click", () => this.playOrStop());
    on(".play-box", "click", () => this.playBox());
    on(".right", "click", () => this.toggle("right"));
    on(".wrong", "click", () => this.toggle("wrong"));
    on(".other", "change", ({ target }) => this.nameOther(target.value));
    on(".other", "keyup", ({ key }) => key === "Enter" && this.node.focus());
    on(".complete input", "change", ({ target }) => this.change({ isComplete: target.checked }));
    on(".picture", "pointerdown", (press) => press.button === 0 && this.drag(press));
    this.node.addEventListener("focusin", () => makeCurrent(this));
    // Otherwise the space bar would press the clicked button again.
    this.node.addEventListener("click", ({ target, detail }) => {
      if (detail && !target.matches(".other")) this.node.focus({ preventScroll: true });
    });
  }

  /** A drag redraws the box, and a click plays from there. */
  drag(press) {
    const picture = this.part(".picture");
    const { left, width } = picture.getBoundingClientRect();
    const { start, end } = this.entry;
    const timeAt = ({ clientX }) => {
      const time = start + ((clientX - left) / width) * (end - start);
      return Math.min(Math.max(Number(time.toFixed(4)), start), end);
    };
    const boxTo = (move) => {
      const [onset, offset] = [timeAt(press), timeAt(move)].sort((a, b) => a - b);
      const isDrag = Math.abs(move.clientX - press.clientX) >= DRAG_PIXELS;
      return isDrag && onset < offset ? { onset, offset } : null;
    };
    picture.setPointerCapture(press.pointerId);
    picture.onpointermove = (move) => this.place(this.part(".box"), boxTo(move) ?? this.mark);
    picture.onpointerup = (release) => {
      if (boxTo(release)) this.change(boxTo(release));
      else play(this, timeAt(press), end);
    };
    picture.onlostpointercapture = () => {
      picture.onpointermove = picture.onpointerup = null;
      this.showMark();
    };
  }

  playOrStop() {
    if (playing?.card === this) stop();
    else play(this, this.entry.start, this.entry.end);
  }

  playBox() {
    play(this, this.mark.onset, this.mark.offset);
  }
}

// One player serves every entry, since browsers allow only so many.

let playing = null;

function play(card, from, until) {
  stop();
  const turn = (playing = { card, until });
  player.src = card.entry.sound;
  player.currentTime = (from - card.entry.start) * page.slowdown;
  card.part(".play").textContent = "Stop";
  player.play().then(
    () => follow(turn),
    () => {
      if (playing !== turn) return;
      stop();
      card.part(".problem").textContent = "Cannot play. Keep the folder media beside this page.";
    },
  );
}

function follow(turn) {
  if (playing !== turn) return;
  const time = turn.card.entry.start + player.currentTime / page.slowdown;
  if (time >= turn.until || player.paused) return stop();
  const playhead = turn.card.part(".playhead");
  playhead.hidden = false;
  playhead.style.left = `${turn.card.percent(time)}%`;
  requestAnimationFrame(() => follow(turn));
}

function stop() {
  if (!playing) return;
  player.pause();
  playing.card.part(".playhead").hidden = true;
  playing.card.part(".play").textContent = "Play";
  playing = null;
}

// Filters and keys

let current = null;

function makeCurrent(card) {
  current?.node.classList.remove("current");
  current = card;
  current?.node.classList.add("current");
}

function step(direction) {
  const shown = cards.filter((card) => !card.node.hidden);
  const next = shown[shown.indexOf(current) + direction];
  next?.node.focus({ preventScroll: true });
  next?.node.scrollIntoView({ block: "nearest" });
}

function fillFilter(select, values) {
  const counts = new Map();
  for (const value of values.sort()) counts.set(value, (counts.get(value) ?? 0) + 1);
  for (const [value, n] of counts) select.append(new Option(`${value} (${n})`, value));
}

function filter() {
  const [label, kind] = [byId("class-filter").value, byId("kind-filter").value];
  for (const { node, entry, mark } of cards) {
    node.hidden = Boolean(
      (label && entry.event.label !== label) ||
        (kind && entry.kind !== kind) ||
        (byId("unmarked-filter").checked && mark.verdict),
    );
  }
  stop();
  makeCurrent(cards.find((card) => !card.node.hidden));
  byId("nothing").hidden = Boolean(current);
}

function showProgress() {
  const marked = cards.filter((card) => card.mark.verdict).length;
  const unsaved = marked && !state.isSaved ? ", not saved" : "";
  byId("progress").textContent = `${marked} of ${cards.length} marked${unsaved}`;
  byId("save").disabled = !marked;
}

function onKey(press) {
  const isTyping = press.target.matches("select, .other");
  const isOnControl = press.key === " " && press.target.matches("button, input");
  if (!current || isTyping || isOnControl || press.ctrlKey || press.metaKey || press.altKey) return;
  const act = new Map([
    [" ", () => current.playOrStop()],
    ["b", () => current.playBox()],
    ["r", () => current.toggle("right")],
    ["w", () => current.toggle("wrong")],
    ["c", () => current.part(".other").focus()],
    ["j", () => step(1)],
    ["k", () => step(-1)],
  ]).get(press.key.toLowerCase());
  if (!act) return;
  press.preventDefault();
  // No mark is given to an entry out of sight.
  current.node.scrollIntoView({ block: "nearest" });
  act();
}

function summary() {
  const [size, unit] = page.seconds >= 3600 ? [3600, "hour"] : page.seconds >= 60 ? [60, "minute"] : [1, "second"];
  const length = counted(Number((page.seconds / size).toFixed(1)), unit);
  const what = page.hasReference
    ? "where the model and the reference disagree most"
    : "where the model is least sure, spread over classes and recordings";
  const slow = page.slowdown > 1 ? ` The audio plays ${page.slowdown} times slower.` : "";
  const entries = counted(cards.length, "entry", "entries");
  return `${entries} from ${length} of audio in ${counted(page.recordings, "recording")}, ${what}.${slow}`;
}

const cards = page.entries.map((entry, index) => new Card(entry, index));
document.body.classList.toggle("with-reference", page.hasReference);
byId("title").textContent = page.hasReference ? "Mistakes" : "What to label next";
byId("summary").textContent = summary();
byId("reference-legend").hidden = !page.hasReference;
byId("entries").append(...cards.map((card) => card.node));
byId("classes").append(...page.classes.map((name) => new Option(name, name)));
fillFilter(byId("class-filter"), page.entries.map((entry) => entry.event.label));
fillFilter(byId("kind-filter"), page.entries.map((entry) => entry.kind));
for (const id of ["class-filter", "kind-filter", "unmarked-filter"]) {
  byId(id).addEventListener("change", filter);
}
byId("save").addEventListener("click", save);
document.addEventListener("keydown", onKey);
window.addEventListener("beforeunload", (leaving) => {
  if (!state.isSaved && !byId("save").disabled) leaving.preventDefault();
});
filter();
showProgress();
