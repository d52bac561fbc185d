// The form that places a call.
import { read } from "./api.js";
import { byId, linkTo, setText } from "./dom.js";

const form = byId("order");
let key = null; // the same until the form changes, so that pressing Call twice dials once

function complain({ param, reason, message }) {
  const field = param && form.elements[param.split(".")[0]];
  setText(byId("complaint"), field ? `${field.labels[0].firstChild.textContent}: ${reason}.` : message);
  if (field) field.ariaInvalid = "true";
  field?.focus();
  byId("complaint").scrollIntoView({ block: "nearest" });
}

form.oninput = ({ target }) => {
  key = target.ariaInvalid = null;
  setText(byId("complaint"), "");
};

form.onsubmit = async (event) => {
  event.preventDefault();
  const { fields, at, retries, ...order } = Object.fromEntries(new FormData(form));
  const names = fields.split(",").map((name) => name.trim()).filter(Boolean);
  Object.assign(order, { fields: Object.fromEntries(names.map((name) => [name, ""])), retries: Number(retries) });
  key ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  if (window.Notification?.permission === "default") Notification.requestPermission(); // for its questions
  try {
    if (at) order.at = new Date(at).toISOString();
    const { id } = await read("/v1/calls", { method: "POST", json: order, headers: { "Idempotency-Key": key } });
    form.reset();
    setText(byId("complaint"), "");
    location.hash = linkTo({ call: id });
  } catch (error) {
    complain(error);
  }
};
