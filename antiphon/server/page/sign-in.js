// The server's key, or a link's token, for the server's own pages. It is kept for this tab only.
import { access } from "./api.js";
import { element } from "./dom.js";

const STORED = "antiphon.credential";
const again = Object.assign(element("button", "", "Enter the key"), { type: "button", hidden: true });
let asking = null;

// A fragment is never sent to a server. It is taken out of the address, so that it is not passed on.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  sessionStorage.setItem(STORED, token);
  history.replaceState(null, "", location.pathname + location.search);
}

function askForKey(problem) {
  const input = Object.assign(element("input", ""), { id: "key", type: "password", required: true });
  input.pattern = "\\s*[!-~]+\\s*";
  const form = element(
    "form",
    "",
    element("label", "", "This server needs its key", input),
    element("p", "notice", problem || ""),
    element("button", "primary", "Continue"),
  );
  form.method = "dialog";
  form.onsubmit = () => sessionStorage.setItem(STORED, input.value.trim());
  form.lastChild.value = "given";
  const dialog = document.body.appendChild(element("dialog", "sign-in", form));
  dialog.ariaLabel = "Key";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      asking = null;
      again.hidden = dialog.returnValue === "given";
      resolve(again.hidden);
    };
  });
}

access.credential = () => sessionStorage.getItem(STORED);
access.renew = (problem) => (asking ??= askForKey(problem));
again.onclick = async () => (await access.renew()) && dispatchEvent(new Event("signed-in"));
document.querySelector(".masthead").append(again);
takeToken();
addEventListener("hashchange", takeToken);
