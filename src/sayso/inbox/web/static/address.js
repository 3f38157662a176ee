// The tab, and what is searched or chosen in it, are kept in the address so that a reload keeps them.

const current = () => new URLSearchParams(location.hash.slice(1));

export const recall = (name) => current().get(name) ?? "";

export function keep(name, value) {
  const values = current();
  if (value) values.set(name, value);
  else values.delete(name);
  history.replaceState(null, "", location.pathname + (values.size ? `#${values}` : ""));
}

/** A field whose value is kept under its id. */
export function keepField(field, onInput) {
  field.value = recall(field.id);
  field.addEventListener(field.matches("select") ? "change" : "input", () => {
    keep(field.id, field.value);
    onInput();
  });
}
