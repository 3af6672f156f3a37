// Submits the spec as a job, or saves it as a model.
"use strict";

const form = document.getElementById("job");
const { analysis, missingSamples } = form.dataset;

async function save(spec) {
  const name = form.elements.model.value;
  if (!name) throw new Error("Give the model a name.");
  const lists = ["/v1/models", "/v1/models?archived=true"].map((path) => api("GET", path));
  const taken = (await Promise.all(lists)).flat().find((model) => model.name === name);
  const question = taken?.archived
    ? `${name} is archived. To revive it with this spec, say why.`
    : `${name} exists. To save this spec as its next version, say why.`;
  const reason = taken ? prompt(question) : "";
  if (reason === null) return;
  const description = form.elements.description.value || (taken?.description ?? "");
  const kept = taken ? { schedule: taken.schedule, refit_on_data: taken.refit_on_data } : {};
  const definition = { analysis, spec, description, reason, ...kept };
  await api("PUT", `/v1/models/${name}`, JSON.stringify(definition));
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
