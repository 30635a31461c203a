// One row at a time. The row on screen changes only when the user acts, and an answer names that row.

import { answer, configure, undo, warn } from "./actions.js";
import { preloadPhotos, rowBox } from "./cells.js";
import { fill, h, key, name } from "./dom.js";
import { picker } from "./picker.js";
import { lastActionOn, setting, store, taskIsOpen } from "./store.js";

const TASKS = { classify: "One class", tags: "Several tags", regress: "A number" };
const ORIGINS = {
  random: ["Spot check", "Drawn at random and shown without a guess, so that your answer can judge the model."],
  chosen: ["Model’s choice", "Your answer here should teach the model most."],
  ranked: ["Likeliest next", "Label the misses too: a run of them is what says that you can stop."],
};
const PAUSE_MS = 1000;

export function labelView(root, go) {
  let current = null;
  let returned = []; // rows that come before those that the server has lent
  let control = null;
  let lostKey = -Infinity; // when a letter last came while no row was shown

  const heading = h("div", { class: "bar" });
  const why = h("small", { class: "why" });
  const cells = h("div", { "aria-live": "polite", "aria-atomic": "true" });
  const question = h("div", { class: "question", tabindex: -1, role: "group", "aria-label": "The label" });
  const skip = h("button", { class: "quiet", "aria-keyshortcuts": "ArrowRight", onclick: () => give(null) }, "Skip ", key("→"));
  const similar = h("button", { class: "quiet", onclick: () => go("search", current) }, "Rows like this");
  const card = h("article", { class: "card" }, heading, why, cells, question);
  const none = h("div", { class: "card empty" });
  fill(root, card, none);

  function isOpen({ row }) {
    const action = lastActionOn(row);
    return action ? action === "undo" : !store.status.withdrawn.includes(row);
  }
  const inHand = () => [current, ...returned, ...(store.status?.upcoming ?? [])].filter(Boolean);
  const ahead = () => inHand().filter(isOpen);
  store.holding = () => [...new Set([...inHand(), ...store.pending.filter((each) => each.giveBack).flatMap((each) => each.cards)].map(({ row }) => row))];

  function taskChoice() {
    const pick = (task) => {
      configure({ task });
      show(current);
    };
    return h("div", { class: "bar" }, h("p", {}, "What goes in ", h("b", {}, name(store.status.target)), "?"),
      h("div", { class: "segments", role: "group", "aria-label": "The kind of label" },
        Object.entries(TASKS).map(([task, text]) => h("button", { "aria-pressed": String(task === setting("task")), onclick: () => pick(task) }, text))));
  }

  function show(next, typed) {
    const typing = document.activeElement === control?.field;
    current = next ?? null;
    returned = returned.filter((each) => each.row !== current?.row);
    card.hidden = !current;
    none.hidden = Boolean(current);
    if (!current) return;
    const [origin, reason] = ORIGINS[store.status.sought && current.origin === "chosen" ? "ranked" : current.origin];
    card.dataset.row = current.row;
    fill(heading, h("h2", {}, `Row ${current.number}`), h("span", { class: current.origin === "random" ? "pill spot" : "pill" }, origin), similar, skip);
    fill(why, reason);
    fill(cells, rowBox(current));
    control = picker(current, give, question, { typed, asNumber: taskIsOpen() && asNumber, retype });
    fill(question, taskIsOpen() && taskChoice(), control.node);
    if (root.hidden || document.querySelector("dialog[open]")) return;
    (typing ? control.field : control.start).focus({ preventScroll: true });
    if (card.getBoundingClientRect().top < 0) card.scrollIntoView();
    ahead().slice(0, 4).forEach(preloadPhotos);
  }

  function give(label) {
    const given = current;
    function giveBack(now) {
      returned = [now ? current : given, ...returned].filter(Boolean);
      if (now) show(given);
    }
    if (given) answer([given], label, { spot_check: given.origin === "random", giveBack });
  }

  function asNumber(typed) {
    configure({ task: "regress" });
    give([typed]);
  }

  // The digits that labeled the last rows were the start of a name.
  function retype(typed, rows) {
    for (let row = 0; row < rows; row += 1) undo();
    show(current, typed);
    control.field.focus();
    control.field.setSelectionRange(typed.length, typed.length);
  }

  function onKey(event) {
    // The rest of a word whose start found no row would be taken for another word.
    if (!current || event.timeStamp - lostKey < PAUSE_MS) {
      if (event.ctrlKey || event.metaKey || !(event.key === "Enter" || [...event.key].length === 1) || event.target.closest("a, button")) return;
      lostKey = event.key === "Enter" ? -Infinity : event.timeStamp;
      if (store.status.open) warn("That was typed before the next row was here, so it did nothing.");
      return event.preventDefault();
    }
    const free = !control.field.value && !event.target.closest(".options") && !event.isComposing;
    if (event.key !== "ArrowRight" || !free || event.altKey || event.metaKey) return control.onKey(event);
    event.preventDefault();
    if (!event.repeat) give(null);
  }

  function whyNone() {
    if (store.pending.length || store.trouble) return ["Waiting for fewlabel…", "The next row comes once your answers are saved."];
    if (store.status.sought && store.status.refitting) return ["Ranking the rows…", "The whole table is read once, and then the likeliest row comes."];
    if (store.status.open) return ["The other rows are open in another tab", "Label them there, or close that tab."];
    return ["No row is left", "Each has a label or was skipped. History has the skipped ones, and Finish writes the table."];
  }

  return {
    title: () => "Label",
    onKey,
    open: () => show(ahead()[0]),
    update() {
      returned = returned.filter(isOpen);
      if (!current || lastActionOn(current.row) === "answer") show(ahead()[0]);
      else if (control.task !== setting("task")) show(current);
      else control.update?.();
      if (current) return;
      const [title, text] = whyNone();
      if (!none.textContent.startsWith(title)) fill(none, h("h2", {}, title), h("p", { class: "soft" }, text));
    },
    refocus: () => current && control.start.focus({ preventScroll: true }),
  };
}
