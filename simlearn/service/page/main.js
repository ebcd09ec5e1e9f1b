import { $, action, loadForm, state } from "./common.js";
import { showReview } from "./review.js";
import { showTeach } from "./teach.js";
import { showTry } from "./try.js";

const screens = { try: showTry, teach: showTeach, review: showReview };
let current = null;

async function show() {
  try {
    await loadForm();
  } catch (error) {
    $("sign-in").hidden = error.status !== 401;
    if (error.status !== 401) throw error;
    if (sessionStorage.getItem("token")) throw new Error("That token is not right.");
    return;
  }
  $("sign-in").hidden = true;
  const allowed = Object.keys(screens).filter((name) => name !== "review" || state.form.may_change);
  const wanted = location.hash.slice(1);
  current = allowed.includes(wanted) ? wanted : wanted.startsWith("attribute-") ? allowed.at(-1) : "try";
  for (const link of document.querySelectorAll("nav a")) {
    const name = link.hash.slice(1);
    link.hidden = !allowed.includes(name);
    link.ariaCurrent = name === current ? "page" : null;
    $(`${name}-screen`).hidden = name !== current;
  }
  await screens[current]();
}

$("sign-in").onsubmit = action(() => {
  sessionStorage.setItem("token", $("sign-in").token.value.trim());
  return show();
});
addEventListener("hashchange", () => {
  const withinReview = current === "review" && location.hash.startsWith("#attribute-");
  if (!withinReview) action(show)();
});
action(show)();
