// A pod's log. It follows the end, and holds still while the reader has scrolled up or selected some of it.

import { byId, el, show } from "./dom.js";

export class LogPane {
  #pane = byId("log");
  #latest = null;
  #shown = null;

  constructor() {
    byId("follow").onclick = () => {
      getSelection().removeAllRanges();
      this.#draw();
    };
    this.#pane.onscroll = () => this.show(this.#latest);
    document.addEventListener("selectionchange", () => this.show(this.#latest));
  }

  /** `log` is the daemon's latest reading, or nothing when another log is on its way. */
  show(log) {
    this.#latest = log;
    if (log === this.#shown) return;
    if (log && this.#shown?.text && this.#isBeingRead()) byId("follow").hidden = false;
    else this.#draw();
  }

  #isBeingRead() {
    const { scrollTop, clientHeight, scrollHeight } = this.#pane;
    const selection = getSelection();
    const isSelected = !selection.isCollapsed && selection.containsNode(this.#pane, true);
    return isSelected || this.#pane.matches(":active") || scrollTop + clientHeight < scrollHeight - 8;
  }

  #draw() {
    const log = (this.#shown = this.#latest);
    show(this.#pane, log && (log.text || el("i", log.error ?? "It has printed nothing.")));
    this.#pane.scrollTop = this.#pane.scrollHeight;
    byId("cut").hidden = !log?.isCut;
    byId("follow").hidden = true;
  }
}
