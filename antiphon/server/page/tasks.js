import { announce, byId, element } from "./dom.js";
import { label, listed } from "./words.js";

const STATUSES = { awaiting_consent: "Needs your yes", unknown: "Call ended" };
const OPEN = ["running", "awaiting_consent"];

const tasks = new Map(); // by task id

export function clearTasks() {
  tasks.clear();
  byId("tasks").replaceChildren();
  byId("tasks-card").hidden = true;
}

export function updateTask(task) {
  const { task_id, tool, status, progress, message } = task;
  if (task.step_of && status !== "awaiting_consent" && !tasks.has(task_id)) return;
  const row = tasks.get(task_id)?.row ?? element("li", "");
  const [name, state] = [label(tool), STATUSES[status] ?? label(status)];
  if (row.dataset.status !== status) announce(`${name}: ${state}`);
  row.dataset.status = status;
  const details = [listed(task.arguments ?? {}), message].filter(Boolean).map((text) => element("p", "", text));
  row.replaceChildren(element("span", "", name), element("span", "badge", state), ...details, ...row.querySelectorAll("img"));
  if (status === "running") {
    const bar = Object.assign(element("progress", ""), { ariaLabel: name });
    if (typeof progress === "number") bar.value = progress;
    row.append(bar);
  }
  if (!tasks.has(task_id)) byId("tasks").prepend(row);
  tasks.set(task_id, { row, task });
  byId("tasks-card").hidden = false;
}

export function showPicture(task_id, file) {
  const row = tasks.get(task_id)?.row;
  if (!row) return;
  const picture = row.querySelector("img") ?? row.appendChild(Object.assign(new Image(), { alt: "What the task last saw" }));
  URL.revokeObjectURL(picture.src);
  picture.src = URL.createObjectURL(file);
}

export const awaitingConsent = () => [...tasks.values()].map(({ task }) => task).filter(({ status }) => status === "awaiting_consent");

/** Tasks may outlive the call, but no more news of them will come. */
export function abandonTasks() {
  for (const { task } of tasks.values()) if (OPEN.includes(task.status)) updateTask({ ...task, status: "unknown" });
}
