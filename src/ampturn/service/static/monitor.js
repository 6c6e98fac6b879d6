// The page's behaviour. Text from records and designs only ever goes into textContent.

import {number, picture} from "./windings.js";

const POLL_MS = 250, SHOWN_EVENTS = 50, SHOWN_ALARMS = 5;
const TONES = {fail: "bad", incomplete: "warn"};
const ALARM_UNITS = {stress: "MPa", unbalance: "× rated current", extrapolated: "× the twin's range"};
const $ = (id) => document.getElementById(id);

let view;  // The unit on show, and its pictures. Answers for an earlier one are dropped.

function element(tag, content, className = "") {
  const node = Object.assign(document.createElement(tag), {className});
  node.append(...[content].flat());
  return node;
}

function row(cells, tone) {
  const cell = (value) => typeof value === "number" ? element("td", number(value), "number") : element("td", value);
  return element("tr", cells.map(cell), tone);
}

async function ask(path, options) {
  const response = await fetch(path, options), answer = await response.json();
  if (answer.detail) throw new Error(answer.detail[0]?.msg ?? answer.detail);
  return answer;
}

function choose(unit) {
  const draw = (id, ...options) => picture($(`${id}-picture`), unit, ...options);
  view = {
    path: `api/units/${encodeURIComponent(unit.id)}`,
    now: draw("now", "MPa"), peak: draw("peak", "MPa"), damage: draw("damage", "", false),
    fault: draw("fault", "MPa"), inrush: draw("inrush", "MPa"),
  };
  $("name").textContent = document.title = unit.name;
  $("simulated").hidden = !unit.simulated;
  $("report").href = `${view.path}/report`;
  $("stream").hidden = $("headline").hidden = true;
  for (const id of ["uploaded", "corrected", "alerts", "events", "changes", "facts", "inrush-result"]) $(id).replaceChildren();
  for (const id of ["fault", "inrush"]) $(id).side.replaceChildren(...unit.sides.map((side) => new Option(side, side)));
  $("inrush").side.value = unit.sides.at(-1);
  showSliders($("inrush"));
  whatIf("fault");
}

function showStream(stream) {
  $("stream").hidden = !stream;
  $("no-stream").hidden = Boolean(stream?.is_live);
  if (!stream) return;
  const now = view.now(stream.hoop_stress_mpa, stream.alarm_mpa / 4), peak = view.peak(stream.peak_hoop_stress_mpa);
  $("now-picture").classList.toggle("stale", !stream.is_live);
  $("now").textContent = stream.is_live ? `${number(now.value)} MPa` : "unknown";
  $("now-note").textContent = stream.is_live ? now.place : "the stream has stopped";
  $("peak").textContent = `${number(peak.value)} MPa`;
  $("peak-note").textContent = peak.place + (stream.tap === null ? "" : `, at tap ${stream.tap}`);
  $("wear").textContent = number(stream.fatigue_damage);
  $("wear-note").textContent = `in ${number(stream.time_s, 4)} s; not added to the ledger`;
  $("alarm-note").textContent = `The latest alarms. The stress alarm stands at ${number(stream.alarm_mpa)} MPa.`;
  $("alarms").replaceChildren(...stream.alarms.slice(-SHOWN_ALARMS).reverse().map((alarm) => {
    const cells = [alarm.start_s.toFixed(3), alarm.end_s.toFixed(3), `${number(alarm.peak)} ${ALARM_UNITS[alarm.kind]}`];
    const tone = stream.time_s - alarm.end_s < 3 ? "bad" : "";
    return element("tr", [element("td", alarm.kind), ...cells.map((text) => element("td", text, "number"))], tone);
  }));
}

function showHistory(history) {
  Object.assign($("headline"), {
    hidden: !history.headline, textContent: history.headline, className: `banner ${TONES[history.verdict] ?? ""}`,
  });
  $("alerts").replaceChildren(...history.alert_lines.map((text) => element("li", text)));
  $("change-log").hidden = !history.changes.length;
  $("changes").replaceChildren(...history.changes.slice(-SHOWN_EVENTS).reverse().map((change) => row([
    `${change.change}`, change.time.replace("T", " ").slice(0, 19), `${change.number}`, change.text, change.reason,
  ])));
  view.damage(history.damage_by_disk);
  $("facts").replaceChildren(...[...history.facts, ...history.notes].map((text) => element("li", text)));
  $("event-note").textContent = `${history.event_count} event(s); the latest come first.`;
  $("events").replaceChildren(...history.events.slice(-SHOWN_EVENTS).reverse().map((event) => row([
    event.recordings.map((recording) => recording.number).join("+"),
    (event.start ?? "no date").replace("T", " ").slice(0, 19), event.station,
    event.recordings.map((recording) => recording.record).join(", "), event.event, event.verdict, event.current_pu,
    Math.max(...Object.values(event.windings).map((peak) => Math.abs(peak.peak_hoop_stress_mpa))),
    event.fatigue_damage,
    event.notes.length ? element("details", [element("summary", `${event.notes.length} note(s)`), event.notes.join(" ")]) : "",
  ], event.event === "internal-fault" ? "bad" : TONES[event.verdict])));
}

