// Review: the measure in words and pictures, corrections to it, and what a change would do.
// The only HTML that comes from the service is the report's, whose templates escape all text.

import { $, action, ask, brief, caseName, counted, element, loadForm, pause, percent, table } from "./common.js";

const MARKS = "svg circle, table.heat td:not(.corner), .weights.tree > div";
const ORIGINS = { given: "The measure that the service began with", stated: "The starting point, before any answers" };
const dialog = $("correction");
const form = dialog.firstElementChild.elements;
let drawn = null; // the number of the measure that is shown
let corrected = null; // what the dialog is about

export async function showReview() {
  const { live, measures } = await ask("GET", "measures");
  $("history").replaceChildren(...measures.map((entry) => historyLine(entry, live)));
  if (drawn !== live) {
    $("measure").textContent = "Drawing the measure…";
    $("measure").innerHTML = (await ask("GET", `measures/${live}/review`)).html;
    drawn = live;
    for (const card of $("measure").querySelectorAll(".card:has(.corrections)")) makeCorrectable(card);
  }
  if ((await ask("GET", "learning")).state === "running" && !$("learn").disabled) action(awaitLearning)();
}

function historyLine(entry, live) {
  const when = new Date(entry.made).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const look = element("button", { click: action(() => propose(entry)) }, entry.went_live ? "Restore…" : "Look at it");
  const about = [when, entry.judge, entry.went_live ? null : "never live"].filter(Boolean).join(" · ");
  const title = `${entry.measure}. ${entry.summary ?? ORIGINS[entry.origin]}`;
  const text = element("span", {}, title, element("small", { class: "muted" }, about));
  return element("li", {}, text, entry.measure === live ? element("strong", {}, "live") : look);
}

function makeCorrectable(card) {
  const about = JSON.parse(card.querySelector(".corrections").dataset.card);
  card.querySelector("[data-correct=weight]").onclick = () => correct(about, null);
  const first = about.places.findIndex(Boolean);
  const scoreButton = card.querySelector("[data-correct=score]");
  scoreButton.onclick = () => correct(about, first);
  scoreButton.hidden = first < 0;
  const marks = card.querySelectorAll(MARKS);
  if (marks.length !== about.places.length) return; // a long curve is drawn without its points
  const picture = card.querySelector("svg");
  marks.forEach((mark, number) => {
    if (!about.places[number]) return;
    mark.classList.add("correctable");
    if (!picture) mark.onclick = () => correct(about, number);
  });
  // Points are small and crowded, so a click anywhere picks the nearest.
  picture?.addEventListener("click", ({ clientX, clientY }) => {
    const distances = [...marks].map((mark, number) => {
      const { x, y } = mark.getBoundingClientRect();
      return about.places[number] ? Math.hypot(x - clientX, y - clientY) : Infinity;
    });
    if (first >= 0) correct(about, distances.indexOf(Math.min(...distances)));
  });
}

function correct(about, place) {
  const isWeight = place === null;
  corrected = { about, isWeight };
  $("correction-title").textContent = `Correct ${about.title}`;
  $("value-name").textContent = isWeight ? "Its share of the whole score, in %" : "The score, from 0 (no use) to 1 (as good as asked for)";
  $("place-row").hidden = isWeight;
  $("overrule-row").hidden = $("correction-problem").hidden = true;
  form.overrule.checked = false;
  form.judge.value = localStorage.getItem("judge") ?? "";
  form.place.replaceChildren(...about.places.flatMap((one, value) => (one ? [element("option", { value }, one.text)] : [])));
  form.place.value = place;
  form.value.max = isWeight ? 100 : 1;
  form.value.value = isWeight ? +(100 * about.weight).toFixed(1) : +about.places[place].value.toFixed(2);
  dialog.showModal();
  form.value.select();
}

async function submitCorrection() {
  const { about, isWeight } = corrected;
  const value = form.value.valueAsNumber;
  const change = isWeight ? { weight: value / 100 } : { ...about.places[form.place.value].at, similarity: value };
  const judge = form.judge.value.trim() || undefined;
  if (judge) localStorage.setItem("judge", judge);
  const body = { attribute: about.attribute, ...change, confidence: Number(form.confidence.value), overrule: form.overrule.checked, judge };
  try {
    await propose(await ask("POST", "corrections", body), () => dialog.close());
  } catch (error) {
    if (error.field === "overrule") $("overrule-row").hidden = false;
    throw new Error(error.message.replace(/^overrule: t/, "T"));
  }
}

