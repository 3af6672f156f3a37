// What all pages share: calls to the API, buttons that post, and jobs' live progress.
"use strict";

async function api(method, address, body) {
  const isJson = typeof body === "string";
  const headers = { "Tailcast-Screen": "1", ...(isJson && { "Content-Type": "application/json" }) };
  const reply = await fetch(address, { method, body, headers }).catch(() => {
    throw new Error("The service did not answer. Is it running?");
  });
  if (reply.status === 401) throw new Error("Your key is no longer valid. Reload to sign in.");
  const answer = reply.headers.get("Content-Type")?.includes("json") && reply.status !== 204
    ? await reply.json()
    : null;
  if (!reply.ok) throw new Error(answer?.detail ?? `The service answered ${reply.status}.`);
  return answer;
}

// Runs `action` with `button` disabled, and puts what goes wrong in `notice`.
async function attempt(button, notice, action) {
  notice.hidden = true;
  button.disabled = true;
  try {
    await action();
  } catch (error) {
    Object.assign(notice, { textContent: error.message, hidden: false });
    notice.scrollIntoView({ block: "nearest" });
  } finally {
    button.disabled = false;
  }
}

// It never settles, so a button stays disabled while the next page loads. No address reloads.
function leave(address) {
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  address ? location.assign(address) : location.reload();
  return new Promise(() => {});
}

// The second click of two would repeat the first, or land on a button of the page that follows.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", ignoreSecondClick, { capture: true });

for (const button of document.querySelectorAll("[data-post]")) {
  button.addEventListener("click", () =>
    attempt(button, document.getElementById("error"), async () => {
      if (button.dataset.ask && !confirm(button.dataset.ask)) return;
      const job = await api("POST", button.dataset.post);
      await leave(button.dataset.then ?? (job?.id && `/jobs/${job.id}`));
    }),
  );
}

// A reload would cancel a click that is already on its way to another page.
let leftAt = -Infinity;
const isLeaving = () => performance.now() - leftAt < 10_000;

async function watch(markers) {
  const notice = document.getElementById("error");
  // One job is worth a waiting request. Many are polled, or they would hold every connection.
  const wait = markers.length === 1 ? 0.7 : 0;
  let lost = false;
  addEventListener("beforeunload", () => (leftAt = performance.now()));
  for (;;) {
    try {
      for (const marker of markers) {
        const job = await api("GET", `/v1/jobs/${marker.dataset.job}?wait=${wait}`);
        const ended = job.status !== "queued" && job.status !== "running";
        if (ended && !isLeaving()) return location.reload();
        const badge = marker.querySelector(".badge");
        badge.className = `badge ${job.status}`;
        badge.textContent = job.status;
        marker.querySelector("progress").value = job.progress;
        marker.querySelector("output").textContent = `${Math.round(100 * job.progress)}%`;
      }
      if (lost) notice.hidden = true;
      lost = false;
    } catch (error) {
      Object.assign(notice, { textContent: error.message, hidden: isLeaving() });
      lost = true;
    }
    const pause = wait && !lost && !isLeaving() ? 0 : 2000;
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

// The oldest jobs run first.
const watched = [...document.querySelectorAll("[data-job]")].slice(-8);
if (watched.length) watch(watched);
