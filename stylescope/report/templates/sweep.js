// Rows are named and numbered, and columns numbered. On a narrow screen cells get thin, so that rows keep their names.
function heatMap(figure) {
  const data = readData(figure), n = data.wordings.length;
  const canvas = figure.querySelector("canvas"), tip = figure.querySelector(".tip");
  // In pixels: the colour scale below, the clusters' colours along the edges, a line of text, and a number.
  const KEY = 40, STRIP = 9, LINE = 14, NUMBER = 8 * `${n}`.length + 4, TOP = LINE + STRIP, TALLEST = 100 * LINE;
  const outline = Object.assign(document.createElement("div"), { className: "outline", hidden: true });
  let step, left, wide, tall, cursor; // `wide` and `tall` are a cell's; `cursor` is the [row, column] being read
  canvas.after(outline);
  const cosine = (a, b) => (a < b ? cosine(b, a) : data.cosines[step][(a * (a + 1)) / 2 + b]);

  function draw() {
    read();
    if (!canvas.clientWidth) return; // it is folded away
    left = Math.min(290, 0.5 * canvas.clientWidth);
    wide = Math.min(canvas.clientWidth - left - 2, 600, 44 * n) / n;
    tall = Math.max(wide, Math.min(LINE, TALLEST / n));
    canvas.style.height = `${TOP + n * tall + KEY}px`;
    const pen = freshPen(canvas);
    pen.translate(left, TOP);
    drawCells(pen);
    drawNames(pen);
  }

  function drawCells(pen) {
    const box = (colour, ...place) => {
      pen.fillStyle = colour;
      pen.fillRect(...place);
    };
    for (let row = 0; row < n; row++) {
      for (let column = 0; column < n; column++) {
        const value = cosine(row, column);
        box(value === null ? "#e3e6ea" : data.scale[value + 100], column * wide, row * tall, wide + 0.5, tall + 0.5);
      }
      box(data.colours[row], -STRIP, row * tall, STRIP - 3, tall + 0.5);
      box(data.colours[row], row * wide, -STRIP, wide + 0.5, STRIP - 3);
    }
    for (const end of data.ends) {
      if (wide >= 4) box("#fff", end * wide - 0.5, -STRIP, 1.5, n * tall + STRIP + 1);
      if (tall >= 4) box("#fff", -STRIP, end * tall - 0.5, n * wide + STRIP + 1, 1.5);
    }
    data.scale.forEach((colour, place) => box(colour, 80 - left + place * 0.6, n * tall + 16, 1.5, 10));
  }

  // Where there is no room for every name or number, they are written at even steps.
  function drawNames(pen) {
    pen.fillStyle = "#1c2026";
    pen.textBaseline = "middle";
    pen.fillText("opposed −1", 8 - left, n * tall + 22, 66);
    pen.fillText("+1 the same", 208 - left, n * tall + 22);
    pen.textAlign = "right";
    for (let row = 0; row < n; row += Math.ceil(LINE / tall)) {
      const letters = [...data.labels[row]];
      let text = data.labels[row];
      while (pen.measureText(text).width > left - STRIP - NUMBER - 6 && letters.pop()) text = `${letters.join("")}…`;
      pen.fillText(text, -STRIP - NUMBER - 4, (row + 0.5) * tall);
      pen.fillText(row + 1, -STRIP - 3, (row + 0.5) * tall);
    }
    pen.textAlign = "center";
    for (let column = 0; (column + 0.5) * wide + NUMBER / 2 - 4 < n * wide; column += Math.ceil(NUMBER / wide)) {
      pen.fillText(column + 1, (column + 0.5) * wide, -STRIP - LINE / 2);
    }
  }

  // With no cell, stop reading.
  function read(cell) {
    cursor = cell;
    outline.hidden = !cell;
    if (!cell) return tip.replaceChildren();
    const [row, column] = cell, value = cosine(row, column);
    const title = value === null ? "No centred cosine" : `Centred cosine ${(value / 100).toFixed(2).replace("-", "−")}`;
    const x = left + column * wide, y = TOP + row * tall;
    Object.assign(outline.style, { left: `${x}px`, top: `${y}px`, width: `${wide}px`, height: `${tall}px` });
    showTip(tip, x + wide / 2, y + tall / 2, title, `${data.wordings[row]}\n${data.wordings[column]}`);
  }

  function point(event) {
    const cell = [(event.offsetY - TOP) / tall, (event.offsetX - left) / wide].map(Math.floor);
    read(cell.every((at) => at >= 0 && at < n) ? cell : undefined);
  }

  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerdown", point);
  followReader(canvas, (across, down, withShift) => {
    const moved = (at, by) => Math.max(0, Math.min(at + by * (withShift ? 10 : 1), n - 1));
    read(cursor ? [moved(cursor[0], down), moved(cursor[1], across)] : [0, 0]);
  }, read);
  followSlider(figure, data.steps, (position) => {
    step = position;
    draw();
  });
  new ResizeObserver(draw).observe(figure.querySelector(".steps")); // as wide as the canvas, which draw() resizes
}

document.querySelectorAll(".heat").forEach(heatMap);
