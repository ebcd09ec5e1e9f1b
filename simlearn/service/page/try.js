// Try: a query, its best cases, and why they score as they do.

import { $, action, ask, brief, caseName, counted, element, loadForm, percent, state, table, valueIn, valueText } from "./common.js";
import { teachAbout } from "./teach.js";

const SHOWN_FIELDS = 12;
const SHOWN_REASONS = 5;
const inputs = new Map(); // by name: the field, its input, and any value that an example gave it

export function showTry() {
  const fields = state.form.fields.filter((field) => field.asked && !inputs.has(field.name));
  for (const field of fields) {
    const input = inputFor(field);
    inputs.set(field.name, { field, input });
    const name = field.unit && field.unit !== "%" ? `${field.name} (${field.unit})` : field.name;
    const list = field.options && element("datalist", { id: `options-${inputs.size}` }, field.options.map((value) => element("option", { value })));
    if (list) input.setAttribute("list", list.id);
    const place = inputs.size > SHOWN_FIELDS ? "more-inputs" : "main-inputs";
    $(place).append(element("label", {}, element("span", {}, name), input, list));
  }
  $("more").hidden = inputs.size <= SHOWN_FIELDS;
  $("more").firstChild.textContent = `${inputs.size - SHOWN_FIELDS} more`;
}

function inputFor(field) {
  if (field.type === "boolean") {
    const options = [["", ""], ["true", "yes"], ["false", "no"]];
    return element("select", {}, options.map(([value, text]) => element("option", { value }, text)));
  }
  const range = field.range?.map((end) => valueText(end, field.unit === "%" ? field : null)).join(" to ");
  const placeholder = range ?? field.options?.slice(0, 3).join(", ") ?? (field.type === "list" ? "one, another" : undefined);
  return element("input", { placeholder, autocomplete: "off" });
}

function typed(field, text) {
  if (field.type === "boolean") return text === "true";
  if (field.type === "number") return field.unit !== "%" && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
  if (field.type !== "list") return text;
  const items = text.split(",").map((item) => item.trim()).filter(Boolean);
  return field.kind === "set" || items.some(isNaN) ? items : items.map(Number);
}

function query() {
  const given = [...inputs].filter(([, { input }]) => input.value.trim());
  return Object.fromEntries(
    given.map(([name, { field, input, example }]) => [
      name,
      example?.text === input.value ? example.value : typed(field, input.value.trim()),
    ]),
  );
}

async function find() {
  const asked = query();
  for (const { input } of inputs.values()) input.ariaInvalid = null;
  $("found").replaceChildren();
  let answer;
  try {
    answer = await ask("POST", "retrieve", { query: asked, k: 5, details: true, explain: true });
  } catch (error) {
    const wrong = inputs.get(error.field?.replace(/^query\./, ""))?.input;
    if (wrong) {
      $("more").open ||= $("more").contains(wrong);
      wrong.ariaInvalid = "true";
      wrong.focus();
    }
    throw Object.keys(asked).length ? new Error(error.message.replace(/^query\./, "")) : new Error("Fill in at least one field.");
  }
  const teach = element("button", { click: () => teachAbout(asked) }, "Teach with this request");
  $("found").append(
    element("h2", {}, `The best ${counted(answer.results.length, "case")}`),
    element("ol", {}, answer.results.map(result)),
    element("p", { class: "actions" }, "Not what you would have picked?", teach),
  );
}

function result({ case: label, similarity, values, explanation }) {
  const fields = new Map(state.form.fields.map((field) => [field.name, field]));
  const loss = (part) => part.weight - part.contribution;
  const row = (part) => [
    part.attribute,
    valueText(part.query, fields.get(part.attribute)),
    valueText(part.case, fields.get(part.attribute)),
    percent(part.similarity ?? 1),
    percent(part.weight),
  ];
  const reasons = (parts) => element("div", { class: "scroll" }, table(["", "Asked", "Has", "Fits", "Counts"], parts.map(row)));
  const costly = explanation.filter((part) => loss(part) >= 0.001).sort((a, b) => loss(b) - loss(a));
  const heaviest = explanation.toSorted((a, b) => b.weight - a.weight);
  return element(
    "li",
    { class: "card" },
    element("h3", {}, element("span", {}, caseName(label)), element("b", {}, `fits ${percent(similarity)}`)),
    element("p", { class: "muted" }, brief(values)),
    costly.length ? [element("p", {}, "Where it falls short the most:"), reasons(costly.slice(0, SHOWN_REASONS))] : element("p", {}, "It has all that you asked for."),
    element("details", {}, element("summary", {}, `All that was compared (${explanation.length})`), reasons(heaviest)),
  );
}

$("query").onsubmit = action(find);
$("query").onreset = () => $("found").replaceChildren();
$("example").onclick = action(async () => {
  await loadForm();
  for (const [name, entry] of inputs) {
    const value = valueIn(state.form.example, name);
    const plain = entry.field.type === "boolean" ? String(value) : valueText(value, entry.field);
    entry.input.value = value === null ? "" : plain;
    entry.example = { text: entry.input.value, value };
  }
  await find();
});
