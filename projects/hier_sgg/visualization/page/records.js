// The page's data, with relations tied to their objects and to the predictions nearest to them.
// Names come from users' files, so they only ever go into text nodes and attribute values.

const TITLES = { prediction: "Prediction", truth: "Ground truth" };

const $ = (id) => document.getElementById(id);
const page = JSON.parse(document.querySelector("script.page").textContent);
const pages = []; // What each page holds, this one too. The search file fills it, if there is one.
const records = [...document.querySelectorAll("script.record")].map((script) => (
  { ...JSON.parse(script.textContent), photo: script.nextElementSibling }));
const sidesOf = (record) => Object.keys(TITLES).filter((side) => record[side]);
const colorOf = (index) => page.objectColors.at(index % page.objectColors.length);

for (const record of records) {
  for (const side of sidesOf(record)) {
    const { objects, relations } = record[side];
    objects.forEach((object, index) => { object.color = colorOf(object.track === undefined ? index : object.track - 1); });
    for (const relation of relations) {
      const ends = relation.pair.map((index) => objects[index]);
      const names = [ends[0].label, relation.fine, relation.parent, ends[1].label];
      Object.assign(relation, { side, ends, names, hits: { fine: [], parent: [] } });
    }
  }
  for (const relation of record.compared ? record.truth.relations : []) {
    relation.nearestObjects = relation.nearestObjects.map((index) => record.prediction.objects[index]);
    for (const [level, place] of Object.entries(relation.nearest)) {
      const predicted = relation.nearest[level] = record.prediction.relations[place];
      if (relation.outcome[level] === "hit") predicted.hits[level].push(relation);
    }
  }
}

function element(kind, { variables = {}, ...properties }, ...children) {
  const node = Object.assign(document.createElement(kind), properties);
  for (const [name, value] of Object.entries(variables)) node.style.setProperty(`--${name}`, value);
  node.append(...children);
  return node;
}

const whole = (number) => number.toLocaleString("en");
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const decimal = (score) => (score >= 0.1 || !score ? score.toFixed(2) : score.toPrecision(score < 0.001 ? 1 : 2));
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

// Such as 0:03, 1:07.25 or 2:00:00.
function clock(seconds) {
  const hundredths = Math.round(100 * seconds), minutes = Math.floor(hundredths / 6000), rest = (hundredths % 6000) / 100;
  const padded = (value) => (value < 10 ? "0" : "") + value;
  return `${minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${padded(minutes % 60)}`}:${padded(rest)}`;
}

function momentOf({ time, frame }) {
  return [time !== null && clock(time), frame !== null && `frame ${frame}`].filter(Boolean).join(", ");
}

const titleOf = (record) => [record.name, momentOf(record)].filter(Boolean).join(", ");
