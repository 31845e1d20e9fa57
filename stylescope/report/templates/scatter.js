function scatter(figure) {
  const data = readData(figure);
  const canvas = figure.querySelector("canvas");
  const tip = figure.querySelector(".tip");
  const shapes = data.groups.map((group) => new Path2D(group.path));
  const { rotates } = data;
  const size = data.group.filter((_, index) => !data.minor[index]).length > 300 ? 0.65 : 1.15;
  const chosen = new Set();
  let step = 0, yaw = -0.5, pitch = 0.35, placed = [], hovered, dragged;
  canvas.classList.toggle("rotates", rotates);

  function turn([x, y, z]) {
    if (!rotates) return [x, y, 0];
    const depth = z * Math.cos(yaw) - x * Math.sin(yaw);
    const across = x * Math.cos(yaw) + z * Math.sin(yaw);
    return [across, y * Math.cos(pitch) - depth * Math.sin(pitch), depth * Math.cos(pitch) + y * Math.sin(pitch)];
  }

  function draw() {
    const pen = freshPen(canvas), width = canvas.clientWidth, height = canvas.clientHeight;
    const points = data.frames[step].map((at, index) => ({ at, index })).filter(({ at }) => !at.includes(null));
    const extent = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [1, -1]);
    // The farthest few minor points may leave the view, so that they do not shrink everything else.
    const reach = (minor) =>
      points.filter(({ index }) => !!data.minor[index] === minor).map(({ at }) => Math.hypot(...at)).sort((a, b) => b - a);
    const dots = reach(true), radius = Math.max(reach(false)[0] ?? 0, dots[Math.floor(dots.length / 20)] ?? 0, 1e-9);
    const [[left, right], [bottom, top]] = [0, 1].map((axis) =>
      rotates ? [-radius, radius] : extent(points.map(({ at }) => at[axis])));
    // One scale for both axes, so that distances are true.
    const margin = rotates ? 24 : 64;
    const scale = Math.min((width - margin) / (right - left || 1), (height - margin) / (top - bottom || 1));
    const place = (at) => {
      const [x, y, depth] = turn(at);
      return { x: width / 2 + (x - (left + right) / 2) * scale, y: height / 2 - (y - (bottom + top) / 2) * scale, depth };
    };
    const line = (from, to, colour) => {
      pen.strokeStyle = colour;
      pen.beginPath();
      pen.moveTo(from.x, from.y);
      pen.lineTo(to.x, to.y);
      pen.stroke();
    };
    const origin = place([0, 0, 0]), names = data.axes[step] ?? [];
    pen.fillStyle = "#5b6470";
    if (rotates) {
      pen.textAlign = "center";
      for (const axis of [0, 1, 2]) {
        const [from, to] = [-1, 1].map((sign) => place([0, 1, 2].map((i) => (i === axis) * sign * radius * 0.9)));
        const name = names[axis] ?? "", half = pen.measureText(name).width / 2 + 4;
        line(from, to, "#b4bac2");
        pen.fillText(name, Math.max(half, Math.min(to.x, width - half)), to.y + (to.y > origin.y ? 15 : -7));
      }
    } else {
      line({ x: 0, y: origin.y }, { x: width, y: origin.y }, "#e3e6ea");
      line({ x: origin.x, y: 0 }, { x: origin.x, y: height }, "#e3e6ea");
      if (names[1]) pen.fillText(`↑ ${names[1]}`, 10, 18, width - 20);
      pen.textAlign = "right";
      if (names[0]) pen.fillText(`${names[0]} →`, width - 10, height - 10, width - 20);
    }
    placed = points.map(({ at, index }) => ({ ...place(at), index, minor: data.minor[index] ?? 0 }));
    placed.sort((a, b) => b.minor - a.minor || a.depth - b.depth);
    for (const point of placed) {
      const group = data.group[point.index], active = point.index === hovered;
      const zoom = (point.minor && !active ? 0.42 : size) * (1 + (0.3 * point.depth) / radius) * (active ? 1.5 : 1);
      pen.save();
      pen.globalAlpha = (chosen.size && !chosen.has(group) ? 0.12 : 1) * (point.minor && !active ? 0.4 : 0.95);
      if (rotates && !point.minor) line(origin, point, `${data.groups[group].colour}30`);
      pen.translate(point.x, point.y);
      pen.scale(zoom, zoom);
      pen.fillStyle = data.groups[group].colour;
      pen.strokeStyle = active ? "#1c2026" : "#fff";
      if (active || !point.minor) pen.stroke(shapes[group]);
      pen.fill(shapes[group]);
      pen.restore();
    }
    if (data.labels.length) label(pen, width, height);
  }

  // Each label goes beside its point if it covers nothing there; the rest wait for a hover.
  function label(pen, width, height) {
    const points = visible(), taken = points.map(({ x, y }) => [x - 6, y - 6, 12, 12]);
    const isFree = ([x, y, w, h]) =>
      x > 0 && y > 0 && x + w < width && y + h < height &&
      taken.every(([left, top, across, down]) => x >= left + across || left >= x + w || y >= top + down || top >= y + h);
    pen.textAlign = "left";
    pen.fillStyle = "#1c2026";
    for (const { x, y, index } of points.filter(({ index }) => data.labels[index])) {
      const w = pen.measureText(data.labels[index]).width;
      const spots = [[x + 9, y - 7], [x - 9 - w, y - 7], [x - w / 2, y - 22], [x - w / 2, y + 8]];
      const box = spots.map((spot) => [...spot, w, 14]).find(isFree);
      if (!box) continue;
      taken.push(box);
      pen.fillText(data.labels[index], box[0], box[1] + 11);
    }
  }

  function hover(point) {
    const y = Math.max(0, Math.min(point?.y, canvas.clientHeight)); // a minor point may lie out of view
    if (point) showTip(tip, point.x, y, data.titles[point.index], data.texts[data.text[point.index]]);
    else tip.replaceChildren();
    if (hovered === point?.index) return;
    hovered = point?.index;
    draw();
  }

  const visible = () => placed.filter(({ index }) => !chosen.size || chosen.has(data.group[index]));

  function nearest(event) {
    const distance = (point) => Math.hypot(point.x - event.offsetX, point.y - event.offsetY) + 14 * point.minor;
    return visible().filter((point) => distance(point) < 24).sort((a, b) => distance(a) - distance(b))[0];
  }

  function rotate(across, down) {
    yaw += across / 120;
    pitch = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, pitch + down / 120));
    draw();
  }

  // The large markers come first, in an order that turning the cloud does not change.
  function hoverNext(by) {
    const points = visible().sort((a, b) => a.minor - b.minor || a.index - b.index);
    const now = points.findIndex(({ index }) => index === hovered);
    hover(points.at(now < 0 ? Math.min(by, 0) : (now + by) % points.length));
  }

  canvas.addEventListener("pointerdown", (event) => {
    hover(nearest(event));
    if (!rotates) return;
    dragged = event;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!dragged) return hover(nearest(event));
    const across = event.clientX - dragged.clientX, down = event.clientY - dragged.clientY;
    if (Math.hypot(across, down) < 3) return; // a tap trembles
    hover();
    rotate(across, down);
    dragged = event;
  });
  canvas.addEventListener("lostpointercapture", () => (dragged = undefined));
  followReader(canvas, (across, down, withShift) => {
    if (!rotates || !withShift) return hoverNext(across + down);
    rotate(15 * across, 15 * down);
    hover(placed.find(({ index }) => index === hovered));
  }, hover);
  figure.querySelectorAll(".key button").forEach((button, group) =>
    button.addEventListener("click", () => {
      if (!chosen.delete(group)) chosen.add(group);
      button.setAttribute("aria-pressed", chosen.has(group));
      draw();
    }));
  followSlider(figure, data.steps, (position) => {
    step = position;
    hover();
    draw();
  });
  new ResizeObserver(draw).observe(canvas);
}

document.querySelectorAll(".scatter").forEach(scatter);
