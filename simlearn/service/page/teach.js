// Teach: put cases in order, or say whether two are the same. Each answer is saved at once.

import { $, action, ask, caseName, counted, element, fieldsIn, percent, state, table, valueIn, valueText } from "./common.js";

const MOST_ON_A_CARD = 12;
const BESIDE_A_TABLE = 8; // on each card, if there are more
const who = $("who").elements;
const steps = []; // each question that was left, with the receipt for its answer unless it was skipped
let question = null; // its cases are in the present order, and a `tied` one is as good as the one above
let wanted = null; // a query from Try
let turns = 0; // only the latest request for a question is shown
let poll = null;

export async function showTeach() {
  who.judge.value ||= localStorage.getItem("judge") ?? "";
  await Promise.all([showProgress(), who.judge.value && (wanted || !question) && next()]);
}

export function teachAbout(query) {
  wanted = query;
  location.hash = "#teach";
}

async function next(request = wanted ? { query: wanted } : {}) {
  const form = who.form.value;
  wanted = null;
  show(null);
  const turn = ++turns;
  $("waiting").hidden = false;
  try {
    const asked = await ask("POST", "questions", { form, ...request });
    if (turn === turns) show({ ...asked, form, isRetry: "exclude" in request });
  } finally {
    $("waiting").hidden = true;
    $("start").hidden = Boolean(question);
  }
}

function show(shown) {
  question = shown;
  $("question").hidden = !question;
  if (!question) return;
  for (const part of document.querySelectorAll("[data-form]")) part.hidden = part.dataset.form !== question.form;
  $("undo").disabled = !steps.length;
  const all = shownFields();
  const fields = all.length > MOST_ON_A_CARD ? all.slice(0, BESIDE_A_TABLE) : all;
  if (question.form === "ranking") {
    $("asked").replaceChildren(element("strong", {}, "The request"), values(question.query, fields));
    $("order").replaceChildren(...question.cases.map((one) => card(one, fields)));
  }
  reordered();
  ($("order").offsetParent ? $("order").firstChild : $("same")).focus({ preventScroll: true });
  scrollTo(0, 0);
}

// What was asked for comes first. The rest may matter to the teacher too.
function shownFields() {
  const fields = fieldsIn(question.query, ...question.cases.map((one) => one.values)).filter((field) => field.kind !== "vector");
  const leads = (field) => field.kind === "ignore" || valueIn(question.query, field.name) !== null;
  return [...fields.filter(leads), ...fields.filter((field) => !leads(field))];
}

function values(row, fields, query) {
  const cell = (field) => {
    const value = valueIn(row, field.name);
    const asked = query && valueIn(query, field.name);
    const likeness = !query ? "" : asked === null ? "open" : JSON.stringify(asked) === JSON.stringify(value) ? "same" : "other";
    const text = !query && value === null ? "any" : valueText(value, field);
    return element("div", { class: `${likeness} ${["text", "ignore", "set"].includes(field.kind) ? "long" : ""}` }, element("dt", { title: field.name }, field.name), element("dd", {}, text));
  };
  return element("dl", {}, fields.map(cell));
}

function card(one, fields) {
  const button = (name, title, sign, click) =>
    element("button", { class: name, title, "aria-label": title, tabindex: -1, click }, sign);
  const item = element(
    "li",
    { class: "case", tabindex: 0, keydown: (event) => pressed(event, item), pointerdown: (event) => drag(event, item) },
    element(
      "div",
      { class: "handle" },
      element("b", { class: "rank" }),
      element("span", {}, caseName(one.case)),
      button("up", "Move up", "↑", () => move(item, -1)),
      button("down", "Move down", "↓", () => move(item, 1)),
      button("tie", "As good as the one above", "=", () => tie(item)),
    ),
    values(one.values, fields, question.query),
  );
  item.shows = one;
  return item;
}

function pressed(event, item) {
  const keys = { ArrowUp: () => move(item, -1), ArrowDown: () => move(item, 1), "=": () => tie(item), Enter: () => $("save").click() };
  if (!keys[event.key]) return;
  event.preventDefault();
  if (event.key !== "Enter" || !event.repeat) keys[event.key]();
}

// The neighbour moves, so that the item keeps the focus and the pointer. The item leaves any tie.
function move(item, step) {
  const neighbour = step < 0 ? item.previousSibling : item.nextSibling;
  if (!neighbour) return;
  if (item.nextSibling) item.nextSibling.shows.tied &&= item.shows.tied;
  item.shows.tied = false;
  if (step < 0) item.after(neighbour);
  else item.before(neighbour);
  if (item.nextSibling?.shows.tied) item.shows.tied = true; // it has come between two that tie
  item.focus();
  reordered();
}

