"use strict";
// Text reaches the page only through textContent and fillText, so it is never read as markup.
// Canvases draw in the light theme's colours; base.css turns them for the dark one.

function readData(element) {
  return JSON.parse(element.querySelector('script[type="application/json"]').textContent);
}

// Size a canvas's pixels to its box, clear it, and return its pen in CSS pixels.
function freshPen(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  return pen;
}

// Show a title and text near (x, y) of the plot, inside the plot's width.
function showTip(tip, x, y, title, text) {
  const heading = document.createElement("b");
  heading.textContent = title;
  tip.replaceChildren(heading, text);
  const room = tip.parentElement.clientWidth - tip.offsetWidth;
  tip.style.left = `${Math.max(0, Math.min(x - tip.offsetWidth / 2, room))}px`;
  tip.style.top = `${y > tip.offsetHeight + 14 ? y - tip.offsetHeight - 14 : y + 18}px`;
}

// Call onStep with the slider's position, now and whenever it moves. A figure with no slider stays at step 0.
function followSlider(figure, names, onStep) {
  const slider = figure.querySelector(".steps input");
  if (!slider) return onStep(0);
  const moved = () => {
    figure.querySelector(".steps output").textContent = slider.ariaValueText = names[slider.value];
    onStep(slider.valueAsNumber);
  };
  slider.addEventListener("input", moved);
  moved();
}

// Call onMove(across, down, withShift) for each arrow key, and onLeave when the reader is done with the canvas.
function followReader(canvas, onMove, onLeave) {
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Escape") return onLeave();
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!move || event.altKey || event.metaKey) return; // with those, an arrow is the browser's Back or Forward
    event.preventDefault();
    onMove(...move, event.shiftKey);
    canvas.parentElement.querySelector(".tip:not(:empty)")?.scrollIntoView({ block: "nearest" });
  });
  canvas.addEventListener("blur", () => onLeave());
  canvas.addEventListener("pointercancel", () => onLeave()); // the finger is scrolling the page
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && onLeave());
}

// A button carries its file gzipped, but for the PNG of a figure that is on show.
async function download(button) {
  const { file: name, gzipped } = button.dataset;
  const base64 = gzipped ?? button.closest("figure").querySelector("img").src.split(",")[1];
  let bytes = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]).stream();
  if (gzipped) bytes = bytes.pipeThrough(new DecompressionStream("gzip"));
  saveAs(name, await new Response(bytes, { headers: { "Content-Type": "application/octet-stream" } }).blob());
}

function saveAs(name, file) {
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name }).click();
}

document.querySelectorAll(".download[data-file]").forEach((button) => button.addEventListener("click", () => download(button)));
document.querySelectorAll(".scroll img").forEach((image) =>
  image.addEventListener("click", () => image.classList.toggle("enlarged")));
