// Submits the spec as a job, or saves it as a model.
"use strict";

const form = document.getElementById("job");
const { analysis, missingSamples } = form.dataset;

async function save(spec) {
  const name = form.elements.model.value;
  if (!name) throw new Error("Give the model a name.");
  const taken = (await api("GET", "/v1/models")).find((model) => model.name === name);
  if (taken && !confirm(`${name} exists. Save this spec as its next version?`)) return;
  const description = form.elements.description.value || (taken?.description ?? "");
  const kept = taken ? { schedule: taken.schedule, refit_on_data: taken.refit_on_data } : {};
  await api("PUT", `/v1/models/${name}`, JSON.stringify({ analysis, spec, description, ...kept }));
  location.assign(`/models/${name}`);
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`The spec is not valid JSON. ${error.message}`);
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  // Enter in the model's fields presses the first button, which is Run.
  const saving = event.submitter.value === "save" || document.activeElement.matches("input");
  attempt(event.submitter, form.querySelector(".error"), async () => {
    const text = form.elements.spec.value;
    const spec = parse(text);
    if (missingSamples.split(" ").some((name) => name && text.includes(`${name}.`))) {
      await api("POST", "/samples");
    }
    if (saving) return save(spec);
    const job = await api("POST", `/v1/analyses/${analysis}`, text);
    location.assign(`/jobs/${job.id}`);
  });
});
