// One question and its answers. A card is bound to its question for life, and is never reused for another.
// It always fills the stage, and its three answers are its last row, so they are in one place for all questions.

import { api } from "./api.js";
import { h, toast } from "./dom.js";
import { evidence } from "./evidence.js";
import { Limits, alsoRuns } from "./limits.js";
import { Wider } from "./wider.js";

const NARROW = ["deny", "once", "similar"];

export class Card {
  gone = false;
  sending = false;
  #settled = false;
  #suspended = false;
  #retired = false;
  #whole = false;
  #timer = null;
  #pressedEarly = false;
  #alsoShown = [];

  constructor(question, draft, manner, actions) {
    Object.assign(this, { id: question.id, question, draft, manner, actions, buttons: new Map() });
    const { card, answers } = question;
    this.hasWider = answers.some((name) => !NARROW.includes(name));
    this.limits = new Limits(question, draft, () => this.#drawOffers());
    this.wider = new Wider(this.limits, {
      takes: (name) => this.takes(name),
      confirm: (name) => actions.answer(this, name),
      closed: () => this.#afterWider(),
    });
    this.stopped = h("p.stopped", { hidden: "hidden" }, manner.stopped_waiting);
    this.title = h("h1", { tabindex: "-1" }, card.title);
    this.clock = h("span.clock");
    this.body = h("div.body", { tabindex: "0", role: "region", "aria-label": "What the call does" }, evidence(card, false, () => this.toggleWhole()));
    this.fate = h("p");
    this.next = h("button.button", { onclick: actions.next });
    this.node = h(`article.panel.card.${card.tone}`, { "data-id": this.id },
      this.stopped,
      h("header", this.title, h("p.subtitle", h("span", h("span.dot"), card.subtitle), this.clock)),
      this.body,
      h("footer", this.#answers(), h("div.ending", { role: "alert" }, this.fate, this.next)),
      this.wider.node,
    );
    this.#drawOffers();
  }

  get ready() {
    return this.#settled && !(this.gone || this.sending || this.#suspended || this.#retired || document.hidden);
  }

  /** Why an answer cannot be given however long the person waits, if it cannot. */
  obstacle(name) {
    const { refusal, answers, no_similar } = this.question;
    if (!answers.includes(name)) return refusal ?? no_similar;
    return name === "similar" ? this.limits.problem : "";
  }

  takes(name) {
    return this.ready && this.question.answers.includes(name) && (name === "deny" || name === "once" || Boolean(this.limits.offer(name)));
  }

  focus() {
    if (!document.activeElement?.matches("input, select, dialog *")) this.body.focus({ preventScroll: true });
  }

  /** Take no answer until the question has been on show, undisturbed, for a moment. */
  settle() {
    this.#settled = false;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#settled = true;
      this.#paint();
    }, this.manner.settle_ms);
    this.#paint();
  }

  refresh({ seconds_left, attended }) {
    const minutes = Math.max(Math.ceil(seconds_left / 60), 1);
    this.clock.textContent = `${this.id} · ${attended ? `${minutes} min left` : "not waiting"}`;
    this.stopped.hidden = attended;
    this.#suspended = false;
    if (this.question.answers.length > 2) this.limits.load();
    this.#paint();
  }

  suspend() {
    this.#suspended = true;
    this.#paint();
  }

  retire() {
    this.#retired = true;
    this.wider.node.close();
    this.#paint();
  }

  end() {
    this.gone = true;
    this.clock.textContent = this.id;
    this.fate.textContent = "This question is no longer open.";
    this.node.classList.add("gone");
    this.wider.node.close();
    this.#paint();
  }

  offerNext(any) {
    this.next.textContent = any ? "Next question" : "Clear";
  }

  highlight(name) {
    for (const [one, button] of this.buttons) button.classList.toggle("pressed", one === name);
  }

