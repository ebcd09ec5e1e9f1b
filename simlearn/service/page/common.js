// What the three screens share. Users' text only ever becomes a text node.

export const $ = (id) => document.getElementById(id);
export const state = { form: null };

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export async function ask(method, path, body) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The service cannot be reached. Try again in a moment.");
  });
  const content = await reply.json().catch(() => ({ detail: reply.statusText }));
  if (reply.ok) return content;
  throw Object.assign(new Error(content.detail), { status: reply.status, field: content.field });
}

export function complain(error, place = $("problem")) {
  place.textContent = error?.message ?? "";
  place.hidden = !error;
}

// A handler that shows its failure, and ignores further clicks while it is at work.
export function action(work, place) {
  return async (event) => {
    event?.preventDefault();
    const screen = event?.target.closest?.("section, dialog");
    if (screen?.ariaBusy === "true") return;
    if (screen) screen.ariaBusy = "true";
    complain(null, place);
    try {
      await work(event);
    } catch (error) {
      complain(error, place);
    } finally {
      if (screen) screen.ariaBusy = "false";
    }
  };
}

export async function loadForm() {
  state.form = await ask("GET", "form");
  $("status").textContent = `${counted(state.form.cases, "case")} · measure ${state.form.measure}`;
}

export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const caseName = (label) => (typeof label === "number" ? `No. ${label}` : label);
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
export const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));
export const valueIn = (values, name) => (Object.hasOwn(values, name) ? values[name] : null);

export function valueText(value, field) {
  if (value === null || value === undefined) return "–";
  if (value.any_of) return value.any_of.map((one) => valueText(one, field)).join(" or ");
  if (value.between) return value.between.map((end) => (end === null ? "any" : valueText(end, field))).join(" to ");
  if (Array.isArray(value)) {
    const shown = field?.kind === "vector" ? value.slice(0, 3) : value;
    return shown.map((item) => valueText(item)).join(", ") + (shown.length < value.length ? ", …" : "");
  }
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value;
  if (field?.unit === "%") return `${valueText(100 * value)}%`;
  const number = Math.abs(value) >= 100 ? +value.toFixed(2) : +value.toPrecision(4);
  return field?.unit ? `${number} ${field.unit}` : String(number);
}

// The fields for which any of these rows has a value. Names and notes come first.
export function fieldsIn(...rows) {
  const given = state.form.fields.filter((field) => rows.some((row) => valueIn(row, field.name) !== null));
  return [...given.filter((f) => f.kind === "ignore").slice(0, 2), ...given.filter((f) => f.kind !== "ignore")];
}

export function brief(values, most = 6) {
  const fields = fieldsIn(values);
  const texts = fields.slice(0, most).map((field) => `${field.name} ${valueText(values[field.name], field)}`);
  return texts.join(" · ") + (fields.length > most ? " · …" : "");
}

export function table(headings, rows) {
  const line = ([first, ...cells]) =>
    element("tr", {}, element("th", { scope: "row" }, first), cells.map((cell) => element("td", {}, cell)));
  const head = element("tr", {}, headings.map((text) => element("th", { scope: "col" }, text)));
  return element("table", { class: "plain" }, element("thead", {}, head), element("tbody", {}, rows.map(line)));
}
