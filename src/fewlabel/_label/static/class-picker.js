// Choosing a class, or several tags, by key, by typing or by pointer.
// What could mean two things saves nothing until the user has chosen. Nothing is reordered on screen.

import { trail } from "./actions.js";
import { fill, h, key, name } from "./dom.js";
import { classNames, store } from "./store.js";

const SHOWN = 10;
const SHORTEST_ABBREVIATION = 3;
const SAME_WORD_MS = 500; // A key that follows a digit so soon was not typed for the next row.
const SAME_NUMBER_MS = 300; // Nobody reads a row so fast, so two such digits may be one number.
let lastDigits = null;

// Each script has its ten digits in a row, from zero.
function plainDigit(digit) {
  let value = 0;
  while (/\p{Nd}/u.test(String.fromCodePoint(digit.codePointAt(0) - value - 1))) value += 1;
  return String(value % 10);
}
const folded = (text) =>
  text.normalize("NFKD").replace(/[\u0300-\u036f\p{Cf}]/gu, "").replace(/\p{Nd}/gu, plainDigit).toLowerCase().replace(/[\s_]+|(?<=\p{L})-(?=\p{L})/gu, " ").trim();
const squeezed = (text) => folded(text).replace(/(?<!\d) | (?!\d)/g, "");
const isNumber = (text) => /^[-+]?\p{Sc}?[.,]?\d[\d.,'٫٬ ]*[%\p{Sc}]?$/u.test(folded(text));

function matching(names, typed) {
  const closeness = (each) => [squeezed(each) === squeezed(typed), squeezed(each).startsWith(squeezed(typed)), true].indexOf(true);
  return names.filter((each) => folded(typed).split(" ").every((word) => squeezed(each).includes(word))).sort((a, b) => closeness(a) - closeness(b));
}

// `bus` abbreviates `business`. But `spam` is a name of its own beside `spam filter`, and so is `1` beside `10`.
function abbreviates(typed, whole) {
  const [start, text] = [folded(typed), folded(whole)];
  return start.length >= SHORTEST_ABBREVIATION && text.startsWith(start) && /^\p{L}{2}/u.test(text.slice(start.length - 1));
}

// `asNumber(typed)` is given while the target may still be a quantity, and `retype(typed, rows)` goes back some rows.
export function classPicker({ guesses, held, tags, pick, rest, typed: start = "", asNumber, retype }) {
  const noun = tags ? "tag" : "class";
  const chances = new Map(guesses.map((guess) => [guess.name, guess.probability]));
  const ticked = new Set(tags && !held.length ? guesses.filter((guess) => guess.probability > 0.5).map((guess) => guess.name) : held);
  const keyOf = (each) => (Object.hasOwn(store.status.keys, each) ? store.status.keys[each] : null);
  const weight = (each) => chances.get(each) ?? (keyOf(each) ? -1 : -2);
  let [names, listed] = [classNames().sort((a, b) => weight(b) - weight(a)), null];
  let [showAll, asking, asked, literal] = [false, false, Boolean(start), false];
  let joined = []; // the digits that labeled the rows before, if the typed text follows them at once

  const hint = names.length ? `Type to find or add a ${noun}` : `Type the first ${noun}’s name`;
  const field = h("input", { type: "text", dir: "auto", value: start, placeholder: hint, "aria-label": hint, autocomplete: "off", autocapitalize: "off", spellcheck: "false", maxlength: 200, oninput({ isComposing }) {
    if (joined.length && field.value && !isComposing && !startsAName()) return rejoin();
    asking = false;
    if (!field.value) [asked, literal, joined] = [false, false, []];
    draw();
  } });
  const home = matchMedia("(pointer: coarse)").matches ? rest : field; // An input method needs a field from the first key.
  const list = h("div", { class: "options", role: "group", "aria-label": tags ? "Tags" : "Classes" });
  const prompt = h("p", { class: "asking", role: "status" });
  const spoken = h("span", { class: "unseen", role: "status" });
  const save = tags && h("button", { class: "primary", onclick: saveTags });
  const typed = () => field.value.trim();
  const rejoin = () => retype(joined.join("") + field.value, joined.length);
  // Else it goes on from the digits before it, as in 24h or 5 stars.
  const startsAName = () => !field.value.startsWith(" ") && names.some((each) => squeezed(each).startsWith(squeezed(typed())));
  // A digit that starts a name must be free to be typed, so Enter ends it.
  const waits = (digit) => names.some((each) => folded(each).startsWith(digit) && !(folded(each) === digit && keyOf(each) === digit));
  const byKey = (text) => names.filter((each) => keyOf(each) === folded(text));

  // What the typed text stands for beyond doubt, if anything.
  function meant(text, mayBeNew) {
    const spelt = names.includes(text) ? [text] : names.filter((each) => squeezed(each) === squeezed(text));
    const exact = [...new Set([...spelt, ...byKey(text)])];
    if (exact.length) return exact.length === 1 ? exact[0] : null;
    const found = matching(names, text);
    if (!found.length) return mayBeNew ? text : null;
    const starting = found.filter((each) => folded(each).startsWith(folded(text)));
    return starting.length === 1 && abbreviates(text, starting[0]) ? starting[0] : null;
  }

  function onEnter() {
    if (!typed()) return !tags && chances.has(names[0]) ? names[0] : null;
    const stray = typed().length === 1 || isNumber(typed());
    return meant(typed(), !store.status.listed && !asked && !joined.length && (!stray || (isNumber(typed()) && names.some(isNumber))));
  }

  function ask() {
    asking = asked = true;
    draw();
  }

  function saveTags() {
    const last = typed() && meant(typed(), !isNumber(typed()));
    if (last === null) ask();
    else pick([...new Set([...ticked, last])].filter(Boolean));
  }

  function choose(chosen) {
    if (!tags) return pick([chosen]);
    if (typed() || !ticked.delete(chosen)) ticked.add(chosen);
    if (!names.includes(chosen)) names.push(chosen);
    const place = typed() ? -1 : [...list.children].indexOf(document.activeElement);
    clear();
    list.children[place]?.focus({ preventScroll: true });
    spoken.textContent = `${chosen}: ${ticked.has(chosen) ? "on" : "off"}`;
  }

  function clear() {
    field.value = "";
    [asking, asked, literal, joined] = [false, false, false, []];
    draw();
    home.focus({ preventScroll: true });
  }

  function option(each, first) {
    const [isNew, digit, chance] = [!names.includes(each), !typed() && keyOf(each), chances.get(each)];
    const state = tags ? { role: "checkbox", "aria-checked": String(ticked.has(each)) } : { "aria-current": held.includes(each) && "true" };
    const about = Object.hasOwn(store.status.descriptions, each) && store.status.descriptions[each];
    return h("button", { class: first ? "option first" : "option", title: about || null, "aria-keyshortcuts": digit || null, style: { "--chance": chance ?? 0 }, onclick: () => choose(each), ...state },
      digit ? key(waits(digit) ? `${digit} ↵` : digit) : h("i"),
      tags && h("span", { class: "tick" }),
      h("span", { class: "lines" },
        h("span", { class: "name" }, isNew && h("span", { class: "soft" }, `New ${noun} `), name(each)),
        about && h("small", { class: "words" }, name(about))),
      chance >= 0.005 && h("span", { class: "chance" }, `${Math.min(Math.round(100 * chance), 99)}%`),
      first ? key("↵") : isNew && key("⇧ ↵"));
  }

  function draw() {
    const [text, first] = [typed(), onEnter()];
    const found = text ? [...new Set([...byKey(text), ...matching(names, text)])] : names;
    const offered = found.filter((each, at) => showAll || at < SHOWN || (!text && ticked.has(each)));
    const hidden = found.length - offered.length;
    if (text && !found.some((each) => each.toLowerCase() === text.toLowerCase())) offered.push(text);
    const numeric = asNumber && isNumber(text);
    fill(list,
      numeric && h("button", { class: "option", onclick: () => asNumber(text) },
        h("i"), h("span", { class: "name" }, "The number ", name(text), h("span", { class: "soft" }, ", such as a price or a weight"))),
      offered.map((each) => option(each, each === first)),
      hidden > 0 && h("button", { class: "quiet more", onclick: expand }, `Show ${hidden} more`));
    list.classList.toggle("paired", !text && offered.length > 6);
    fill(prompt, asking && [numeric ? ["Is ", name(store.status.target), ` a number, or is this a ${noun}’s name?`] : ["What do you mean by “", name(text), "”?"], " Click one, or use ↓ and Enter."]);
    spoken.textContent = text && first ? `Enter picks ${names.includes(first) ? "" : `the new ${noun} `}${first}` : "";
    const count = ticked.size + Boolean(text && !ticked.has(first));
    if (tags) fill(save, count ? `Save ${count} tag${count > 1 ? "s" : ""} ` : "No tags ", !text && key("↵"));
  }

  // Follows classes that come and go, and digits that the server has given out.
  function update() {
    const now = classNames();
    const state = JSON.stringify([now, store.status.keys]);
    if (state === listed) return;
    const place = [...list.children].indexOf(document.activeElement);
    [names, listed] = [[...new Set([...names.filter((each) => now.includes(each) || ticked.has(each)), ...now])], state];
    draw();
    list.children[place]?.focus({ preventScroll: true });
  }

  function expand() {
    showAll = true;
    draw();
    list.children[SHOWN].focus();
  }

  function move(pressed, target) {
    const stops = [...list.children];
    const [at, columns] = [stops.indexOf(target), getComputedStyle(list).gridTemplateColumns.split(" ").length];
    if (at < 0) return stops.at(pressed === "ArrowDown" ? 0 : -1)?.focus();
    const to = at + { ArrowDown: columns, ArrowUp: -columns, ArrowRight: 1, ArrowLeft: -1 }[pressed];
    (to < 0 && pressed === "ArrowUp" ? field : stops[Math.max(Math.min(to, stops.length - 1), 0)]).focus();
  }

  // Says whether the key was used up.
  function onCharacter(pressed, timeStamp) {
    field.focus({ preventScroll: true });
    if (field.value || literal) return false;
    if (pressed === "/") return (literal = true);
    const [digit] = folded(pressed).match(/^\d$/) ?? [];
    const [keyed] = digit && !waits(digit) ? byKey(digit) : [];
    const within = (ms) => (retype && lastDigits?.count === trail.count && timeStamp - lastDigits.timeStamp < ms ? lastDigits.pressed : []);
    if (keyed !== undefined) {
      const run = [...within(SAME_NUMBER_MS), pressed];
      choose(keyed);
      if (!tags && retype) lastDigits = { pressed: run, timeStamp, count: trail.count };
      return true;
    }
    joined = within(SAME_WORD_MS);
    return false;
  }

  function onKey({ key: pressed, target, shiftKey, timeStamp }) {
    const inList = list.contains(target);
    if (/^Arrow(Up|Down)$/.test(pressed) ? inList || target === field || target === rest : inList && pressed.startsWith("Arrow")) move(pressed, target);
    else if (pressed === "Escape" && (typed() || inList)) clear();
    else if (pressed !== "Enter") return [...pressed].length === 1 && (pressed !== " " || target === field) && onCharacter(pressed, timeStamp);
    else if (target.matches("a, summary, input[type=checkbox], button") && (typed() || !(tags && target.matches(".option")))) return false;
    else if (joined.length && typed() && (shiftKey || onEnter() === null)) rejoin();
    else if (shiftKey && typed()) choose(typed());
    else if (onEnter() !== null) choose(onEnter());
    else if (typed()) ask();
    else if (tags) saveTags();
    return true;
  }

  update();
  return { node: h("div", { class: "picker" }, h("div", { class: "entry" }, field, save), prompt, list, spoken), onKey, update, field, start: home };
}
