// Keeps a scenario's address short, and takes what is typed along to another horizon or method.
"use strict";

const scenario = document.querySelector("form[data-scenario]");

scenario?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

scenario?.addEventListener("input", ({ target }) => {
  for (const link of document.querySelectorAll("a[data-keeps-scenario]")) {
    const address = new URL(link.href);
    if (target.value) address.searchParams.set(target.name, target.value);
    else address.searchParams.delete(target.name);
    link.href = address;
  }
});
