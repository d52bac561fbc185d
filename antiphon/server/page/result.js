import { element } from "./dom.js";
import { facts, label, listed } from "./words.js";

/** To the API, a call that was cancelled or too late has failed. */
export const headline = ({ outcome, reason }) => label(outcome === "failed" && ["cancelled", "too_late"].includes(reason) ? reason : (outcome ?? reason));

/** What came of a placed call. Only one that was answered and judged has a verdict on its goal. */
export function result(call) {
  const { outcome, reason, sip_code, goal_met, summary, fields } = call;
  const unmet = goal_met === null ? "The model could not judge whether the goal was met" : "Goal not met";
  const verdict = goal_met ? "Goal met" : outcome === "completed" && unmet;
  return [
    element("p", "", summary),
    ...Object.entries(fields).map(([name, value]) => element("p", "", element("b", "", `${name}: `), listed(value))),
    element("p", "hint", facts(label(reason) !== headline(call) && label(reason), sip_code >= 300 && `SIP ${sip_code}`, verdict)),
  ];
}
