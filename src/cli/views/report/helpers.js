"use strict";
// Elements, figures and tooltips. Strings become text nodes, and nothing is ever parsed as HTML.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (...text) => html("p", {class: "note"}, text);
const section = (id, title, ...children) => html("section", {id}, html("h2", {}, title), children);

function table(headings, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map(cell => html(tag, {}, cell)));
  return html("table", {}, row("th", headings), rows.map(cells => row("td", cells)));
}

function meter(label, share, hue) {
  const bar = html("i", {style: `width: ${100 * (share || 0)}%`});
  return [label, html("span", {class: `meter ${hue}`}, bar)];
}

// A user's text, with what would be unseen, or would turn its neighbours round, written out.
function shown(text, keepsLines) {
  const escape = character => {
    const code = character.codePointAt(0).toString(16);
    return {"\t": "\\t", "\n": "\\n", "\r": "\\r"}[character] ??
      (character < "\x80" ? `\\x${code.padStart(2, "0")}` : `\\u{${code}}`);
  };
  return html("bdi", {}, text.split(/([\p{Cc}\p{Bidi_Control}\u200b\ufeff])/u).map((part, i) =>
    i % 2 === 0 || (keepsLines && "\t\n".includes(part))
      ? part : html("span", {class: "escape"}, escape(part))));
}

const count = number => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = share => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const most = (items, measure) => items.reduce((best, item) => Math.max(best, measure(item)), 0);
const largest = (items, measure, n) => [...items].sort((a, b) => measure(b) - measure(a)).slice(0, n);

function size(bytes) {
  let unit = 0;
  for (; bytes >= 999.5; unit++) bytes /= 1000;
  return `${bytes.toFixed(unit && bytes < 99.95 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB", "PB", "EB"][unit]}`;
}

function time(ms) {
  const seconds = Math.round(ms / 1000), minutes = Math.floor(seconds / 60);
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (seconds < 60) return `${(ms / 1000).toFixed(1)} s`;
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

// Calls `draw(width)` for a picture, now and whenever the width changes or `redraw` is called.
// `describe(x, y)` gives the tooltip there, if any.
const charts = [];
function chart(draw, describe) {
  const frame = html("div", {}), tip = document.getElementById("tip");
  frame.redraw = () => frame.replaceChildren(draw(frame.clientWidth));
  frame.onpointerleave = () => tip.hidden = true;
  frame.onpointermove = ({clientX, clientY}) => {
    const box = frame.getBoundingClientRect(), text = describe(clientX - box.left, clientY - box.top);
    tip.hidden = !text;
    if (!text) return;
    tip.replaceChildren(shown(text, true));
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.min(clientY + 16, innerHeight - tip.offsetHeight)}px`;
  };
  charts.push(frame);
  return frame;
}
