// What the controls let through. A relation's `names` are its subject, predicate, parent and object.

const FIELDS = ["subject", "predicate", "object"];
const OUTCOMES = { ...page.outcomes, score: "it is found, but below the lowest score" };
const filter = { level: "fine", floor: 0, outcome: "", tests: [], searching: false };
const spellings = { objects: new Map(), predicates: new Map() };
const known = { fine: FIELDS.map(() => new Set()), parent: FIELDS.map(() => new Set()) };

// The three names that a relation shows at a level.
const namesAt = (level, [subject, fine, parent, object]) => [subject, level === "fine" ? fine ?? parent : parent, object];
const nameOf = (relation) => namesAt(filter.level, relation.names)[1];

function learnNames(source, relations) {
  for (const [kind, entries] of Object.entries(source.spellings)) {
    for (const [name, forms] of entries) spellings[kind].set(name, forms);
  }
  for (const [level, fields] of Object.entries(known)) {
    for (const names of relations) namesAt(level, names).forEach((name, field) => fields[field].add(name));
  }
}

// A whole name, in any of its spellings, finds only itself: "riding" is "ride", and "car" is not
// "cart". Anything else finds the names that hold it, or that have a spelling which starts with it.
function nameTest(text, kind) {
  const typed = text.trim().toLowerCase();
  if (!typed) return () => true;
  const words = typed.normalize("NFKC").split(/[\s_]+/);
  const queries = [words, words.filter((word) => !page.fillers.includes(word))].map((own) => own.join(" ")).filter(Boolean);
  const having = (test) => new Set([...spellings[kind]].filter(([name, forms]) => test(name.toLowerCase(), forms)).map(([name]) => name));
  let names = having((name, forms) => name === typed || queries.some((query) => forms.includes(query)));
  if (!names.size) names = having((name, forms) => name.includes(typed) || forms.some((form) => queries.some((query) => form.startsWith(query))));
  return (name) => names.has(name);
}

function readControls() {
  filter.level = document.querySelector("#level :checked").value;
  filter.floor = Number((($("slider").value / 100) ** 3).toPrecision(2)); // Most scores are small.
  filter.outcome = $("outcome").value;
  filter.tests = FIELDS.map((id) => nameTest($(id).value, id === "predicate" ? "predicates" : "objects"));
  filter.searching = FIELDS.some((id) => $(id).value.trim());
}

function isSought([subject, fine, parent, object]) {
  const [isSubject, isPredicate, isObject] = filter.tests;
  return isSubject(subject) && isObject(object) && (isPredicate(fine ?? parent) || (filter.level === "parent" && isPredicate(parent)));
}

const passes = (relation) => relation.side === "truth" || relation.score >= filter.floor;

// For a true relation that was compared, one of OUTCOMES.
function outcomeOf(relation) {
  const outcome = relation.outcome[filter.level];
  return outcome === "hit" && !passes(relation.nearest[filter.level]) ? "score" : outcome;
}

const isHit = (relation) => (relation.side === "truth" ? outcomeOf(relation) === "hit" : relation.hits[filter.level].length > 0);

function soughtRelations(record, side) {
  return (record[side]?.relations ?? []).filter((relation) => passes(relation) && isSought(relation.names));
}

function hasChosenOutcome(relation) {
  if (!filter.outcome || relation.side !== "truth") return true;
  return filter.outcome === "missed" ? !isHit(relation) : outcomeOf(relation) === filter.outcome;
}

const otherPagesWithMatches = () => pages.filter((other) => other.href !== page.href
  && other.relations.some((row) => (row[4] ?? Infinity) >= filter.floor && isSought(row)));

// The controls' state, as it stands in the address after the image's number.
function writeState() {
  const values = { ...Object.fromEntries([...FIELDS, "outcome"].map((id) => [id, $(id).value])),
    slider: Number($("slider").value), level: filter.level === "parent" && "parent" };
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return query && `?${query}`;
}

function readState() {
  const values = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  for (const id of FIELDS) $(id).value = values.get(id) ?? "";
  $("outcome").selectedIndex = Math.max([...$("outcome").options].findIndex(({ value }) => value === values.get("outcome")), 0);
  $("slider").value = Number(values.get("slider")) || 0;
  document.querySelector(`#level [value=${values.get("level") === "parent" ? "parent" : "fine"}]`).checked = true;
}
