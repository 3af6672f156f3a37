// Drafts, corrects or approves a pack, and then shows its page.
"use strict";

for (const form of document.querySelectorAll("form[data-pack]")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const fields = new FormData(form);
    const body = Object.fromEntries([...fields].filter(([, value]) => value));
    if (body.models) body.models = fields.getAll("models");
    const working = form.querySelector(".working");
    const started = Date.now();
    const tick = () => {
      if (!working) return;
      working.hidden = false;
      working.querySelector("output").value = `${Math.round((Date.now() - started) / 1000)} s`;
    };
    const ticking = setInterval(tick, 1000);
    tick();
    await attempt(event.submitter, form.querySelector(".error"), async () => {
      const pack = await api("POST", form.dataset.pack, JSON.stringify(body));
      await leave(`/packs/${pack.id}`);
    });
    clearInterval(ticking);
    if (working) working.hidden = true;
  });
}