function comparisonText({ comparison }) {
  if (!comparison) return "There are too few answers to test it. That takes about 12 requests, 6 of them new to the live measure.";
  const verdicts = {
    better: "It is better, by more than chance.",
    worse: "It is worse, by more than chance.",
    unclear: "The difference could be chance.",
    "too few": "That is too few to tell a difference from chance.",
  };
  return `On ${counted(comparison.queries, "request")} that neither has learned from, it gets ${percent(comparison.new)} of the pairs wrong, and the live measure ${percent(comparison.live)}. ${verdicts[comparison.verdict]}`;
}

async function propose(entry, ready = () => {}) {
  const changes = await ask("GET", `measures/${entry.measure}/changes`);
  const panel = $("proposal");
  const close = () => (panel.hidden = true);
  const accept = action(async () => {
    await ask("PUT", "live", { measure: entry.measure, replacing: changes.live });
    close();
    $("learning").textContent = `Measure ${entry.measure} is live.`;
    await loadForm();
    await showReview();
  });
  const pictures = element("div");
  pictures.innerHTML = changes.html;
  const folded = (title, content, open) => element("details", { open }, element("summary", {}, title), content);
  const weights = changes.weights.map((row) => [row.attribute, percent(row.before), percent(row.after)]);
  const isCurrent = entry.parent === changes.live;
  panel.replaceChildren(
    ...[
      element("h2", {}, `What would change with measure ${entry.measure}`),
      element("p", {}, `${entry.summary ?? ORIGINS[entry.origin]}.`),
      element("p", {}, isCurrent ? comparisonText(entry) : "It does not build on the live measure, and would undo any corrections that it lacks."),
      ...(entry.warnings ?? []).map((text) => element("p", { class: "caution" }, `Note: ${text}.`)),
      element("p", {}, `Another case would come first for ${changes.other_best} of ${counted(changes.queries, "typical request")}.`),
      changes.structure.length && element("ul", { class: "sentences" }, changes.structure.map((line) => element("li", {}, line))),
      weights.length && folded(`Weights (${weights.length})`, table(["", "Now", "After"], weights), weights.length <= 12),
      pictures.children.length && folded(`Curves and tables (${pictures.children.length})`, pictures, pictures.children.length <= 2),
      changes.examples.length && folded("The requests whose results change most", changes.examples.map(example), false),
      element("p", { class: "actions" }, element("button", { class: "main", click: accept }, "Put it live"), element("button", { click: close }, "Not now")),
    ].filter(Boolean),
  );
  ready();
  panel.hidden = false;
  panel.focus({ preventScroll: true });
  scrollTo(0, 0);
  await showReview();
}

function example({ query, before, after }) {
  const side = (title, cases, others) => {
    const line = (one) => {
      const isOnlyHere = !others.some((other) => other.case === one.case);
      return element("li", {}, element(isOnlyHere ? "mark" : "strong", {}, caseName(one.case)), ` ${brief(one.values, 4)}`);
    };
    return element("div", {}, element("p", { class: "muted" }, title), element("ol", {}, cases.map(line)));
  };
  const sides = element("div", { class: "pair" }, side("Now", before, after), side("After the change", after, before));
  return element("div", { class: "card" }, element("h3", {}, element("span", {}, brief(query))), sides);
}

async function awaitLearning() {
  $("learn").disabled = true;
  $("learning").textContent = "Learning… You can go on trying and teaching meanwhile.";
  try {
    let learning;
    while ((learning = await ask("GET", "learning")).state === "running") await pause(0.5);
    if (learning.state !== "done") throw new Error(`Learning has stopped: ${learning.error ?? "the service was restarted"}.`);
    await loadForm();
    await (learning.live ? showReview() : propose(learning));
  } finally {
    $("learn").disabled = false;
    $("learning").textContent = "";
  }
}

$("learn").onclick = action(async () => {
  await ask("POST", "learning", { go_live: false });
  action(awaitLearning)();
});
form.place.onchange = () => (form.value.value = +corrected.about.places[form.place.value].value.toFixed(2));
dialog.firstElementChild.onsubmit = action(submitCorrection, $("correction-problem"));
$("cancel").onclick = () => dialog.close();
