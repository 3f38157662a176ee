// The second step, for a grant that covers a whole tool or server. Nothing in it is chosen beforehand.

import { h } from "./dom.js";
import { alsoRuns } from "./limits.js";

export class Wider {
  #chosen = null;

  constructor(limits, { takes, confirm, closed }) {
    Object.assign(this, { limits, takes });
    this.choices = h("div.choices", { role: "radiogroup", "aria-label": "What to allow" });
    this.slot = h("div");
    this.problem = h("p.problem", { role: "alert" });
    this.button = h("button.button.primary", { onclick: (event) => event.detail < 2 && confirm(this.#chosen) }, "Allow and grant");
    this.node = h("dialog.panel.wider", { "aria-label": "A wider grant", onclose: closed },
      h("h1", { tabindex: "-1", autofocus: "autofocus" }, "Allow more than similar calls"),
      h("p.muted", "Such calls will run unasked, whatever their arguments."),
      this.choices,
      this.slot,
      this.problem,
      h("div.ends", h("button.button", { onclick: () => this.node.close() }, "Cancel"), this.button),
    );
  }

  paint() {
    this.button.ariaDisabled = String(!this.takes(this.#chosen));
  }

  open() {
    this.#chosen = null;
    this.slot.append(this.limits.node);
    this.draw();
    this.node.showModal();
  }

  draw() {
    const offers = this.limits.offers?.filter(({ answer }) => answer !== "similar");
    const focused = this.choices.contains(document.activeElement);
    if (offers) this.choices.replaceChildren(...offers.map((offer) => this.#choice(offer)));
    if (focused) this.choices.querySelector(":checked")?.focus();
    this.problem.textContent = this.limits.problem;
    this.paint();
  }

  #choice(offer) {
    const choose = () => {
      this.#chosen = offer.answer;
      this.paint();
    };
    return h("label.choice",
      h("input", { type: "radio", name: "wider", value: offer.answer, checked: offer.answer === this.#chosen, onchange: choose }),
      h("div", h("strong", offer.name), h("p", `${offer.covers} ${offer.limits}`), alsoRuns(offer)),
    );
  }
}
