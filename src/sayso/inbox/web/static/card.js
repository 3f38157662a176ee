// One question and its answers. A card is bound to its question for life, and is never reused for another.

import { api } from "./api.js";
import { count, facts, fields, h, place, toast } from "./dom.js";

const GRANTS = {
  session: "This session",
  always_tool: "This tool",
  always_reads: "Read-only tools",
  always_server: "Whole server",
};
const DURATIONS = [["", "No time limit"], [900, "For 15 minutes"], [3600, "For 1 hour"], [28800, "For 8 hours"], [86400, "For 1 day"], [604800, "For 7 days"]];

export class Card {
  gone = false;
  sending = false;
  #settled = false;
  #suspended = false;
  #retired = false;
  #whole = false;
  #timer = null;
  #pressedEarly = false;

  constructor(question, manner, actions) {
    Object.assign(this, { id: question.id, question, manner, actions, buttons: new Map() });
    const { tone, believed, effect, belief, details } = question;
    this.body = h("div.body", this.#describe(details));
    this.clock = h("span.clock");
    this.note = h("p.note");
    this.next = h("button.button.primary", { onclick: actions.next });
    this.ending = h("div.ending", { role: "alert" }, h("p", "This was answered elsewhere, withdrawn, or has expired."), this.next);
    this.title = h("h1", { tabindex: "-1" }, place(question));
    this.node = h(`article.panel.card.${tone}`, { "data-id": this.id },
      h("header",
        h("div.heading", this.title, this.clock),
        h("p.effect", h(`span.badge.${tone}.${believed ? "" : "hollow"}`, effect), " ", h("span.muted", belief)),
      ),
      this.body,
      h("footer", this.#answers(), this.ending),
      this.note,
    );
    this.#paint();
  }

  get ready() {
    return this.#settled && !(this.gone || this.sending || this.#suspended || this.#retired || document.hidden);
  }

  offers(name) {
    return this.buttons.has(name);
  }

  focus() {
    if (!document.activeElement?.matches("input, select, dialog *")) this.title.focus({ preventScroll: true });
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
    this.clock.textContent = `${this.id} · ${Math.max(Math.ceil(seconds_left / 60), 1)} min left`;
    this.note.textContent = attended ? "" : "The call has stopped waiting. Once you allow it, ask the agent to try again.";
    this.#suspended = false;
    this.#paint();
  }

  suspend() {
    this.#suspended = true;
    this.#paint();
  }

  retire() {
    this.#retired = true;
    this.#paint();
  }

  end() {
    this.gone = true;
    this.clock.textContent = this.id;
    this.node.classList.add("gone");
    this.#paint();
  }

  offerNext(any) {
    this.next.textContent = any ? "Next question" : "Clear";
  }

  highlight(name) {
    for (const [one, button] of this.buttons) button.classList.toggle("pressed", one === name);
  }

  /** The request for an answer, or null if none may be sent now. */
  begin(answer) {
    const lasting = answer in GRANTS;
    // A use limit that cannot be read must not turn into no limit.
    if (!this.ready || (lasting && !this.uses.reportValidity())) return null;
    this.sending = true;
    this.#paint();
    if (!lasting) return { answer };
    const [seconds, uses] = [this.seconds, this.uses].map(({ value }) => Number(value) || null);
    return { answer, seconds, uses, everyone: this.everyone.checked && answer !== "session" };
  }

  fail() {
    this.sending = false;
    this.settle();
  }

  async toggleWhole() {
    if (!this.question.details.shortened) return;
    this.settle(); // the buttons are about to move
    try {
      const { details } = this.#whole ? this.question : await api(`questions/${this.id}`, { query: { whole: 1 } });
      this.#whole = details !== this.question.details;
      this.body.replaceChildren(this.#describe(details));
      this.settle();
    } catch (error) {
      toast(error.message, true);
    }
  }

  #paint() {
    for (const button of this.buttons.values()) button.ariaDisabled = String(!this.ready);
  }

  #describe(details) {
    const { reason, rule, asker, workspace, changed } = this.question;
    const showAll = () => this.toggleWhole();
    return h("div.sections",
      changed && h("section.change",
        h("h2", reason),
        h("div.diff", details.change.map((line) => h(line[0] === "+" ? "ins" : "del", line))),
        details.more_changes && h("button.gap", { onclick: showAll }, `Show ${count(details.more_changes, "more line")}`),
      ),
      fields(details, showAll),
      this.question.details.shortened && h("button.quiet.whole", { onclick: showAll }, this.#whole ? "Shorten " : "Show everything ", h("kbd", "v")),
      facts({
        Why: !changed && reason,
        Rule: rule && (changed || !reason.includes(rule)) && h("code", rule),
        From: asker,
        Folder: workspace && h("code", workspace),
      }),
    );
  }

  #button(name, label, style) {
    const key = this.manner.keys[name];
    const button = h(`button.button.${style}`, {
      "aria-keyshortcuts": key,
      // A press that began before the question could be read does not count when it is let go.
      onpointerdown: () => (this.#pressedEarly = !this.ready),
      onclick: (event) => {
        if (this.ready && !(event.detail && this.#pressedEarly) && event.detail < 2) this.actions.answer(this, name);
        else this.settle();
      },
    }, label, h("kbd", { "aria-hidden": "true" }, key));
    this.buttons.set(name, button);
    return button;
  }

  #answers() {
    const { answers, principal } = this.question;
    const lasting = answers.filter((name) => name in GRANTS);
    this.seconds = h("select", { "aria-label": "Time limit" }, DURATIONS.map(([value, label]) => h("option", { value: value || "0" }, label)));
    this.uses = h("input.uses", { type: "number", min: 1, max: 1e9, "aria-label": "Use limit", placeholder: "No use limit" });
    this.everyone = h("input", { type: "checkbox" });
    return h("div.answers",
      h("div.now", this.#button("once", "Allow once", "primary"), this.#button("deny", "Deny", "danger")),
      lasting.length && h("div.lasting", { role: "group", "aria-label": "Allow and remember" },
        h("div.limits",
          h("span.muted", "Or allow and remember"),
          principal && h("label", this.everyone, " For everyone"),
          this.seconds,
          this.uses,
        ),
        h("div.scopes", lasting.map((name) => this.#button(name, GRANTS[name], ""))),
      ),
    );
  }
}
