// One question is on the stage at a time, and only the person changes which. The queue may move; the stage does not.

import { api } from "./api.js";
import { Card } from "./card.js";
import { $, count, h, toast } from "./dom.js";

const GONE_MS = 5000;
let state = { questions: [], waiting: 0 };
let card = null;
let wanted = null; // the id that is on the stage, or on its way there
let clearing = null;
let pressed = null; // the timer of a key that must still prove to stand alone
const settled = new Set(); // known to be over, whatever a state that is still on its way says

const waiting = () => state.questions.filter(({ id }) => !settled.has(id));

export function update(next) {
  state = next;
  const row = waiting().find(({ id }) => id === card?.id);
  if (row) card.refresh(row);
  else if (card && !card.sending) card.end();
  // Nobody is looking at a hidden page, so there it may move on by itself.
  if (!wanted || (card?.gone && document.hidden)) select(waiting()[0]?.id);
  else draw();
}

export function offline() {
  card?.suspend();
}

export function open() {
  card?.focus();
}

/** The person's attention was elsewhere, or their keys were not meant for this question. */
export function interrupt() {
  cancelPress();
  card?.settle();
}

async function select(id) {
  cancelPress();
  card?.retire();
  wanted = id;
  try {
    const question = id && (await api(`questions/${id}`));
    if (wanted !== id) return;
    card = question ? new Card(question, state.manner, { answer, next: () => move(0) }) : null;
  } catch (error) {
    if (wanted !== id) return;
    card = wanted = null;
    if (error.status === 404) settled.add(id);
    else toast(error.message, true);
    if (error.status !== 401) setTimeout(() => update(state), error.status === 404 ? 0 : 1500);
  }
  $("stage").replaceChildren(...(card ? [card.node] : []));
  draw();
  if (!card) return;
  if (!$("questions").hidden) scrollTo(0, 0);
  card.focus();
  card.settle();
  update(state);
}

function draw() {
  const rows = waiting();
  $("desk").hidden = !card;
  $("nothing").hidden = Boolean(card || rows.length);
  card?.offerNext(rows.length > 0);
  clearTimeout(clearing);
  if (card?.gone && !rows.length) clearing = setTimeout(() => select(null), GONE_MS);
  const unlisted = state.waiting - state.questions.length;
  const focused = document.activeElement?.dataset.question;
  $("queue").replaceChildren(...rows.map(queueRow), ...(unlisted ? [h("li.rest", `and ${count(unlisted, "more question")}`)] : []));
  if (focused) $("queue").querySelector(`[data-question="${CSS.escape(focused)}"]`)?.focus();
}

function queueRow({ id, tool, server, tone, believed, brief, principal }) {
  return h("li", h("button", { "data-question": id, "aria-current": id === card?.id, onclick: () => id === wanted || select(id) },
    h(`span.dot.${tone}.${believed ? "" : "hollow"}`),
    h("bdi.tool", tool),
    h("bdi.server", [principal, server].filter(Boolean).join(" · ")),
    h("span.brief", brief),
  ));
}

function move(step) {
  const rows = waiting();
  const at = rows.findIndex(({ id }) => id === wanted);
  const row = at < 0 ? rows[0] : rows.at((at + step) % rows.length);
  if (row?.id !== wanted) select(row?.id);
}

async function answer(from, name) {
  const body = from.begin(name);
  if (!body) return;
  try {
    const { message } = await api(`questions/${from.id}`, { body });
    settled.add(from.id);
    toast(message);
    if (wanted === from.id) select(waiting()[0]?.id);
  } catch (error) {
    toast(`Not answered: ${error.message}`, true);
    from.fail();
    update(state);
  }
}

function cancelPress() {
  clearTimeout(pressed);
  pressed = null;
  card?.highlight(null);
}

export function press(event) {
  const { key } = event;
  if (!card || (key.length > 1 && (key !== "Enter" || !card.gone))) return;
  const name = Object.keys(state.manner.keys).find((one) => state.manner.keys[one] === key);
  const from = card;
  if (pressed) {
    interrupt();
    toast("Not answered: more keys followed. Press one key alone.", true);
  } else if (name && from.ready && !event.repeat && from.offers(name)) {
    from.highlight(name);
    pressed = setTimeout(() => {
      cancelPress();
      answer(from, name);
    }, state.manner.alone_ms);
  } else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "Enter" && !event.target.matches("button")) move(0);
  else if (key === "v") from.toggleWhole();
  else if (key !== "Enter" && !(key === " " && event.target.matches("button"))) {
    if (name && !from.ready && !from.gone) toast("Not answered: that key came too soon. Read the question, then press it again.", true);
    from.settle();
  }
}

document.addEventListener("visibilitychange", interrupt);
