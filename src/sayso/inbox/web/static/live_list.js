// A list that is read again for as long as its tab is on show, since files and grants change at any time.

import { keep, recall } from "./address.js";
import { api } from "./api.js";
import { $, empty, h } from "./dom.js";

const AGAIN_MS = 2000;

/** `name` is the tab's and the request's. `everywhere` labels the choice of no folder, if there is one. */
export function liveList(name, { query, draw, everywhere }) {
  const [select, slot] = [$(`${name}-folder`), `${name}-folder`];
  let loading = null;
  let timer = null;
  let shown = null;

  async function load() {
    clearTimeout(timer);
    loading?.abort();
    if ($(name).hidden) return;
    const { signal } = (loading = new AbortController());
    try {
      const found = await api(name, { query: { folder: recall(slot), ...query?.() }, signal });
      if (shown !== (shown = JSON.stringify(found))) {
        const options = found.folders.map((folder) => h("option", { value: folder }, folder));
        select.replaceChildren(...(everywhere ? [new Option(everywhere, "")] : []), ...options);
        select.value = found.folder ?? "";
        draw(found);
      }
    } catch (error) {
      if (signal.aborted) return;
      shown = null;
      $(`${name}-list`).replaceChildren(empty("This cannot be read now", error.message));
    }
    timer = setTimeout(load, AGAIN_MS);
  }

  select.addEventListener("change", () => {
    keep(slot, select.value);
    load();
  });
  return function reload() {
    shown = null;
    load();
  };
}

/** Whether a text holds every word in a search field. */
export function finder(field) {
  const words = field.value.toLowerCase().split(/\s+|__/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}
