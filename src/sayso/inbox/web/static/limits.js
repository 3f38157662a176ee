// The limits of a grant. The server reads them, and says what each answer would then do.

import { api } from "./api.js";
import { h } from "./dom.js";

export class Limits {
  offers = null; // null until the server has seen the fields as they are now
  problem = "";
  #loading = null;

  /** `draft` outlives the card, so that what was typed is there when its question comes back. */
  constructor(question, draft, onChange) {
    Object.assign(this, { id: question.id, draft, onChange });
    const field = (name, attributes) => {
      const input = h("input", { ...attributes, autocomplete: "off" });
      const property = attributes.type === "checkbox" ? "checked" : "value";
      input[property] = draft[name];
      input.addEventListener("input", () => {
        draft[name] = input[property];
        this.offers = null;
        onChange();
        this.load();
      });
      return input;
    };
    this.node = h("div.limits",
      field("time", { "aria-label": "Time limit", placeholder: "No time limit", list: "durations" }),
      field("uses", { "aria-label": "Use limit", placeholder: "No use limit", inputmode: "numeric" }),
      question.principal && h("label", field("everyone", { type: "checkbox", "aria-label": "For everyone" }), " For everyone"),
    );
  }

  get values() {
    const { time, uses, everyone } = this.draft;
    return { time, uses, everyone };
  }

  offer(answer) {
    return this.offers?.find((offer) => offer.answer === answer);
  }

  async load() {
    this.#loading?.abort();
    const { signal } = (this.#loading = new AbortController());
    const before = JSON.stringify([this.offers, this.problem]);
    try {
      const query = { ...this.values, everyone: this.draft.everyone ? 1 : "" };
      [this.offers, this.problem] = [(await api(`questions/${this.id}/offers`, { query, signal })).offers, ""];
    } catch (error) {
      if (signal.aborted) return;
      [this.offers, this.problem] = [null, error.status === 409 ? error.message : ""];
    }
    if (before !== JSON.stringify([this.offers, this.problem])) this.onChange();
  }
}

/** The other waiting calls that a grant would let run. */
export const alsoRuns = ({ also, also_calls }) => also && h("div.also", also, h("ul", also_calls.map((call) => h("li", call))));
