// One question is on the stage at a time, and only the person changes which. The queue may move; the stage does not.

import { api } from "./api.js";
import { Card } from "./card.js";
import { $, count, h, toast } from "./dom.js";
import * as receipt from "./receipt.js";

const GONE_MS = 5000;
let state = { questions: [], waiting: 0 };
let online = false;
let card = null;
let wanted = null; // the id that is on the stage, or on its way there
let after = []; // the ids that followed it in the queue, when it was last there
let clearing = null;
let pressed = null; // the timer of a key that must still prove to stand alone
const settled = new Set(); // known to be over, whatever a state that is still on its way says
const drafts = new Map(); // what was typed for each question

const waiting = () => state.questions.filter(({ id }) => !settled.has(id));

export function update(next) {
  [state, online] = [next, true];
  const rows = waiting();
  const at = rows.findIndex(({ id }) => id === card?.id);
  if (at >= 0) {
    after = rows.slice(at + 1).map(({ id }) => id);
    card.refresh(rows[at]);
  } else if (card && !card.sending && !card.gone) end(card);
  if (state.waiting === state.questions.length) {
    for (const id of drafts.keys()) if (!rows.some((row) => row.id === id)) drafts.delete(id);
  }
  // Nobody is looking at a hidden page, so there it may move on by itself.
  if (!wanted || (card?.gone && document.hidden)) select(following());
  else draw();
}

export function offline() {
  online = false;
  card?.suspend();
  draw();
}

export function open() {
  card?.focus();
}

/** The person's attention was elsewhere, or their keys were not meant for this question. */
export function interrupt() {
  cancelPress();
  card?.settle();
}

function end(ended) {
  ended.end();
  receipt.watchOutcome(ended.question, () => ended === card, ({ answered, call }) => (ended.fate.textContent = `${answered} ${call}`));
}

/** The next in the queue, where calls that still wait come before the others. */
function following() {
  const rows = waiting();
  const live = rows.filter(({ attended }) => attended);
  const candidates = live.length ? live : rows;
  return (candidates.find(({ id }) => after.includes(id)) ?? candidates[0])?.id;
}

function draftFor(id) {
  if (!drafts.has(id)) drafts.set(id, { time: "", uses: "", everyone: false, message: "" });
  return drafts.get(id);
}

async function select(id) {
  cancelPress();
  card?.retire();
  wanted = id;
  try {
    const question = id && (await api(`questions/${id}`));
    if (wanted !== id) return;
    card = question ? new Card(question, draftFor(id), state.manner, { answer, next: () => select(following()) }) : null;
  } catch (error) {
    if (wanted !== id) return;
    card = wanted = null;
    if (error.status === 404) settled.add(id);
    else toast(error.message, true);
    if (error.status !== 401) setTimeout(() => online && update(state), error.status === 404 ? 0 : 1500);
  }
  $("stage").replaceChildren(...(card ? [card.node] : []));
  draw();
  if (!card) return;
  card.focus();
  card.settle();
  update(state);
  $("queue").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function draw() {
  const rows = waiting();
  $("desk").hidden = !card;
  $("nothing").hidden = Boolean(card || rows.length || !online);
  card?.offerNext(rows.length > 0);
  clearTimeout(clearing);
  if (card?.gone && !rows.length) clearing = setTimeout(() => select(null), GONE_MS);
  const unlisted = state.waiting - state.questions.length;
  const focused = document.activeElement?.dataset.question;
  $("queue").replaceChildren(...rows.map(queueRow), ...(unlisted ? [h("li.rest", `and ${count(unlisted, "more question")}`)] : []));
  if (focused) $("queue").querySelector(`[data-question="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

function queueRow({ id, title, brief, tone, principal, attended }) {
  return h("li", h(attended ? "button" : "button.stale", { "data-question": id, "aria-current": id === card?.id, onclick: () => id === wanted || select(id) },
    h(`span.dot.${tone}`),
    h("bdi.title", title),
    h("bdi.brief", [principal, brief].filter(Boolean).join(" · ")),
    !attended && h("span.mark", "stopped waiting"),
  ));
}

function move(step) {
  const rows = waiting();
  const at = rows.findIndex(({ id }) => id === wanted);
  const id = at < 0 ? following() : rows.at((at + step) % rows.length).id;
  if (id !== wanted) select(id);
}

async function answer(from, name) {
  const body = from.begin(name);
  if (!body) return;
  try {
    receipt.answered(from.question, name, await api(`questions/${from.id}`, { body }));
    settled.add(from.id);
    if (wanted === from.id) select(following());
  } catch (error) {
    receipt.unconfirmed(from.question, error);
    from.fail();
    if (online) update(state);
  }
}

function cancelPress() {
  clearTimeout(pressed);
  pressed = null;
  card?.highlight(null);
}

function pressAnswer(from, name, event) {
  if (from.obstacle(name)) toast(from.obstacle(name), true);
  else if (!online) toast("Not answered: sayso cannot be reached.", true);
  else if (from.takes(name) && !event.repeat) {
    from.highlight(name);
    pressed = setTimeout(() => {
      cancelPress();
      answer(from, name);
    }, state.manner.alone_ms);
    return;
  } else if (!from.gone) toast("Not answered: that key came too soon. Read the question, then press it again.", true);
  from.settle();
}

export function press(event) {
  if (!card || (event.key.length > 1 && (event.key !== "Enter" || !card.gone))) return;
  const key = event.key.toLowerCase(); // Caps Lock changes nothing
  const name = Object.keys(state.manner.keys).find((one) => state.manner.keys[one] === key);
  const onButton = event.target.matches("button");
  if (pressed) {
    interrupt();
    toast("Not answered: more keys followed. Press one key alone.", true);
  } else if (name) pressAnswer(card, name, event);
  else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "enter") onButton || move(0);
  else if (key === "v") card.toggleWhole();
  else if (key === "w" && card.ready) card.openWider();
  else if (key === "m" && card.ready) {
    event.preventDefault();
    card.message.focus();
  } else if (!(key === " " && onButton)) card.settle();
}

document.addEventListener("visibilitychange", interrupt);
