// The labelling page. The next item is already here, so a key shows it at once and the label is saved behind it.
import { keyOf } from "./keys.js";
import { Outbox } from "./outbox.js";
import { Stopwatch } from "./stopwatch.js";

const RENEW_EVERY = 120_000;
const POLL_EVERY = 10_000;
const MAX_SECONDS = 4 * 3600;
const DOUBLE_PRESS = 120;
const UNDO_DEPTH = 50;
const ARROWS = { arrowleft: "first", arrowright: "second" };

const byId = (id) => document.getElementById(id);
const tool = (action) => document.querySelector(`[data-action="${action}"]`);
const [stage, note, trouble, banner] = ["stage", "note", "trouble", "coach"].map(byId);
const criteria = [...document.querySelectorAll(".criterion")];
const first = JSON.parse(byId("hand").textContent);
const stopwatch = new Stopwatch();
const guidelinesKey = `calibrate-guidelines:${stage.dataset.owner}`;
const instructionsSeen = new Set();

const hand = []; // The task on screen, then those after it.
const finished = []; // What undo can bring back.
let shown; // The task on screen, or the reason that there is none.
let idle;
let answers = new Map();
let current = 0; // The criterion that keys answer.
let lastAnswer = {};
let refused = "";
let outdated = false;

const outbox = new Outbox(stage.dataset.step, stage.dataset.owner, {
  loaded: () => hand.map((task) => task.id),
  reply: receive,
  refusal(message) {
    refused = `That label was not saved: ${message} Reload the page to carry on.`;
    this.state("");
  },
  state(problem) {
    const count = outbox.unsaved;
    byId("saving").textContent = count ? "· saving" : "· saved";
    if (problem === undefined) return;
    const kept = count ? ` Not saved yet: ${count}. Your work is kept in this browser, and saving is retried.` : "";
    trouble.textContent = problem ? problem + kept : refused;
    trouble.hidden = !trouble.textContent;
  },
});

function receive(reply) {
  const known = new Set([...hand.map((task) => task.id), ...outbox.pending.map(({ action }) => action.task)]);
  hand.push(...reply.tasks.filter((task) => !known.has(task.id)));
  idle = reply.idle;
  // The criteria or guidelines have changed. Wait for a moment when a reload loses nothing.
  outdated ||= reply.drawn !== first.drawn;
  if (outdated && !outbox.unsaved && !answers.size && !note.value) location.reload();
  draw();
}

function draw() {
  const next = hand[0] ?? (outbox.unsaved ? null : idle);
  tool("undo").disabled = !finished.length;
  if (next === shown) return;
  shown = next;
  const task = hand[0];
  if (task) {
    stage.innerHTML = task.html;
    stage.dataset.task = task.id;
  } else {
    stage.replaceChildren(byId(next ? "idle" : "waiting").content.cloneNode(true));
    if (next) stage.querySelector("p").textContent = next;
    delete stage.dataset.task;
  }
  stage.scrollTop = 0;
  for (const control of [...criteria, tool("skip"), tool("note"), tool("flag"), tool("raw")]) control.disabled = !task;
  offer("differences", stage.querySelector(".marked"));
  offer("expand", stage.querySelector("details"));
  fold();
  note.value = task?.note ?? "";
  note.hidden = !note.value;
  tool("flag").ariaPressed = Boolean(task?.flagged);
  coach(task?.practice ? "Practice: this label does not count. You will see the agreed one." : task?.undone, false);
  answers = new Map();
  for (const input of document.querySelectorAll(".choices input")) input.value = "";
  stopwatch.lap();
  focusCriterion(0);
  markDifferences();
}

// A tool appears with the first item that it suits, and then stays, so that the bar does not shift.
function offer(action, suits) {
  tool(action).disabled = !suits;
  if (suits) tool(action).hidden = false;
}

