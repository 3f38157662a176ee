// What a question shows between its title and its answers: the command, the diffs and the other arguments.

import { count, facts, fields, h, spelt } from "./dom.js";

const ROWS = { "+": "added", "-": "removed", " ": "same", gap: "skipped" };

const stretch = ({ kind, pieces }) => h(`span.${kind}`, spelt(pieces));

export function evidence(card, whole, toggleWhole) {
  const more = (number, noun) => number > 0 && h("button.more-of", { onclick: toggleWhole }, `Show ${count(number, noun)}`);
  const hasOthers = card.command.length || card.diffs.length;
  return h("div.sections",
    card.alerts.map((alert) => h("p.alert", alert)),
    card.change.length && h("section.box.change",
      card.change.map((line) => h(line[0] === "+" ? "p.added" : "p.removed", line)),
      more(card.more_changes, "more line"),
    ),
    card.asked_parts.length && h("section.asked", h("h2", "Needs your approval"), h("ul", card.asked_parts.map((part) => h("li", stretch(part))))),
    card.command.length && h("pre.box.command", card.command.map(stretch)),
    card.diffs.map((diff) => h("section.box.diff",
      h("header", h("bdi", diff.path ?? "The change"), diff.rows.length && h("span.tally", h("span.plus", `+${diff.added}`), " ", h("span.minus", `−${diff.removed}`))),
      diff.note && h("p.note", diff.note),
      diff.rows.map(diffRow),
      !whole && more(diff.more, "more line"),
      whole && diff.more && h("p.note", `${count(diff.more, "more line")}: see the arguments below.`),
    )),
    (card.fields.rows.length || !hasOthers) && fields(card.fields, toggleWhole),
    h("div.closing",
      facts(card.facts),
      card.has_more && h("button.quiet.whole", { onclick: toggleWhole }, whole ? "Shorten " : "Show everything ", h("kbd", "v")),
    ),
  );
}

function diffRow({ sign, number, text }) {
  return h(`div.row.${ROWS[sign]}`, h("span.number", number && String(number)), h("span.sign", sign !== "gap" && sign), h("span.text", text.map(stretch)));
}