function tie(item) {
  item.shows.tied = Boolean(item.previousSibling) && !item.shows.tied;
  item.focus();
  reordered();
}

function drag(event, item) {
  // A finger elsewhere on the card scrolls the page.
  if (event.target.closest("button") || (event.pointerType === "touch" && !event.target.closest(".handle"))) return;
  const isPast = (other, y, side) => {
    const box = other?.getBoundingClientRect();
    return box && side * (y - box.top - box.height / 2) > 0;
  };
  item.setPointerCapture(event.pointerId);
  item.classList.add("dragged");
  item.onpointermove = ({ clientY }) => {
    while (isPast(item.previousSibling, clientY, -1)) move(item, -1);
    while (isPast(item.nextSibling, clientY, 1)) move(item, 1);
  };
  item.onlostpointercapture = () => {
    item.onpointermove = null;
    item.classList.remove("dragged");
  };
}

function reordered() {
  const isRanking = question.form === "ranking";
  if (isRanking) {
    question.cases = [...$("order").children].map((item) => item.shows);
    let rank = 0;
    for (const item of $("order").children) {
      const tied = Boolean(item.shows.tied);
      rank += !tied;
      item.querySelector(".rank").textContent = rank;
      item.querySelector(".tie").ariaPressed = String(tied);
      item.classList.toggle("tied", tied);
      item.ariaLabel = `Place ${rank}${tied ? ", tied" : ""}: case ${item.shows.case}`;
    }
  }
  const fields = shownFields();
  const sides = [question.query, ...question.cases.map((one) => one.values)];
  const headings = ["", isRanking ? "The request" : "This one", ...question.cases.map((one) => caseName(one.case))];
  const rows = fields.map((field) => [field.name, ...sides.map((side) => valueText(valueIn(side, field.name), field))]);
  const title = isRanking && element("h2", {}, `All ${fields.length} attributes, side by side`);
  $("side-by-side").replaceChildren(...(isRanking && fields.length <= MOST_ON_A_CARD ? [] : [title, table(headings, rows)].filter(Boolean)));
}

async function answer(verdict, request) {
  if (!$("who").reportValidity()) return;
  const cases = Object.fromEntries(question.cases.map((one) => [one.case, one.values]));
  const { receipt } = await ask("POST", "feedback", { query: question.query, cases, judge: who.judge.value, ...verdict });
  steps.push({ question, receipt });
  $("saved").textContent = "Saved.";
  await Promise.all([next(request), showProgress()]);
}

async function showProgress() {
  clearTimeout(poll);
  const judge = who.judge.value.trim();
  const { answers, own, studying, progress } = await ask("GET", `teaching?${new URLSearchParams({ judge })}`);
  const verdicts = {
    yes: "More answers still help.",
    unclear: "More answers may still help.",
    no: "More answers like these hardly help any more.",
  };
  const found = progress
    ? `${verdicts[progress.helps]} With half of them, it gets ${percent(progress.with_half)} of the pairs in new questions wrong; with all, ${percent(progress.with_all)}.`
    : "After about 15, this shows whether more still help.";
  $("progress").textContent = `${counted(answers, "answer")} so far${judge ? `, ${own} of them yours` : ""}. ${found}`;
  if (studying && !$("teach-screen").hidden) poll = setTimeout(() => showProgress().catch(() => {}), 2000);
}

who.judge.onchange = () => localStorage.setItem("judge", who.judge.value);
who.form.onchange = () => $("who").requestSubmit();
$("who").onsubmit = action(async () => {
  if (question?.form !== who.form.value) await next();
  await showProgress();
});
$("save").onclick = action(() => {
  const ranking = [];
  for (const one of question.cases) {
    if (one.tied) ranking.at(-1).push(one.case);
    else ranking.push([one.case]);
  }
  return answer({ ranking });
});
$("none-fits").onclick = action(() => {
  // The cases that do not fit teach once the teacher has found a better one.
  const labels = question.cases.map((one) => one.case);
  const othersAreLeft = state.form.cases > 2 * labels.length;
  const retry = othersAreLeft && !question.isRetry ? { query: question.query, exclude: labels } : undefined;
  return answer({ none_fits: labels }, retry);
});
for (const id of ["same", "different"]) {
  $(id).onclick = action(() => answer({ matches: { [question.cases[0].case]: id === "same" } }));
}
$("skip").onclick = action(() => {
  steps.push({ question });
  $("saved").textContent = "Skipped.";
  return next();
});
$("undo").onclick = action(async () => {
  const { receipt } = steps.at(-1);
  if (receipt) await ask("DELETE", `feedback/${receipt}`);
  $("saved").textContent = receipt ? "That answer is taken back." : "";
  show(steps.pop().question);
  await showProgress();
});
