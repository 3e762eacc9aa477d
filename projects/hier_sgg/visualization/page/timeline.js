// The events of the current video: a row for each relation, with a bar for each stretch of it.

const TIMELINE_ROWS = 500, TICK_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
let timeline; // What is drawn. Stepping through one video only moves the cursor.

function showTimeline(record) {
  const own = record?.time == null ? [] : page.events.filter(({ video }) => video === record.name);
  $("timeline").hidden = !own.length;
  if (!own.length) return;
  const key = record.name + writeState();
  if (timeline?.key !== key) timeline = { key, ...drawTimeline(record.name, own) };
  $("timeline").style.setProperty("--now", timeline.share(record.time));
  for (const [node, events] of timeline.rows) {
    node.classList.toggle("now", events.some(({ start, end }) => start <= record.time && record.time <= end));
  }
}

function drawTimeline(video, events) {
  const frames = records.filter(({ name, time }) => name === video && time !== null);
  const times = frames.map(({ time }) => time), first = Math.min(...times), last = Math.max(...times);
  const share = (time) => (last > first ? (time - first) / (last - first) : 0.5);
  const timeAt = (click, lane) => {
    const { left, width } = lane.getBoundingClientRect();
    return first + (last - first) * (click.clientX - left) / width;
  };
  const goTo = (time) => {
    const nearest = frames.filter((frame) => listed.includes(frame)).sort((a, b) => Math.abs(a.time - time) - Math.abs(b.time - time))[0];
    if (nearest) show(nearest);
  };

  const sought = events.filter((event) => event.score >= filter.floor && isSought(event.names)), groups = new Map();
  for (const event of sought) {
    const key = JSON.stringify([event.ends.map(({ track }) => track), nameOf(event)]);
    groups.set(key, [...groups.get(key) ?? [], event]);
  }
  const rows = [...groups.values()].slice(0, TIMELINE_ROWS).map((own) => {
    const lane = element("div", { className: "lane" }), [event] = own;
    const [subject, object] = event.ends.map(({ name, track }) => (
      element("span", { className: "end", title: name, variables: { color: colorOf(track - 1) } }, name)));
    lane.append(...own.map(({ start, end, color }) => {
      const title = `${clock(start)}–${clock(end)}  ${subject.title} ${nameOf(event)} ${object.title}`;
      const onclick = (click) => goTo(click.detail ? clamp(timeAt(click, lane), start, end) : start); // A key has no place.
      return element("button", { title, ariaLabel: title, onclick, variables: { color, from: share(start), to: share(end) } });
    }));
    const pill = element("span", { className: "pill", title: nameOf(event), variables: { color: event.color } }, nameOf(event));
    return [element("li", {}, element("div", { className: "relation" }, subject, pill, object), lane), own];
  });

  const step = TICK_STEPS.find((seconds) => 5 * seconds >= last - first) ?? 3600 * Math.ceil((last - first) / 18000);
  const ticks = Array.from({ length: 6 }, (_, index) => step * (Math.ceil(first / step) + index)).filter((time) => time <= last + 1e-6);
  $("axis").replaceChildren(...ticks.map((time) => element("time", { variables: { from: share(time) } }, clock(time))));
  $("axis").onclick = (click) => goTo(timeAt(click, $("axis")));
  const cut = groups.size > rows.length ? `; the first ${whole(rows.length)} rows are shown` : "";
  $("tally").textContent = count(sought.length, "event") + (paged ? " on this page" : "") + cut;
  $("events").replaceChildren(...rows.map(([node]) => node));
  return { share, rows };
}
