import { announce, byId, element } from "./dom.js";

const STATUSES = {
  awaiting_consent: "Needs your yes",
  running: "Running",
  done: "Done",
  failed: "Failed",
  cancelled: "Cancelled",
  declined: "Declined",
  unknown: "Call ended",
};

const tasks = new Map(); // by task id

export function clearTasks() {
  tasks.clear();
  byId("tasks").replaceChildren();
  byId("tasks-card").hidden = true;
}

export function updateTask({ task_id, tool, status, progress, message }) {
  const row = tasks.get(task_id)?.row ?? element("li", "");
  const name = tool.replaceAll("_", " ");
  const label = STATUSES[status] ?? status;
  if (row.dataset.status !== status) announce(`${name}: ${label}`);
  row.dataset.status = status;
  row.replaceChildren(element("span", "tool", name), element("span", "badge", label));
  if (message) row.append(element("p", "", message));
  if (status === "running") {
    const bar = element("progress", "");
    bar.ariaLabel = name;
    if (typeof progress === "number") bar.value = progress;
    row.append(bar);
  }
  if (!tasks.has(task_id)) byId("tasks").prepend(row);
  tasks.set(task_id, { row, tool });
  byId("tasks-card").hidden = false;
}

/** Tasks may outlive the call, but no more news of them will come. */
export function abandonTasks() {
  for (const [task_id, { row, tool }] of tasks) {
    if (["running", "awaiting_consent"].includes(row.dataset.status)) updateTask({ task_id, tool, status: "unknown" });
  }
}
