const byId = (id) => document.getElementById(id);
const MOST_TOKENS = 512;
const strengths = new Map(); // by a slider's name
let key = "";
let turns = []; // each has its message, a seed, its element, and a reply on either side
let polling, moving;

async function ask(path, body, signal) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
  if (response.status === 401) byId("unlock").hidden = false;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

// Run an action, and show why it failed, unless it was stopped on purpose.
async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (error.name === "AbortError") return;
    byId("problem").textContent = error instanceof TypeError ? "The server does not answer. Is it still running?" : error.message;
  }
}

function on(element, event, action) {
  element.addEventListener(event, (happened) => {
    if (event === "submit") happened.preventDefault();
    byId("problem").textContent = "";
    attempt(() => action(happened));
  });
}

const mix = () => Object.fromEntries([...strengths].filter(([, strength]) => strength));

// The chat up to a turn, as one side has had it.
function messages(turn, side) {
  const past = turns.slice(0, turns.indexOf(turn)).flatMap((earlier) => [
    { role: "user", content: earlier.message },
    { role: "assistant", content: earlier[side].text },
  ]);
  return [...past, { role: "user", content: turn.message }];
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const whole = (rest + read.value).split("\n\n");
    rest = whole.pop();
    for (const event of whole) if (event !== "data: [DONE]") yield JSON.parse(event.slice("data: ".length));
  }
}

async function reply(turn, side) {
  turn[side]?.stopper.abort();
  const own = (turn[side] = { text: "", sliders: side === "steered" ? mix() : {}, stopper: new AbortController() });
  const box = turn.element.querySelector(`.${side}`);
  box.replaceChildren();
  box.classList.remove("cut");
  box.ariaBusy = "true";
  if (side === "steered") {
    const named = Object.entries(own.sliders).map(([name, strength]) => `${name} ${strength.toFixed(1)}`);
    turn.element.querySelector(".mix").textContent = `Steered: ${named.join(", ") || "every slider is at 0"}`;
  }
  let finish;
  try {
    const body = { messages: messages(turn, side), sliders: own.sliders, seed: turn.seed, max_tokens: MOST_TOKENS, stream: true };
    for await (const event of events(await ask("/v1/chat/completions", body, own.stopper.signal))) {
      if (event.error) throw new Error(event.error.message);
      if (turn[side] !== own) return;
      box.textContent = own.text += event.choices[0].delta.content ?? "";
      finish = event.choices[0].finish_reason;
    }
  } finally {
    if (turn[side] === own) {
      box.ariaBusy = "false";
      box.classList.toggle("cut", finish !== "stop");
      if (side === "steered") attempt(() => colour(turn));
    }
  }
}

async function colour(turn) {
  const own = turn.steered, box = turn.element.querySelector(".steered");
  if (box.ariaBusy === "true" || !turns.includes(turn)) return;
  if (byId("colour").checked) {
    const body = { messages: messages(turn, "steered"), sliders: own.sliders, reply: own.text };
    own.words ??= await (await ask("/playground/favour", body)).json();
  }
  if (turn.steered !== own) return;
  if (!byId("colour").checked) return box.replaceChildren(own.text);
  box.replaceChildren(...own.words.flatMap(([text, nats]) => {
    const times = Math.exp(Math.abs(nats)), word = document.createElement("span");
    word.textContent = text.trimStart();
    word.className = `favoured-${Math.sign(nats) * ((times >= 2) + (times >= 8))}`;
    word.title = `${times.toFixed(times < 10 ? 1 : 0)} times ${nats >= 0 ? "likelier" : "less likely"}`;
    return [text.slice(0, text.length - word.textContent.length), word];
  }));
}

function stop() {
  for (const side of ["plain", "steered"]) turns.at(-1)?.[side].stopper.abort();
}

async function send(message) {
  stop();
  const element = byId("turn").content.firstElementChild.cloneNode(true);
  const turn = { message, element, seed: Math.floor(Math.random() * 2 ** 31) };
  element.querySelector(".asked").textContent = message;
  turns.push(turn);
  byId("turns").append(element);
  byId("empty").hidden = true;
  await Promise.all([reply(turn, "plain"), reply(turn, "steered")]);
}