  openWider() {
    if (!this.hasWider) toast(this.question.refusal ?? "No wider grant would take effect here.", true);
    else if (!this.gone && !this.#retired) this.wider.open();
  }

  /** The request for an answer, or null if none may be sent now. */
  begin(answer) {
    if (!this.takes(answer)) return null;
    this.sending = true;
    this.wider.node.close();
    this.#paint();
    if (answer === "deny") return { answer, message: this.draft.message };
    return answer === "once" ? { answer } : { answer, ...this.limits.values };
  }

  fail() {
    this.sending = false;
    this.settle();
  }

  async toggleWhole() {
    if (!this.question.card.has_more) return;
    try {
      const { card } = this.#whole ? this.question : await api(`questions/${this.id}`, { query: { whole: 1 } });
      this.#whole = card !== this.question.card;
      this.body.replaceChildren(evidence(card, this.#whole, () => this.toggleWhole()));
    } catch (error) {
      toast(error.message, true);
    }
  }

  #paint() {
    for (const [name, button] of this.buttons) button.ariaDisabled = String(!this.takes(name));
    this.wider.paint();
  }

  #drawOffers() {
    const offer = this.limits.offer("similar");
    const obstacle = this.obstacle("similar");
    if (obstacle) this.scope.replaceChildren(h(this.limits.problem ? "p.problem" : "p.muted", obstacle));
    else if (offer) this.scope.replaceChildren(h("p", h("strong", "Similar: "), offer.covers, " ", h("span.muted", offer.limits)), alsoRuns(offer) || "");
    // A call that has just joined the list must be seen before it can be run.
    const also = this.limits.offers?.flatMap(({ also_calls }) => also_calls) ?? this.#alsoShown;
    if (also.some((call) => !this.#alsoShown.includes(call))) this.settle();
    this.#alsoShown = also;
    if (this.wider.node.open) this.wider.draw();
    this.#paint();
  }

  #afterWider() {
    this.limitsSlot.append(this.limits.node);
    this.settle();
  }

  #try(name, isDeliberate) {
    if (this.obstacle(name)) toast(this.obstacle(name), true);
    else if (isDeliberate && this.takes(name)) this.actions.answer(this, name);
    else this.settle();
  }

  #button(name, label, style) {
    const key = this.manner.keys[name];
    const button = h(`button.button.${style}`, {
      "data-answer": name,
      "aria-keyshortcuts": key,
      // A press that began before the question could be read does not count when it is let go.
      onpointerdown: () => (this.#pressedEarly = !this.ready),
      onclick: (event) => this.#try(name, !(event.detail && this.#pressedEarly) && event.detail < 2),
    }, label, h("kbd", { "aria-hidden": "true" }, key));
    this.buttons.set(name, button);
    return button;
  }

  #answers() {
    const { answers } = this.question;
    const hasSimilar = answers.includes("similar");
    this.scope = h("div.scope", { "aria-live": "polite" });
    this.limitsSlot = h("div", { hidden: !hasSimilar }, this.limits.node);
    this.message = h("input.message", {
      "aria-label": "Message for the agent",
      placeholder: "If you deny: what to do instead",
      maxlength: 2000,
      autocomplete: "off",
      value: this.draft.message,
      oninput: () => (this.draft.message = this.message.value),
      onkeydown: (event) => event.key === "Enter" && this.message.value.trim() && this.#try("deny", !event.repeat && !event.isComposing),
    });
    const wider = this.hasWider && h("button.quiet.open-wider", { onclick: () => this.openWider() }, "Wider… ", h("kbd", "w"));
    return h("div.answers",
      this.scope,
      answers.length && h("div.options", this.message, this.limitsSlot, wider),
      h("p.typing", "While you type, the keys for answers are off. ", h("kbd", "Esc"), " leaves the field."),
      h("div.now",
        this.#button("deny", "Deny", "danger"),
        this.#button("once", "Allow once", ""),
        this.#button("similar", "Allow similar", hasSimilar ? "primary" : ""),
      ),
    );
  }
}
