// Masks, boxes, name tags and labelled arrows over a photo. Coordinates are pixels of the screen.
"use strict";

const TAG_HEIGHT = 20, LONGEST_TAG = 28, INK = "#1d2433";
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "600 12px system-ui, sans-serif";

function shape(kind, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", kind);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const rectangle = ([x1, y1, x2, y2]) => ({ x: x1, y: y1, width: x2 - x1, height: y2 - y1 });

function typeset(name) {
  const letters = [...name];
  const text = letters.length > LONGEST_TAG ? `${letters.slice(0, LONGEST_TAG - 1).join("")}…` : name;
  return { text, width: ruler.measureText(text).width + 14 };
}

// A tag's centre is (x, y).
function drawTag({ text, width, x, y }, fill, ink, radius) {
  const plate = rectangle([x - width / 2, y - TAG_HEIGHT / 2, x + width / 2, y + TAG_HEIGHT / 2]);
  return shape("g", { class: "tag" },
    shape("rect", { ...plate, rx: radius, fill, stroke: ink }),
    shape("text", { x, y, fill: ink }, text));
}

// The area that a tag has in common with another, once that has a margin around it.
function overlap(a, b, margin) {
  const across = (a.width + b.width) / 2 + margin - Math.abs(a.x - b.x);
  const down = TAG_HEIGHT + margin - Math.abs(a.y - b.y);
  return across > 0 && down > 0 ? across * down : 0;
}

// The first of the spots where the tag has most room, moved into the frame. `toll` adds to a spot's cost.
function place(tag, spots, taken, [width, height], margin, toll = () => 0) {
  let best;
  for (const spot of spots) {
    const x = clamp(spot.x, tag.width / 2 + 2, width - tag.width / 2 - 2);
    const y = clamp(spot.y, TAG_HEIGHT / 2 + 2, height - TAG_HEIGHT / 2 - 2);
    const option = { ...tag, x, y };
    option.cost = toll(option);
    for (const other of taken) option.cost += 50 * overlap(option, other, 2) + overlap(option, other, margin);
    if (!best || option.cost < best.cost) best = option;
  }
  taken.push(best);
  return best;
}

// Inside the box where it has room for the tag, and else beside it, so that a small object shows.
function spotsFor(tag, [x1, y1, x2, y2]) {
  const x = (x1 + x2) / 2, y = (y1 + y2) / 2, half = TAG_HEIGHT / 2 + 1, reach = tag.width / 2 + 1;
  const inside = [[x, y], [x, y1 + half], [x, y2 - half], [x1 + reach, y], [x2 - reach, y],
    [x1 + reach, y1 + half], [x2 - reach, y1 + half], [x1 + reach, y2 - half], [x2 - reach, y2 - half]];
  const beside = [[x, y1 - half], [x, y2 + half], [x1 - reach, y], [x2 + reach, y]];
  const roomy = x2 - x1 > tag.width && y2 - y1 > 3 * TAG_HEIGHT;
  return (roomy ? inside : beside).map(([x, y]) => ({ x, y }));
}

// Places for a relation's label: halfway between two tags, and ever further to either side.
function spotsBetween(a, b) {
  const length = Math.hypot(b.x - a.x, b.y - a.y);
  const [nx, ny] = length ? [(a.y - b.y) / length, (b.x - a.x) / length] : [0, -1];
  return [8, -8, 26, -26, 46, -46, 68, -68, 92, -92].flatMap((bend) => [0.5, 0.38, 0.62].map((t) => (
    { x: a.x + t * (b.x - a.x) + bend * nx, y: a.y + t * (b.y - a.y) + bend * ny })));
}

const covers = (tag, p) => Math.abs(p.x - tag.x) < tag.width / 2 + 3 && Math.abs(p.y - tag.y) < TAG_HEIGHT / 2 + 3;

// Points of a parabola from tag `a`, through the label, to the rim of tag `b`.
function curve(a, label, b) {
  if (a === b) [a, b] = [{ ...a, x: a.x - 14 }, { ...b, x: b.x + 14 }];
  const at = (t) => {
    const along = (k) => (1 - t) * (1 - 2 * t) * a[k] + 4 * t * (1 - t) * label[k] + t * (2 * t - 1) * b[k];
    return { x: along("x"), y: along("y") };
  };
  const points = Array.from({ length: 81 }, (_, step) => at(step / 80));
  while (points.length > 2 && covers(b, points.at(-1))) points.pop();
  return points;
}

function arrowPath(points) {
  const [before, tip] = points.slice(-2), angle = Math.atan2(tip.y - before.y, tip.x - before.x);
  const barb = (turn) => `${tip.x - 9 * Math.cos(angle + turn)},${tip.y - 9 * Math.sin(angle + turn)}`;
  return `M${points.map((p) => `${p.x},${p.y}`).join(" ")} M${barb(0.5)} ${tip.x},${tip.y} ${barb(-0.5)}`;
}

// A mask's pixels as one path, stretched over the frame. Its runs go down each column.
function maskShape({ size: [across, down], runs }, [width, height], attributes) {
  let d = "", at = 0;
  runs.forEach((run, index) => {
    const end = at + run;
    while (index % 2 && at < end) {
      const top = at % down, length = Math.min(end - at, down - top);
      d += `M${(at - top) / down},${top}h1v${length}h-1z`;
      at += length;
    }
    at = end;
  });
  return shape("path", { d, transform: `scale(${width / across} ${height / down})`, ...attributes });
}

// objects: {name, box, color, mask}, with boxes in an image of `size`. The mask is optional.
// edges: {ends: two of those objects, name, color, hollow}. `lit` darkens all but the objects.
function drawOverlay(svg, size, objects, edges, lit) {
  const { width, height } = svg.getBoundingClientRect(), frame = [width, height];
  const boxOf = (object) => object.box.map((value, i) => clamp(value / size[i % 2], 0, 1) * frame[i % 2]);
  const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
  const taken = [], drawn = [], tags = new Map(), tints = [], boxes = [], arrows = [], labels = [];

  for (const object of [...objects].sort((a, b) => area(a) - area(b))) { // Small ones have least choice.
    const box = boxOf(object), tag = typeset(object.name);
    tags.set(object, place(tag, spotsFor(tag, box), taken, frame, 60));
    if (object.mask) tints.unshift(maskShape(object.mask, frame, { class: "tint", fill: object.color, filter: `url(#${svg.id}-tint)` }));
    boxes.unshift(shape("rect", { class: "box under", ...rectangle(box), rx: 3 }),
      shape("rect", { class: "box", ...rectangle(box), rx: 3, stroke: object.color }));
    labels.push(drawTag(tags.get(object), object.color, INK, 4));
  }
  for (const edge of edges) {
    const [a, b] = edge.ends.map((end) => tags.get(end));
    // An arrow avoids other tags, and a label avoids other arrows.
    const others = taken.filter((tag) => tag !== a && tag !== b);
    const toll = (spot) => 100 * (curve(a, spot, b).filter((p) => others.some((tag) => covers(tag, p))).length
      + drawn.filter((p) => covers(spot, p)).length);
    const label = place(typeset(edge.name), spotsBetween(a, b), taken, frame, 10, toll);
    const points = curve(a, label, b);
    drawn.push(...points);
    const d = arrowPath(points), [fill, ink] = edge.hollow ? ["#fff", edge.color] : [edge.color, "#fff"];
    arrows.push(shape("path", { class: "edge under", d }), shape("path", { class: "edge", d, stroke: edge.color }));
    labels.push(drawTag(label, fill, ink, TAG_HEIGHT / 2));
  }
  const shade = [], whole = rectangle([0, 0, width, height]), id = `${svg.id}-holes`;
  if (lit) {
    const holes = objects.map((object) => (object.mask ? maskShape(object.mask, frame, { fill: "#000" })
      : shape("rect", { ...rectangle(boxOf(object)), fill: "#000" })));
    shade.push(shape("mask", { id }, shape("rect", { ...whole, fill: "#fff" }), ...holes),
      shape("rect", { class: "shade", ...whole, mask: `url(#${id})` }));
  }
  // A mask keeps its colour along its edge, and loses most of it inside.
  const fade = shape("filter", { id: `${svg.id}-tint`, "color-interpolation-filters": "sRGB" },
    shape("feMorphology", { operator: "erode", radius: 2 }),
    shape("feComposite", { in2: "SourceGraphic", operator: "arithmetic", k2: lit ? -0.85 : -0.65, k3: 1 }));
  svg.classList.toggle("lit", lit);
  svg.replaceChildren(fade, ...shade, ...tints, ...boxes, ...arrows, ...labels);
}
