"""What a reader could not read on a report, as a browser lays it out."""

# Each fault as "kind: text". It runs inside a page or a frame.
_FAULTS = r"""() => {
  const faults = [], root = document.documentElement;
  const say = (kind, text) => faults.push(`${kind}: ${text.trim().slice(0, 60)}`);
  const shown = element => element?.checkVisibility() ?? false;
  const cued = element => shown(element.closest("figure")?.querySelector(".cue"));
  const outside = (a, b) => a.left < b.left - 1 || a.right > b.right + 1;
  if (root.scrollWidth > root.clientWidth) say("page too wide", `${root.scrollWidth} px`);

  for (const element of document.querySelectorAll("body *:not(svg *)")) {
    const clips = getComputedStyle(element).overflowX !== "visible" || element.matches("figure");
    const cut = element.scrollWidth > element.clientWidth + 1;
    if (clips && cut && shown(element) && !element.matches("svg") && !cued(element))
      say(element.querySelector("table") ? "table cut" : "cut", element.textContent);
  }

  for (const svg of document.querySelectorAll("svg[role=img]")) {
    if (!shown(svg)) continue;
    const frame = svg.getBoundingClientRect(), level = [];
    for (const text of svg.querySelectorAll("text")) {
      const words = text.firstChild?.data, box = text.getBoundingClientRect();
      if (!words) continue;
      const {a, b} = text.getScreenCTM();
      if (parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b) < 10) say("tiny", words);
      if (outside(box, frame) || box.top < frame.top - 1 || box.bottom > frame.bottom + 1)
        say("label cut", words);
      if (text.hasAttribute("transform")) continue;
      const covers = other => Math.min(box.right, other.right) - Math.max(box.left, other.left) > 1
        && Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top) > box.height / 3;
      if (level.some(covers)) say("labels overlap", words);
      level.push(box);
    }
  }

  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  for (let node; (node = walker.nextNode()); ) {
    const parent = node.parentElement;
    if (!node.data.trim() || parent.closest("svg") || !shown(parent)) continue;
    if (parseFloat(getComputedStyle(parent).fontSize) < 10) say("tiny", node.data);
    range.selectNodeContents(node);
    if (range.getClientRects().length < 2) continue;
    // Words and numbers. Only one that is longer than a whole line may break.
    for (const word of node.data.matchAll(/\d(?:[\d.,]|e?[-\u2013](?=\d))*\d|\w+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const parts = [...range.getClientRects()].filter(part => part.width);
      const width = parts.reduce((sum, part) => sum + part.width, 0);
      const split = parts.some(part => part.top > parts[0].top + 5);
      if (split && width < root.clientWidth - 80) say("broken", word[0]);
    }
  }
  return faults;
}"""


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


def faults(page):
    """Of a Playwright page or frame, as far as it is unfolded."""
    return page.evaluate(_FAULTS)