function showTrouble(error) {
  Object.assign($("trouble"), {hidden: !error, textContent: `This page is out of date: ${error?.message}`});
}

// Apart from the polling, which goes on while the history waits for the ledger.
async function loadHistory(asked, stamp) {
  asked.isLoading = true;
  try {
    const history = await ask(`${asked.path}/history`);
    Object.assign(asked, {stamp, failure: null});
    if (asked === view) showHistory(history);
    document.body.dataset.ready = "true";
  } catch (error) {
    asked.failure = error;
  }
  asked.isLoading = false;
}

async function poll() {
  const asked = view;
  try {
    const live = await ask(`${asked.path}/live`);
    Object.assign($("waiting"), {hidden: !live.waiting, textContent: live.waiting});
    if (live.ledger_stamp !== asked.stamp && !asked.isLoading) loadHistory(asked, live.ledger_stamp);
    if (asked === view) {
      showStream(live.stream);
      $("inbox-failures").replaceChildren(...live.inbox_failures.map((why) => element("li", why, "bad")));
      showTrouble(asked.failure);
    }
  } catch (error) {
    showTrouble(error);
  }
  setTimeout(poll, POLL_MS);
}

// The lowest place of an angle's slider stands for the worst angle.
function showSliders(form) {
  for (const slider of form.querySelectorAll("input"))
    slider.nextElementSibling.value = slider.value < 0 ? "worst" : slider.value;
}

// One question at a time: while it is out, further moves only make it be asked again.
async function whatIf(study) {
  const form = $(study), caption = $(`${study}-result`), svg = $(`${study}-picture`);
  showSliders(form);
  form.moved = true;
  if (form.busy) return;
  form.busy = true;
  while (form.moved) {
    form.moved = false;
    const asked = view, query = new URLSearchParams([...new FormData(form)].filter(([, value]) => !(value < 0)));
    const slow = setTimeout(() => { svg.classList.add("stale"); caption.textContent = "Working…"; }, 400);
    const answer = await ask(`${asked.path}/${study}?${query}`).catch((error) => error);
    clearTimeout(slow);
    if (asked !== view) continue;
    const failed = answer instanceof Error;
    svg.classList.toggle("stale", failed);
    caption.className = failed ? "bad" : "";
    if (failed) {
      caption.textContent = answer.message;
    } else {
      const found = view[study](answer.hoop_stress_mpa, view[`${study}Scale`] ?? 0);
      view[`${study}Scale`] = Math.max(Math.abs(found.value), view[`${study}Scale`] ?? 0);
      const currents = Object.entries(answer.windings).map(([name, peak]) => `${name} ${number(peak.peak_current_a / 1e3)} kA`);
      caption.textContent = `Peak hoop stress ${number(found.value)} MPa on ${found.place}, at an angle of `
        + `${number(answer.angle_deg)}°. Peak currents: ${currents.join(", ")}. Model: ${answer.model}.`;
    }
  }
  form.busy = false;
}

async function upload(event) {
  event.preventDefault();
  $("uploaded").replaceChildren(element("li", "Replaying…"));
  const failed = (error) => ({records: [], failures: [{error: error.message}]});
  const answer = await ask(`${view.path}/records`, {method: "POST", body: new FormData(event.target)}).catch(failed);
  $("uploaded").replaceChildren(
    ...answer.records.map((r) => element("li", `${r.record}: ${r.event}, ${r.ledger.status}. Verdict: ${r.ledger.verdict}. ${r.notes.join(" ")}`, TONES[r.ledger.verdict])),
    ...answer.failures.map((failure) => element("li", failure.error, "bad")),
  );
}

// Only the chosen correction's fields are shown, and sent.
function showCorrection() {
  const form = $("correct");
  for (const label of form.querySelectorAll("[data-for]"))
    label.hidden = label.firstElementChild.disabled = label.dataset.for !== form.change.value;
}

async function correct(event) {
  event.preventDefault();
  const {number, change, ...fields} = Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value));
  const options = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(fields)};
  const shown = await ask(`${view.path}/events/${number}/${change}`, options).then(
    (made) => element("li", `No. ${made.number}: ${made.text}`),
    (error) => element("li", error.message, "bad"),
  );
  $("corrected").replaceChildren(shown);
}

const units = await ask("api/units");
$("unit").replaceChildren(...units.map((unit) => new Option(`${unit.id}: ${unit.name}`)));
$("unit").onchange = () => choose(units[$("unit").selectedIndex]);
$("upload").onsubmit = upload;
$("correct").onsubmit = correct;
$("correct").change.onchange = showCorrection;
showCorrection();
$("fault").oninput = () => whatIf("fault");
$("inrush").oninput = $("inrush").querySelector("button").onclick = () => whatIf("inrush");
choose(units[0]);
poll();
