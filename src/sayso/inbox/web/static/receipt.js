// What the last answer did, and what then became of its call. It stays until the next answer.

import { api } from "./api.js";
import { $, h, pause } from "./dom.js";

const FIRST_LOOK_MS = 150;
const LONGEST_PAUSE_MS = 3000;
const MOST_LOOKS = 200;

/** Looks at a question until its call has ended, or `isWanted` says no. A look that fails is tried again. */
export async function watchOutcome({ id, call }, isWanted, onLook) {
  for (let looks = 0; looks < MOST_LOOKS && isWanted(); looks++) {
    const outcome = await api(`questions/${id}/outcome`, { query: { call: call ?? "" } }).catch(() => null);
    if (outcome && isWanted()) onLook(outcome);
    if (outcome?.is_final) return;
    await pause(Math.min(FIRST_LOOK_MS * 1.5 ** looks, LONGEST_PAUSE_MS));
  }
}

function show(question, tone) {
  const parts = { said: h("span.said"), fate: h("strong.fate"), actions: h("div.actions") };
  const dismiss = h("button.quiet", { "aria-label": "Dismiss", onclick: () => node.remove() }, "✕");
  const node = h(`div.notice.${tone}`, h("div", h("p.about", question.title), h("p", parts.said, " ", parts.fate)), parts.actions, dismiss);
  $("receipt").replaceChildren(node);
  return { ...parts, node };
}

function offerUndo({ said, actions }, grant) {
  if (!grant || actions.firstChild) return;
  const undo = async () => {
    button.disabled = true;
    try {
      said.textContent = `${(await api(`grants/${grant}/revoke`, { body: {} })).message} Such calls ask again.`;
      actions.replaceChildren(h("span"));
    } catch (error) {
      said.textContent = `The grant ${grant} was not revoked now: ${error.message}`;
      button.disabled = false;
    }
  };
  const button = h("button.button", { onclick: undo }, "Undo the grant");
  actions.append(button);
}

export function answered(question, answer, { message, grant, call }) {
  const shown = show(question, answer === "deny" ? "denied" : "allowed");
  shown.said.textContent = message;
  offerUndo(shown, grant);
  watchOutcome({ id: question.id, call }, () => shown.node.isConnected, (outcome) => (shown.fate.textContent = outcome.call));
}

/** An error does not prove that the answer was lost: the reply may be, or a browser may have sent it twice. */
export function unconfirmed(question, error) {
  const shown = show(question, "pending");
  const isRefusal = error.status >= 400 && error.status < 500;
  shown.said.textContent = isRefusal ? error.message : "No reply came to your answer. sayso will say what happened as soon as it can be reached.";
  watchOutcome(question, () => shown.node.isConnected, (outcome) => {
    if (!shown.actions.firstChild) shown.said.textContent = outcome.is_open && isRefusal ? `Not answered: ${error.message}` : outcome.answered;
    shown.fate.textContent = outcome.call;
    offerUndo(shown, outcome.grant);
  });
}