function steerAgain() {
  const turn = turns.at(-1);
  turn?.steered.stopper.abort();
  clearTimeout(moving); // a drag gives many events, and only the last needs a reply
  moving = setTimeout(() => turns.includes(turn) && attempt(() => reply(turn, "steered")), 30);
}

function addSlider({ name, source, fluent, kept }, start) {
  const element = byId("slider").content.firstElementChild.cloneNode(true), input = element.querySelector("input");
  const [low, high] = fluent ?? [-1, 1];
  Object.assign(input, { min: Math.min(low, -0.5) - 0.5, max: Math.max(high, 1) + 0.5, ariaLabel: name });
  input.value = Math.min(start, high);
  element.querySelector("b").textContent = name;
  element.querySelector("small").textContent = source + (kept === null ? "" : `, ${Math.round(100 * kept)}% of its effect`);
  const moved = () => {
    const strength = input.valueAsNumber, isFar = fluent && (strength < low || strength > high);
    strengths.set(name, strength);
    element.querySelector("output").textContent = strength.toFixed(1);
    element.querySelector(".caution").textContent = isFar ? `Found fluent only from ${low} to ${high}.` : "";
  };
  on(input, "input", () => (moved(), steerAgain()));
  moved();
  byId("sliders").append(element);
}

// Show the server's state, and follow it while a slider is being made.
async function show(response) {
  const { model, sliders, job } = await response.json(), isBusy = job?.state === "running";
  byId("unlock").hidden = true;
  document.querySelector("header .muted").textContent = `${model}: the plain and the steered reply, side by side.`;
  const fresh = sliders.filter(({ name }) => !strengths.has(name));
  for (const slider of fresh) addSlider(slider, Object.keys(mix()).length ? 0 : 1);
  if (fresh.length) steerAgain();
  byId("no-sliders").hidden = sliders.length > 0;
  byId("mixing").hidden = !sliders.length;
  byId("making").open ||= !sliders.length;
  if (isBusy && byId("working").hidden) byId("job").scrollIntoView({ block: "center" });
  byId("job").textContent = job?.message ?? "";
  byId("working").hidden = !isBusy;
  clearTimeout(polling);
  if (isBusy) polling = setTimeout(() => attempt(refresh), 500);
}

const refresh = async () => show(await ask("/playground/state"));

on(byId("send"), "submit", ({ target }) => {
  const message = target.message.value.trim();
  target.reset();
  return message && send(message);
});
byId("send").message.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("send").requestSubmit();
});
for (const example of byId("empty").querySelectorAll("button")) {
  on(example, "click", () => (byId("send").message.focus({ preventScroll: true }), send(example.textContent)));
}
on(byId("stop"), "click", stop);
on(byId("restart"), "click", () => {
  stop();
  turns = [];
  byId("turns").replaceChildren();
  byId("empty").hidden = false;
});
on(byId("colour"), "change", ({ target }) => {
  byId("legend").hidden = !target.checked;
  return Promise.all(turns.map(colour));
});
on(byId("make"), "submit", async ({ target }) => show(await ask("/playground/wording", Object.fromEntries(new FormData(target)))));
on(byId("axes"), "click", async () => {
  if (!turns.length) throw new Error("Send a message first: its replies are where the axes are found.");
  await show(await ask("/playground/axes", { messages: messages(turns.at(-1), "plain") }));
});
on(byId("cancel"), "click", async () => show(await ask("/playground/cancel", {})));
for (const button of document.querySelectorAll("[data-format]")) {
  on(button, "click", async () => {
    const { format } = button.dataset;
    saveAs(`mix.${format}`, await (await ask("/playground/mix", { sliders: mix(), format })).blob());
  });
}
on(byId("unlock"), "submit", ({ target }) => ((key = target.key.value), refresh()));
attempt(refresh);
