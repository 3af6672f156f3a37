// Shows how a file would be read, by a dry run, and stores it only when asked.
"use strict";

const form = document.getElementById("upload");
const fields = form.elements;
const notice = form.querySelector(".error");
const preview = document.getElementById("preview");
const decision = document.getElementById("decision");
const store = decision.querySelector("button");
let newestPreview = 0;
let suggestedName = "";

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function send(extra) {
  const query = new URLSearchParams(extra);
  for (const name of ["mode", "table", "date_format", "decimal", "unit", "published_at"]) {
    if (fields[name].value) query.set(name, fields[name].value);
  }
  const body = new FormData();
  body.set("file", fields.file.files[0]);
  return api("POST", `/v1/datasets/${fields.dataset.value}/vintages?${query}`, body);
}

function rowsAsRead({ preview: rows, notes }) {
  const names = Object.keys(rows[0]);
  const align = (name) => (name === "period" ? "" : "n");
  const head = names.map((name) => {
    const original = notes[name]?.source_name;
    const renamed = original && original !== name ? [element("small", "", original)] : [];
    return element("th", align(name), name, ...renamed);
  });
  const show = (value) => (typeof value === "number" ? +value.toPrecision(6) : (value ?? "–"));
  const body = rows.map((row) =>
    element("tr", "", ...names.map((name) => element("td", align(name), show(row[name])))),
  );
  const table = element("table", "", element("thead", "", element("tr", "", ...head)));
  table.append(element("tbody", "", ...body));
  return element("div", "scroll", table);
}

function describe(reading) {
  const { frequency, start, end, rows, columns, changes } = reading;
  const size = `${counted(rows, "row")} and ${counted(columns.length, "column")}`;
  const effects = [
    ...["added", "revised", "removed"].filter((kind) => changes[kind])
      .map((kind) => `${counted(changes[kind], "row")} ${kind}`),
    ...["added", "removed"].filter((kind) => changes[`columns_${kind}`].length)
      .map((kind) => `${counted(changes[`columns_${kind}`].length, "column")} ${kind}`),
  ];
  return [
    element("h3", "", `Read as ${frequency} data, ${start} to ${end}`),
    element("p", "", `The dataset would have ${size}: ${effects.join(", ") || "no change"}.`),
    ...reading.warnings.map((warning) => element("p", "notice warning", warning)),
    rowsAsRead(reading),
    element("p", "note", "The file's first and last rows. Expressions use the names in bold."),
  ];
}

async function showPreview() {
  const mine = ++newestPreview;
  decision.hidden = notice.hidden = true;
  preview.replaceChildren();
  if (!fields.file.files.length || !fields.dataset.reportValidity()) return;
  preview.append(element("p", "muted", "Reading the file…"));
  const reading = await send({ dry_run: true }).catch((error) => error);
  if (mine !== newestPreview) return;
  if (reading instanceof Error) {
    preview.replaceChildren();
    return Object.assign(notice, { textContent: reading.message, hidden: false });
  }
  const choices = reading.tables.length > 1 ? reading.tables : [];
  fields.table.replaceChildren(...choices.map((t) => new Option(t, t, false, t === reading.table)));
  fields.table.parentElement.hidden = !choices.length;
  fields.confirm.checked = false;
  fields.confirm.required = reading.needs_confirmation;
  fields.confirm.parentElement.hidden = !reading.needs_confirmation;
  preview.replaceChildren(...describe(reading));
  decision.hidden = false;
}

fields.file.addEventListener("change", () => {
  fields.table.replaceChildren();
  fields.table.parentElement.hidden = true;
  const [file] = fields.file.files;
  if (file && !fields.dataset.readOnly && fields.dataset.value === suggestedName) {
    const stem = file.name.toLowerCase().replace(/\..*/, "").replace(/[^a-z0-9]+/g, "_");
    suggestedName = stem.replace(/^[^a-z]+|_$/g, "").slice(0, 63) || "data";
    fields.dataset.value = suggestedName;
  }
});

// On every keystroke, so that the button never stores anything but what is shown.
let pending;
form.addEventListener("input", ({ target }) => {
  if (target === fields.confirm) return;
  newestPreview++;
  decision.hidden = true;
  clearTimeout(pending);
  pending = setTimeout(showPreview, 350);
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (decision.hidden) return;
  attempt(store, notice, async () => {
    await send({ confirm: fields.confirm.checked });
    location.assign(`/data/${fields.dataset.value}`);
  });
});