// A system prompt is shown in full once. Expand opens it again, and long tool results too.
function fold() {
  for (const part of stage.querySelectorAll(".standing")) {
    part.open = !part.classList.toggle("repeated", instructionsSeen.has(part.textContent));
    instructionsSeen.add(part.textContent);
  }
  if (tool("expand").ariaPressed === "true") expand(true);
}

function expand(on) {
  for (const part of stage.querySelectorAll("details:not([open]), .expanded")) part.open = part.classList.toggle("expanded", on);
}

function caption(criterion, value) {
  const button = [...criterion.querySelectorAll("button")].find(({ dataset }) => dataset.value === value);
  return button?.firstChild.lastChild.textContent.trim() ?? value;
}

function focusCriterion(index) {
  current = index;
  criteria.forEach((criterion, position) => {
    criterion.classList.toggle("current", position === index);
    for (const button of criterion.querySelectorAll("button")) {
      button.ariaPressed = answers.get(criterion.dataset.name) === button.dataset.value;
    }
  });
  if (criteria.length > 1) criteria[index].scrollIntoView({ block: "nearest" });
  (hand.length && criteria[index]?.querySelector("input") || stage).focus({ preventScroll: true });
}

function answer(criterion, value) {
  answers.set(criterion.dataset.name, value);
  const open = criteria.findIndex(({ dataset }) => !answers.has(dataset.name));
  if (open >= 0) focusCriterion(open);
  else if (hand[0].practice) giveFeedback(hand[0].practice);
  else actions.proceed();
}

function coach(text, answered) {
  banner.hidden = !text;
  banner.firstChild.textContent = text || "";
  tool("proceed").hidden = tool("proceed").disabled = !answered;
}

function giveFeedback(key) {
  focusCriterion(current);
  const missed = criteria.filter(({ dataset }) => dataset.name in key && key[dataset.name] !== answers.get(dataset.name));
  const lines = missed.map((criterion) => {
    const about = criteria.length > 1 ? ` for ${criterion.dataset.name}` : "";
    return `The agreed label${about} is ${caption(criterion, key[criterion.dataset.name])}.`;
  });
  coach(lines.length ? `Not quite. ${lines.join(" ")}` : "Right: that is the agreed label.", true);
  for (const criterion of criteria) criterion.disabled = true;
  stage.focus({ preventScroll: true });
}

function finish(action) {
  const task = Object.assign(hand.shift(), { note: note.value, labelled: action.action === "label" });
  const chosen = criteria.map((criterion) => caption(criterion, answers.get(criterion.dataset.name)));
  task.undone = task.labelled ? `Undone. You had chosen ${chosen.join(", ")}.` : "Undone. You had skipped this.";
  finished.push(task);
  finished.splice(0, finished.length - UNDO_DEPTH);
  outbox.add({ ...action, task: task.id, note: task.note, flagged: task.flagged, rubric: first.rubric });
  count(task, 1, task.labelled ? "Labelled" : "Skipped");
}

function count(task, step, verb) {
  if (task.labelled) byId("done").textContent = Number(byId("done").textContent) + step;
  byId("announcer").textContent = `${verb}. ${byId("done").textContent} in all.`;
  draw();
}

async function markDifferences() {
  const task = hand[0];
  if (!task || !stage.matches(".show-differences") || tool("differences").disabled) return;
  const url = stage.dataset.step.replace(/step$/, `${task.id}/differences`);
  task.marked ??= await fetch(url).then(async (response) => (await response.json()).marked, () => undefined);
  if (task === shown) task.marked?.forEach((html, side) => (stage.querySelectorAll(".marked")[side].innerHTML = html));
}

