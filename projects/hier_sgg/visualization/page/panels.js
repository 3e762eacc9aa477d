// The panels of the current image, and what lights up in them.

const LISTED_RELATIONS = 2000;
const DRAWN_RELATIONS = 8, DRAWN_OBJECTS = 10; // On the photo, while nothing is pointed at.
let panels = [], pointed, focused;

function showPanels(record) {
  pointed = focused = undefined;
  panels = record ? sidesOf(record).map((side) => makePanel(record, side)) : [];
  $("panels").replaceChildren(...panels.map((panel) => panel.node));
  light();
}

function makePanel(record, side) {
  const { objects, relations, leftOut } = record[side], sought = soughtRelations(record, side);
  const chosen = sought.filter(hasChosenOutcome), shown = chosen.slice(0, LISTED_RELATIONS);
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
  if (shown.length < chosen.length) notes.push(`${count(chosen.length - shown.length, "relation")} not listed.`);
  if (leftOut) notes.push(`${count(leftOut, "relation")} not listed: a pair keeps its best predicate, and an image its best 100.`);
  const hits = record.compared ? sought.filter(isHit).length : 0;
  const tally = record.compared && side === "truth" ? `${hits} of ${sought.length} found${record.trimmed ? " (trimmed)" : ""}`
    : count(sought.length, "relation") + (record.compared ? `, ${count(hits, "hit")}` : "");

  const svg = shape("svg", { id: `${side}-overlay`, "aria-hidden": true }), source = record.photo.textContent;
  const photo = source ? [element("img", { src: source, alt: titleOf(record), decoding: "sync" })] : [];
  const why = element("p", { className: "why", hidden: true });
  const list = element("div", { className: "list" },
    element("ul", {}, ...shown.map((relation) => rows.get(relation))),
    ...notes.map((note) => element("p", { className: "note" }, note)),
    element("div", { className: "chips", hidden: !objects.length }, ...objects.map((object) => rows.get(object))));
  const node = element("section", { className: "panel", id: side, variables: { aspect: record.size[0] / record.size[1] } },
    element("h3", {}, TITLES[side], element("span", { className: "tally" }, tally)),
    element("div", { className: "stage" }, element("div", { className: "photo" }, ...photo, svg), why),
    list);
  return { node, svg, why, list, rows, shown, record, side };
}

function relationRow(relation, record) {
  const [subject, object] = relation.ends.map(({ name, color }) => (
    element("span", { className: "end", title: name, variables: { color } }, name)));
  const title = relation.fine === null ? `${relation.parent} (only the parent is predicted)` : `${relation.fine} → ${relation.parent}`;
  const className = relation.fine === null ? "pill hollow" : "pill";
  const pill = element("span", { className, title, variables: { color: relation.color } }, nameOf(relation));
  const row = element("li", { className: "relation" }, subject, pill, object);
  if (record.compared) {
    const [verdict, sign] = isHit(relation) ? ["hit", "✓"] : relation.side === "truth" ? ["missed", "✗"] : ["unmatched", ""];
    row.classList.add(verdict);
    row.prepend(element("span", { className: "mark", role: "img", ariaLabel: verdict, title: verdict }, sign));
    if (verdict === "missed") row.append(element("span", { className: "cause", title: OUTCOMES[outcomeOf(relation)] }, outcomeOf(relation)));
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

// What lights up in the other panel: a prediction's hits, or what comes nearest to a true relation.
function partnersOf(item) {
  if (!item?.outcome) return item?.hits?.[filter.level] ?? [];
  return item.nearest[filter.level] ? [item.nearest[filter.level]] : item.nearestObjects;
}

// Draw what is pointed at, and its partners even if the controls hide them; else an overview.
function light() {
  const item = pointed ?? focused;
  for (const panel of panels) {
    const own = panel.rows.has(item), lit = own ? [item] : partnersOf(item);
    const relations = lit.length ? lit.filter(({ ends }) => ends) : panel.shown.slice(0, DRAWN_RELATIONS);
    const objects = new Set([...relations.flatMap(({ ends }) => ends), ...lit.filter(({ box }) => box)]);
    if (!lit.length && !filter.searching && !filter.outcome) {
      const sure = (object) => object.score >= Math.max(filter.floor, 0.5);
      for (const object of panel.record[panel.side].objects.filter(sure)) if (objects.size < DRAWN_OBJECTS) objects.add(object);
    }
    const edges = relations.map((relation) => ({ ...relation, name: nameOf(relation), hollow: relation.fine === null }));
    drawOverlay(panel.svg, panel.record.size, [...objects], edges, lit.length > 0);
    lightRows(panel, lit, !own);
    panel.why.hidden = !(own && item.outcome && !isHit(item));
    panel.why.textContent = panel.why.hidden ? "" : `Missed: ${OUTCOMES[outcomeOf(item)]}.`;
  }
}

function lightRows({ list, rows, record }, lit, reveal) {
  for (const row of list.querySelectorAll(".nearest")) row.remove();
  for (const [item, row] of rows) row.classList.toggle("lit", lit.includes(item));
  for (const relation of lit.filter((item) => !rows.has(item))) {
    const row = relationRow(relation, record);
    row.classList.add("nearest", "lit");
    list.firstChild.prepend(row);
  }
  const first = list.querySelector(".relation.lit");
  if (reveal && first) list.scrollTop = clamp(list.scrollTop, first.offsetTop + first.offsetHeight - list.clientHeight, first.offsetTop);
}
