// The controls, the strip of images, and the panels of the current image.
// Names come from users' files, so they only ever go into text nodes and attribute values.

const DRAWN_RELATIONS = 8, DRAWN_OBJECTS = 10; // On the photo, while nothing is pointed at.
const TITLES = { prediction: "Prediction", truth: "Ground truth" };

const $ = (id) => document.getElementById(id);
const page = JSON.parse(document.querySelector("script.page").textContent);
const records = [...document.querySelectorAll("script.record")].map((script) => (
  { ...JSON.parse(script.textContent), photo: script.nextElementSibling }));
const sidesOf = (record) => Object.keys(TITLES).filter((side) => record[side]);
const filter = { level: "fine", floor: 0, tests: [], searching: false };
let listed = records, current, panels = [], pointed, focused;

function element(kind, { variables = {}, ...properties }, ...children) {
  const node = Object.assign(document.createElement(kind), properties);
  for (const [name, value] of Object.entries(variables)) node.style.setProperty(`--${name}`, value);
  node.append(...children);
  return node;
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const decimal = (score) => (score >= 0.1 || !score ? score.toFixed(2) : score.toPrecision(score < 0.001 ? 1 : 2));
const nameOf = (relation) => relation[filter.level] ?? relation.parent;
const addressed = () => records[Number(location.hash.slice(1)) - page.first];
const titleOf = (record) => record.name + (record.frame === null ? "" : `, frame ${record.frame}`);

// ---- Tie relations to their objects and their hits, and gather the names to search for.

const classes = new Set(), predicates = new Set();
for (const record of records) {
  for (const side of sidesOf(record)) {
    const { objects, relations } = record[side];
    objects.forEach((object, index) => {
      object.color = page.objectColors[index % page.objectColors.length];
      classes.add(object.label.toLowerCase());
    });
    for (const relation of relations) {
      const ends = relation.pair.map((index) => objects[index]);
      Object.assign(relation, { side, ends, links: { fine: [], parent: [] } });
      for (const name of [relation.fine, relation.parent]) if (name) predicates.add(name.toLowerCase());
    }
  }
  for (const [level, hits] of Object.entries(record.hits ?? {})) {
    for (const [predicted, annotated] of hits) {
      const a = record.prediction.relations[predicted], b = record.truth.relations[annotated];
      a.links[level].push(b);
      b.links[level].push(a);
    }
  }
}

// ---- What the controls let through.

const passes = (relation) => relation.side === "truth" || relation.score >= filter.floor;
const partnersOf = (relation) => relation.links[filter.level].filter(passes);
const isHit = (relation) => partnersOf(relation).length > 0;

// A whole name finds only itself, so "car" is not "cart". Anything else finds the names that hold it.
function nameTest(input, known) {
  const query = input.value.trim().toLowerCase();
  if (!query) return () => true;
  return known.has(query) ? (name) => name.toLowerCase() === query : (name) => name.toLowerCase().includes(query);
}

function shownRelations(record, side) {
  const [subject, predicate, object] = filter.tests;
  return (record[side]?.relations ?? []).filter((relation) => passes(relation)
    && subject(relation.ends[0].label) && object(relation.ends[1].label)
    && (predicate(nameOf(relation)) || predicate(relation.fine ?? relation.parent)));
}

function applyControls() {
  filter.level = document.querySelector("#level :checked").value;
  filter.floor = Number((($("slider").value / 100) ** 3).toPrecision(2)); // Most scores are small.
  filter.tests = [nameTest($("subject"), classes), nameTest($("predicate"), predicates), nameTest($("object"), classes)];
  filter.searching = ["subject", "predicate", "object"].some((id) => $(id).value.trim());
  $("floor").value = decimal(filter.floor);

  let found = 0, wanted = 0;
  for (const record of records) {
    const [predicted, annotated] = Object.keys(TITLES).map((side) => shownRelations(record, side));
    const hits = annotated.filter(isHit).length;
    record.button.hidden = filter.searching && !predicted.length && !annotated.length;
    record.button.lastChild.textContent = record.hits ? `${hits}/${annotated.length}` : predicted.length + annotated.length;
    if (record.hits) [found, wanted] = [found + hits, wanted + annotated.length];
  }
  listed = records.filter((record) => !record.button.hidden);
  $("summary").textContent = (filter.searching ? `${listed.length} of ` : "") + count(records.length, "image")
    + (wanted ? `\nFound ${found.toLocaleString("en")} of ${count(wanted, "relation")}` : "");
  show(listed.includes(current) ? current : listed[0]);
}

// ---- The current image.

function show(record) {
  $("heading").hidden = $("panels").hidden = !record;
  $("nothing").hidden = Boolean(record);
  pointed = focused = undefined;
  panels = record ? sidesOf(record).map((side) => makePanel(record, side)) : [];
  $("panels").replaceChildren(...panels.map((panel) => panel.node));
  if (!record) return;

  if (record !== current) {
    current?.button.removeAttribute("aria-current");
    record.button.setAttribute("aria-current", "true");
    record.button.scrollIntoView({ block: "nearest" });
    current = record;
  }
  const place = listed.indexOf(record);
  $("name").textContent = titleOf(record);
  $("place").textContent = `${place + 1} of ${listed.length}`;
  $("previous").disabled = place === 0;
  $("next").disabled = place === listed.length - 1;
  light();
  if (addressed() !== record) history.replaceState(null, "", `#${page.first + records.indexOf(record)}`);
}

function step(by) {
  const record = listed[listed.indexOf(current) + by];
  if (record) show(record);
}

function makePanel(record, side) {
  const { objects, relations, leftOut } = record[side], shown = shownRelations(record, side);
  const rows = new Map([
    ...shown.map((relation) => [relation, relationRow(relation, record)]),
    ...objects.map((object) => [object, objectChip(object, side)]),
  ]);
  for (const [item, row] of rows) {
    row.tabIndex = 0;
    row.onpointerenter = () => { pointed = item; light(); };
    row.onpointerleave = () => { pointed = undefined; light(); };
    row.onfocus = () => { [focused, pointed] = [item, undefined]; light(); };
    row.onblur = () => { if (focused === item) { focused = undefined; light(); } };
  }
  const notes = [];
  if (!shown.length) notes.push(relations.length ? "No relation passes the filters." : "No relations.");
  if (leftOut) notes.push(`${count(leftOut, "relation")} not listed${side === "truth" ? "" : ": a pair keeps its best predicate, and an image its best 100"}.`);
  const hits = shown.filter(isHit).length;
  const tally = record.hits && side === "truth" ? `${hits} of ${shown.length} found`
    : count(shown.length, "relation") + (record.hits ? `, ${count(hits, "hit")}` : "");

  const svg = shape("svg", { id: `${side}-overlay`, "aria-hidden": true }), source = record.photo.textContent;
  const photo = source ? [element("img", { src: source, alt: titleOf(record), decoding: "sync" })] : [];
  const node = element("section", { className: "panel", id: side, variables: { aspect: record.size[0] / record.size[1] } },
    element("h3", {}, TITLES[side], element("span", { className: "tally" }, tally)),
    element("div", { className: "stage" }, element("div", { className: "photo" }, ...photo, svg)),
    element("div", { className: "list" },
      element("ul", {}, ...shown.map((relation) => rows.get(relation))),
      ...notes.map((note) => element("p", { className: "note" }, note)),
      element("div", { className: "chips", hidden: !objects.length }, ...objects.map((object) => rows.get(object)))));
  return { node, svg, rows, shown, objects, side };
}

function relationRow(relation, record) {
  const [subject, object] = relation.ends.map(({ name, color }) => (
    element("span", { className: "end", title: name, variables: { color } }, name)));
  const title = relation.fine === null ? `${relation.parent} (only the parent is predicted)` : `${relation.fine} → ${relation.parent}`;
  const className = relation.fine === null ? "pill hollow" : "pill";
  const pill = element("span", { className, title, variables: { color: relation.color } }, nameOf(relation));
  const row = element("li", { className: "relation" }, subject, pill, object);
  if (record.hits) {
    const [verdict, sign] = isHit(relation) ? ["hit", "✓"] : relation.side === "truth" ? ["missed", "✗"] : ["unmatched", ""];
    row.classList.add(verdict);
    row.prepend(element("span", { className: "mark", role: "img", ariaLabel: verdict, title: verdict }, sign));
  }
  if (relation.side === "prediction") {
    const share = `${100 * relation.score / (record.prediction.relations[0].score || 1)}%`;
    row.append(element("span", { className: "score", variables: { share } }, decimal(relation.score)));
  }
  return row;
}

function objectChip({ name, color, score }, side) {
  const title = side === "truth" ? name : `${name}: ${decimal(score)}`;
  return element("span", { className: "chip", title, variables: { color } }, name);
}

// Draw what is pointed at, with the relations that it hits in the other panel; else an overview.
function light() {
  const item = pointed ?? focused, chosen = item?.ends ? [item, ...partnersOf(item)] : [item];
  for (const panel of panels) {
    for (const [own, row] of panel.rows) row.classList.toggle("lit", chosen.includes(own));
    const lit = chosen.filter((own) => panel.rows.has(own));
    const relations = lit.length ? lit.filter((own) => own.ends) : panel.shown.slice(0, DRAWN_RELATIONS);
    const objects = new Set([...relations.flatMap(({ ends }) => ends), ...lit.filter((own) => own.box)]);
    if (!lit.length && !filter.searching) {
      const sure = (object) => object.score >= Math.max(filter.floor, 0.5);
      for (const object of panel.objects.filter(sure)) if (objects.size < DRAWN_OBJECTS) objects.add(object);
    }
    const edges = relations.map((relation) => ({ ...relation, name: nameOf(relation), hollow: relation.fine === null }));
    drawOverlay(panel.svg, current.size, [...objects], edges, lit.length > 0);
  }
}

// ---- Start.

for (const record of records) {
  const face = record.thumbnail ? element("img", { loading: "lazy", src: record.thumbnail, alt: "" }) : titleOf(record);
  record.button = element("button", { title: titleOf(record), tabIndex: -1, onclick: () => show(record) }, face, element("b", {}));
}
$("strip").append(...records.map((record) => record.button));
for (const [id, names] of Object.entries({ classes, predicates })) {
  for (const value of [...names].sort()) $(id).append(element("option", { value }));
}
for (const [id, href] of [["earlier", page.previous], ["later", page.next]]) {
  if (href) Object.assign($(id), { href, hidden: false });
}
$("threshold").hidden = !records.some((record) => record.prediction);
document.body.classList.toggle("single", records.length === 1 && !page.previous && !page.next);

const opening = addressed();
document.querySelector("header").oninput = applyControls;
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
window.onresize = light;
window.onhashchange = () => listed.includes(addressed()) && show(addressed());
document.onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.target.matches("input") && !event.altKey && !event.metaKey) step(by);
};
applyControls();
if (opening) show(opening);