const actions = {
  proceed: () =>
    finish({ action: "label", values: Object.fromEntries(answers), seconds: Math.min(stopwatch.lap(), MAX_SECONDS) }),
  flag: (button) => (button.ariaPressed = hand[0].flagged = !hand[0].flagged),
  skip: () => finish({ action: "skip" }),
  undo() {
    const task = finished.pop();
    hand.unshift(task);
    outbox.add({ action: "undo", task: task.id });
    count(task, -1, "Undone");
  },
  note() {
    note.hidden = false;
    note.focus();
  },
  raw: (button) => (button.ariaPressed = stage.classList.toggle("show-raw")),
  expand(button) {
    button.ariaPressed = button.ariaPressed !== "true";
    expand(button.ariaPressed === "true");
  },
  async differences(button) {
    button.ariaPressed = stage.classList.toggle("show-differences");
    await markDifferences();
    stage.querySelector("mark")?.scrollIntoView({ block: "nearest" });
  },
  guidelines() {
    tool("guidelines").ariaExpanded = !byId("guidelines").toggleAttribute("hidden");
    if (byId("guidelines").hidden) localStorage.setItem(guidelinesKey, first.rubric);
  },
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  // After a click, Space should scroll the item and not press the button again.
  if (event.detail && (button || event.target.closest("summary"))) focusCriterion(current);
  if (button?.dataset.action) return actions[button.dataset.action](button);
  // The second click of a double click would land on an item that nobody has read.
  if (!button?.closest(".criterion") || event.detail > 1) return;
  button.classList.add("flash");
  answer(button.closest(".criterion"), button.dataset.value);
});
document.addEventListener("animationend", ({ target }) => target.classList.remove("flash"));

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const key = keyOf(event);
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target === note) {
    if (key !== "escape" && (key !== "enter" || event.shiftKey)) return;
    note.hidden = !note.value;
    focusCriterion(current);
  } else if (target.matches("input") && key === "enter") {
    if (!event.repeat && target.reportValidity()) answer(target.closest(".criterion"), String(target.valueAsNumber));
  } else if (target.matches("input") && !/^[a-z]$/.test(key)) {
    if (!["arrowup", "arrowdown", "pageup", "pagedown"].includes(key)) return;
    stage.scrollBy(0, (key.endsWith("up") ? -1 : 1) * (key.startsWith("page") ? stage.clientHeight * 0.9 : 60));
  } else if (key === "backspace" && current > 0) {
    answers.delete(criteria[current - 1].dataset.name);
    focusCriterion(current - 1);
  } else {
    const side = target.matches("pre, math, table") && target.scrollWidth > target.clientWidth ? undefined : ARROWS[key];
    const choices = [...(criteria[current]?.querySelectorAll("button") ?? [])];
    const button =
      choices.find(({ dataset }) => dataset.choiceKey === key || (side && dataset.value === side)) ??
      [...document.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key.split(" ").includes(key));
    if (!button || button.matches(":disabled")) return;
    // A key that bounces, or is struck twice, would answer an item that nobody has read.
    const doubled = button === lastAnswer.button && event.timeStamp - lastAnswer.at < DOUBLE_PRESS;
    const before = shown;
    if (!event.repeat && !doubled) button.click();
    if (shown !== before && button.dataset.action !== "undo") lastAnswer = { button, at: event.timeStamp };
  }
  event.preventDefault();
});

addEventListener("beforeunload", (event) => outbox.unsaved && !trouble.hidden && event.preventDefault());

const renew = () => outbox.pending.length || outbox.add({ action: "renew" });
addEventListener("pagehide", () => outbox.unsaved || outbox.post({ action: "release" }, true).catch(() => {}));
// After a reload, the old page's release can arrive later than this page's leases.
addEventListener("pageshow", () => setTimeout(renew, 5000));
setInterval(() => stopwatch.active && renew(), RENEW_EVERY);
setInterval(() => hand.length || document.hidden || renew(), POLL_EVERY);

// Guidelines open by themselves until this version of them has been closed once.
const unread = "written" in byId("guidelines").dataset && localStorage.getItem(guidelinesKey) !== String(first.rubric);
if (unread) actions.guidelines();

receive(first);
outbox.flush();
