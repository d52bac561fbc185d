import { element } from "./dom.js";
import { label, when } from "./words.js";

export const action = (name, act, className = "") => Object.assign(element("button", className, name), { onclick: ({ detail: clicks }) => clicks > 1 || act() });

export function entry(heading, status, texts, controls) {
  const paragraphs = texts.filter(Boolean).map((text) => element("p", "", text));
  const row = element("li", "", element("header", "", heading, element("span", "badge", label(status))), ...paragraphs, element("div", "controls", ...controls));
  row.dataset.status = status;
  return row;
}

/** Something that the owner is told or asked. `answer` takes whether it is a yes. */
export function askEntry({ text, at, urgent, needs_approval }, answer) {
  const choices = needs_approval ? [action("Approve", () => answer(true), "primary"), action("Decline", () => answer(false))] : [action("Got it", () => answer(true))];
  return entry(when(at), urgent ? "urgent" : needs_approval ? "approval" : "news", [text], choices);
}
