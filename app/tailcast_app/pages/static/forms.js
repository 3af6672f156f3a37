// A form with `data-at` sends its entries there, and is either redrawn or sent to another page.
"use strict";

const draftKey = (address) => `draft ${document.querySelector("[data-caller]").dataset.caller} ${address}`;

function enliven(form) {
  const part = form.querySelector("[data-part]") ?? form;
  const notice = form.querySelector("[data-fault]") ?? document.getElementById("error");
  const chooser = form.querySelector("[type=file]");
  const draft = form.dataset.draft && draftKey(form.dataset.draft);
  const entries = () => JSON.stringify(Object.fromEntries(new FormData(form)));
  const keepDraft = () => draft && localStorage.setItem(draft, entries());
  let newest = 0;

  async function withFile() {
    const [file] = chooser.files;
    // A browser reads a chosen file only as long as it stays as it was.
    await file.slice(0, 1).arrayBuffer().catch(() => {
      chooser.value = "";
      part.replaceChildren();
      throw new Error(`${file.name} has been changed or moved since you chose it. Choose it again.`);
    });
    return new FormData(form);
  }

  function redraw({ html, focus }, showsErrors, from) {
    const opened = [...part.querySelectorAll("details[id][open]")].map(({ id }) => id);
    const focused = document.activeElement.id || from?.id;
    part.innerHTML = html;
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
    const asked = focus && `:is(input:not([type=hidden]), select, textarea, button)[id^="${focus}"]`;
    const next =
      (showsErrors && part.querySelector("[aria-invalid], .error[tabindex]")) ||
      (asked && part.querySelector(asked)) ||
      document.getElementById(focused);
    next?.focus();
  }

  async function ask(action, button, body) {
    const mine = ++newest;
    body ??= chooser ? await withFile() : entries();
    form.ariaBusy = "true";
    const address = `${form.dataset.at}?${new URLSearchParams({ action })}`;
    const reply = await api("POST", address, body).finally(() => (form.ariaBusy = null));
    if (reply.go) {
      if (draft && !button.matches(".trial")) localStorage.removeItem(draft);
      if (reply.draft) localStorage.setItem(draftKey(reply.go), JSON.stringify(reply.draft));
      return leave(reply.go);
    }
    if (mine !== newest) return;
    redraw(reply, Boolean(button), button);
    keepDraft();
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    // Enter presses a form's first button, which stands for the nearest main one.
    const nearest = () => document.activeElement.closest(":has([data-main])")?.querySelector("[data-main]");
    const button = event.submitter.matches("[data-enter]") ? nearest() : event.submitter;
    if (button && !button.disabled) attempt(button, notice, () => ask(button.value, button));
  });
  form.addEventListener("input", keepDraft);
  form.addEventListener("change", ({ target }) => {
    if (target === chooser) part.replaceChildren();
    if (target === chooser && !chooser.files.length) return newest++;
    if ("asks" in target.dataset) attempt({}, notice, () => ask(target.dataset.asks));
  });

  // A column of cells, copied from a spreadsheet, fills the boxes downward.
  form.addEventListener("paste", (event) => {
    const lines = event.clipboardData.getData("text").replace(/\r?\n$/, "").split(/\r?\n/);
    const boxes = [...form.querySelectorAll("[data-cell]")];
    if (lines.length < 2 || !boxes.includes(event.target)) return;
    event.preventDefault();
    boxes.slice(boxes.indexOf(event.target)).forEach((box, row) => (box.value = lines[row] ?? box.value));
    attempt({}, notice, () => ask(""));
  });

  const kept = draft && localStorage.getItem(draft);
  if (!kept) return;
  const restored = form.querySelector("[data-restored]");
  restored.hidden = false;
  restored.querySelector("button").addEventListener("click", () => {
    localStorage.removeItem(draft);
    leave();
  });
  part.inert = true;
  attempt({}, notice, () => ask("", null, kept).finally(() => (part.inert = false)));
}

document.querySelectorAll("form[data-at]").forEach(enliven);
