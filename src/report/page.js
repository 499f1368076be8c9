"use strict";
const root = document.documentElement;
const stack = [...document.querySelectorAll("nav button")];
const [up, down] = ["up", "down"].map((id) => document.getElementById(id));
let current = stack.findIndex((entry) => entry.getAttribute("aria-current") === "true");

// Not scrollIntoView, which would also move a notebook that holds this page.
function centre(pane, element) {
  pane.scrollTop = element.offsetTop - (pane.clientHeight - element.offsetHeight) / 2;
}

function select(index) {
  const frame = stack[index] && document.getElementById(stack[index].dataset.frame);
  if (!frame) return;
  current = index;
  for (const each of document.querySelectorAll("section")) each.hidden = each !== frame;
  stack.forEach((entry, at) => entry.setAttribute("aria-current", at === index));
  if (up) [up.disabled, down.disabled] = [index === stack.length - 1, index === 0];
  const line = frame.querySelector(".current");
  if (line) centre(line.parentElement, line);
}

function step(by) {
  if (!stack.length) return;
  select(current + by);
  centre(stack[current].parentElement, stack[current]);
}

stack.forEach((entry, index) => {
  entry.title = entry.querySelector(".function").textContent;
  entry.addEventListener("click", () => select(index));
});
up?.addEventListener("click", () => step(1));
down?.addEventListener("click", () => step(-1));
addEventListener("keydown", (event) => {
  const by = { u: 1, d: -1 }[event.key];
  if (by && !event.ctrlKey && !event.metaKey && !event.altKey) step(by);
});

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () => root.classList.toggle("dark", prefersDark.matches);
prefersDark.addEventListener("change", followSystem);
document.getElementById("theme").addEventListener("click", () => root.classList.toggle("dark"));
followSystem();
// A notebook lays the page out only after it has loaded.
new ResizeObserver(() => step(0)).observe(document.body);
step(0);
