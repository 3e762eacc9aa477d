// The controls, the totals, and the strip of images.

const paged = Boolean(page.previous || page.next), compared = records.filter((record) => record.compared);
const addressed = () => records[parseInt(location.hash.slice(1), 10) - page.first];
const clips = []; // Runs of images from one video, or of photos.
let listed = records, current, suggested;

function applyControls(opening = current) {
  readControls();
  $("floor").value = decimal(filter.floor);
  const outcomes = Object.fromEntries(Object.keys(OUTCOMES).map((name) => [name, 0]));
  for (const record of records) {
    const [predicted, annotated] = Object.keys(TITLES).map((side) => soughtRelations(record, side));
    if (record.compared) for (const relation of annotated) outcomes[outcomeOf(relation)] += 1;
    record.button.hidden = filter.outcome ? !(record.compared && annotated.some(hasChosenOutcome))
      : filter.searching && !predicted.length && !annotated.length;
    record.button.lastChild.textContent = record.compared ? `${annotated.filter(isHit).length}/${annotated.length}` : predicted.length + annotated.length;
  }
  for (const { heading, members } of clips) heading.hidden = members.every((record) => record.button.hidden);
  listed = records.filter((record) => !record.button.hidden);
  showTotals(outcomes);
  showOtherPages();
  suggestNames();
  show(listed.includes(opening) ? opening : listed[0]);
}

// The relations of true images without a prediction count as missed, as they do in the evaluator.
function showTotals(outcomes) {
  const total = sum(Object.values(outcomes), Number), counts = { ...outcomes, "": total, missed: total - outcomes.hit };
  for (const option of $("outcome").options) {
    option.textContent = `${option.dataset.name} (${whole(counts[option.value])})`;
    option.hidden = option.value in outcomes && !counts[option.value] && !option.selected;
  }
  const narrowed = filter.searching || filter.outcome;
  const lines = [(narrowed ? `${whole(listed.length)} of ` : "") + count(records.length, "image") + (paged ? " on this page" : "")];
  const { images, relations } = (pages.at(-1) ?? page).unpredicted;
  const unpredicted = sum(relations.filter(isSought), (row) => row[4]);
  const found = (hits, wanted) => `${whole(hits)} of ${count(wanted, "relation")}${compared.some((record) => record.trimmed) ? " (trimmed)" : ""}`;
  const here = total + (paged ? 0 : unpredicted);
  if (here) lines.push(`Found ${found(outcomes.hit, here)}`);
  const overall = sum(pages, ({ totals }) => totals.true) + unpredicted;
  if (pages.length && overall && !filter.searching && !filter.floor) {
    lines.push(`All pages: ${found(sum(pages, ({ totals }) => totals[filter.level]), overall)}`);
  }
  if (unpredicted) lines.push(`${count(unpredicted, "relation")} missed among ${count(images, "image")} without a prediction`);
  $("summary").textContent = lines.join("\n");
}

function showOtherPages() {
  const state = writeState(), others = filter.searching ? otherPagesWithMatches() : [];
  const links = others.map(({ href, first, last }) => (
    element("a", { href: `${href}#${state}` }, first === last ? whole(first) : `${whole(first)}–${whole(last)}`)));
  $("elsewhere").replaceChildren("Other pages have such relations, among images", ...links);
  $("elsewhere").hidden = !links.length;
  const scope = paged && (links.length || filter.outcome || !pages.length) ? " on this page" : "";
  const lacking = paged && !pages.length ? ` Searching the others needs ${page.searchFile} beside it.` : "";
  $("nothing").textContent = `No image${scope} has such a relation.${lacking}`;
  for (const [id, href] of [["earlier", page.previous], ["later", page.next]]) {
    if (href) Object.assign($(id), { href: `${href}#${state}`, hidden: false });
  }
}

// Only names that find something at the chosen level.
function suggestNames() {
  if (suggested === known[filter.level]) return;
  suggested = known[filter.level];
  FIELDS.forEach((id, field) => {
    $(id).list.replaceChildren();
    for (const value of [...suggested[field]].filter(Boolean).sort()) $(id).list.append(element("option", { value }));
  });
}

function show(record) {
  $("heading").hidden = $("panels").hidden = !record;
  $("nothing").hidden = Boolean(record);
  if (record && record !== current) {
    current?.button.removeAttribute("aria-current");
    record.button.setAttribute("aria-current", "true");
    record.button.scrollIntoView({ block: "nearest", inline: "nearest" });
    current = record;
  }
  if (record) {
    const place = listed.indexOf(record);
    $("name").textContent = record.name;
    $("moment").textContent = momentOf(record);
    $("place").textContent = `${place + 1} of ${listed.length}`;
    $("previous").disabled = place === 0;
    $("next").disabled = place === listed.length - 1;
  }
  showTimeline(record); // First, as the panels draw into the room that it leaves.
  showPanels(record);
  const hash = `#${page.first + Math.max(records.indexOf(current), 0)}${writeState()}`;
  if (location.hash !== hash) history.replaceState(null, "", hash);
}

function step(by) {
  const record = listed[listed.indexOf(current) + by];
  if (record) show(record);
}

function followAddress() {
  readState();
  applyControls(addressed());
}

// ---- Start.

for (const record of records) {
  const face = record.thumbnail ? element("img", { loading: "lazy", src: record.thumbnail, alt: "" }) : record.name;
  const moment = record.frame === null ? [] : [element("time", {}, record.time === null ? record.frame : clock(record.time))];
  record.button = element("button", { title: titleOf(record), tabIndex: -1, onclick: () => show(record) }, face, ...moment, element("b", {}));
  const video = record.frame === null ? null : record.name;
  if (clips.at(-1)?.video !== video) clips.push({ video, heading: element("h4", { title: video ?? "" }, video?.split("/").at(-1) ?? "Photos"), members: [] });
  clips.at(-1).members.push(record);
}
for (const { heading, members } of clips) {
  $("strip").append(...(clips.some(({ video }) => video) ? [heading] : []), ...members.map((record) => record.button));
}
const causes = Object.keys(OUTCOMES).filter((name) => name !== "hit").map((name) => [name, `Missed: ${name}`]);
for (const [value, name] of [["", "All true relations"], ["hit", "Found"], ["missed", "Missed"], ...causes]) {
  $("outcome").appendChild(element("option", { value, title: OUTCOMES[value] ?? "" })).dataset.name = name;
}
const trimmed = compared.filter((record) => record.trimmed).length;
$("trimmed").textContent = page.trimmed.replace("{count}", whole(trimmed)).replace("{images}", whole(compared.length));
$("trimmed").hidden = !trimmed;
$("outcome").hidden = !compared.length;
$("threshold").hidden = !records.some((record) => record.prediction);
document.body.classList.toggle("single", records.length === 1 && !paged && !page.unpredicted.images);

document.querySelector("header").oninput = $("outcome").onchange = () => applyControls();
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
window.onresize = light;
window.onhashchange = followAddress;
document.onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!by || event.target.matches("#search input, #slider") || event.altKey || event.metaKey) return;
  event.preventDefault(); // The switches take the up and down keys.
  step(by);
};
learnNames(page, records.flatMap((record) => sidesOf(record).flatMap((side) => record[side].relations.map(({ names }) => names))));
followAddress();
if (paged) {
  const onload = () => {
    if (!pages.some(({ href, last }) => href === page.href && last === page.last)) pages.length = 0; // Another viewer's.
    for (const other of pages) learnNames(other, other.relations);
    suggested = undefined;
    applyControls();
  };
  document.head.append(element("script", { src: page.searchFile, onload }));
}
