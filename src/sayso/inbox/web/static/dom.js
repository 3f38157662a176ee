// The page is built from nodes, never from markup, so a tool's text stays text.

export const $ = (id) => document.getElementById(id);

/** h("p.muted", {title: "…"}, "text", node, [more]). Empty children and attributes are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value || value === 0) node.setAttribute(name, value);
  }
  for (const child of children.flat(3)) if (child) node.append(child);
  return node;
}

export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

export const empty = (title, text) => h("div.panel.empty", h("h2", title), text && h("p", text));

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const facts = (pairs) =>
  h("dl.facts", Object.entries(pairs).map(([name, value]) => value && [h("dt", name), h("dd", value)]));

/** Each cell carries its column's name, for phones, where rows are stacked. */
export function table(columns, rows) {
  for (const row of rows) [...row.cells].forEach((cell, n) => (cell.dataset.label = columns[n]));
  return h("table", h("thead", h("tr", columns.map((name) => h("th", { scope: "col" }, name)))), h("tbody", rows));
}

export function when(stamp) {
  const date = new Date(stamp);
  const today = date.toDateString() === new Date().toDateString();
  const style = today ? { timeStyle: "medium" } : { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  return h("time", { datetime: stamp, title: date.toLocaleString() }, date.toLocaleString([], style));
}

let toastTimer;

export function toast(text, bad = false) {
  $("toast").textContent = text;
  $("toast").className = bad ? "toast shown bad" : "toast shown";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").classList.remove("shown"), bad ? 7000 : 4000);
}

// Pieces are plain text and spelt-out characters by turns. A real line feed is marked, unlike a wrapped line.
export const spelt = (pieces) =>
  pieces.map((piece, n) =>
    n % 2
      ? h("mark", { title: "Characters that would not show" }, piece)
      : piece.split("\n").map((line, m) => [m > 0 && h("span.feed", "\n"), line]),
  );

/** Arguments, as the server laid them out. `showAll` fetches what was left out. */
export function fields({ rows, more }, showAll) {
  const gap = (text) => h("button.more-of", { onclick: showAll }, `Show ${text}`);
  if (!rows.length) return h("p.muted", "No arguments");
  const pairs = rows.map(({ name, literal, head, missing, tail }) => [
    h("dt", name),
    h(literal ? "dd.literal" : "dd", h("span", spelt(head)), missing && [gap(count(missing, "more character")), h("span", spelt(tail))]),
  ]);
  return h("div.fields", h("dl", pairs), more && gap(count(more, "more argument")));
}
