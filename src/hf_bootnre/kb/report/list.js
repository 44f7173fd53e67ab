// A list of rows to review. Rows are drawn only as the reader nears them, so its length costs nothing.

const PAGE_SIZE = 50;

/** The choices of each form's `show` menu. */
const SHOW = {
  new: (row) => !row.known,
  undecided: (row) => !row.known && !decisionOn(row),
  known: (row) => row.known,
  all: () => true,
};

class ReviewList {
  /**
   * view.rows(): all rows, in order. view.noun: what they are called, [one, many].
   * view.words(row): the text to search. view.passes(row, fields): whether the form's other fields let it through.
   * view.summary(row), view.details(row): the nodes of a closed row, and those shown on opening it.
   * view.remark(fields): optional text to follow the count.
   */
  constructor(section, view) {
    this.view = view;
    this.form = section.querySelector("form");
    this.list = section.querySelector(".rows");
    this.count = section.querySelector(".count");
    this.more = section.querySelector(".more");
    this.matches = [];

    this.form.addEventListener("input", () => this.refresh());
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.list.addEventListener("focusin", () => (this.justDecided = null));
    this.more.addEventListener("click", () => this.extend());
    const watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.extend(), {
      rootMargin: "600px",
    });
    watcher.observe(this.more);
    document.addEventListener("decisions", () => [...this.list.children].forEach((item) => this.mark(item)));
  }

  refresh() {
    const { view } = this;
    const fields = Object.fromEntries(new FormData(this.form));
    const words = simplify(fields.search).split(/\s+/).filter(Boolean);
    const holds = (row, word) => (row.words ??= simplify(view.words(row))).includes(word);
    const found = view.rows().filter((row) => words.every((word) => holds(row, word)));
    this.matches = found.filter((row) => SHOW[fields.show ?? "all"](row) && (view.passes?.(row, fields) ?? true));

    const nHidden = words.length && found.length - this.matches.length;
    const remarks = [view.remark?.(fields), nHidden && `${number(nHidden)} more hidden by the filters`];
    this.count.textContent = [counted(this.matches.length, ...view.noun), ...remarks].filter(Boolean).join(" · ");
    this.list.replaceChildren();
    this.extend();
  }

  extend() {
    const nDrawn = this.list.children.length;
    this.list.append(...this.matches.slice(nDrawn, nDrawn + PAGE_SIZE).map((row) => this.draw(row)));
    this.more.hidden = this.list.children.length === this.matches.length;
  }

  draw(row) {
    const details = html("details", {}, html("summary", {}, this.view.summary(row)));
    details.addEventListener("toggle", () => details.append(html("div", { class: "opened" }, this.view.details(row))), {
      once: true,
    });
    const buttons = Object.entries({ accept: "Accept", reject: "Reject" }).map(([decision, label]) => {
      const button = html("button", { class: decision, value: decision, title: `${label} (${decision[0]})` }, label);
      button.addEventListener("click", () => decide(row, decisionOn(row) === decision ? undefined : decision));
      return button;
    });
    const item = Object.assign(html("li", {}, details, html("div", { class: "actions" }, buttons)), { row });
    this.mark(item);
    return item;
  }

  mark(item) {
    const decision = (item.dataset.decision = decisionOn(item.row) ?? "");
    for (const button of item.querySelectorAll(".actions button")) button.ariaPressed = button.value === decision;
  }

  /** Go one row down (1) or up (-1) from `item`; without one, to the first row in view. */
  move(item, step) {
    if (item && !item.nextElementSibling) this.extend();
    const top = document.querySelector("nav").getBoundingClientRect().bottom;
    const target = item
      ? item[step > 0 ? "nextElementSibling" : "previousElementSibling"]
      : [...this.list.children].find((row) => row.getBoundingClientRect().top >= top);
    target?.querySelector("summary").focus({ preventScroll: true });
    target?.scrollIntoView({ block: "nearest" });
  }

  /** Act on a key, and say whether it was one of ours. */
  press(key, target) {
    const item = target.closest(".rows > li");
    if (target.type === "search") {
      if (key !== "Enter" && key !== "ArrowDown") return false;
      this.move(null);
    } else if (key === "/") {
      this.form.elements.search.focus();
      this.form.elements.search.select();
    } else if (key === "j" || (item && key === "ArrowDown")) {
      this.move(item, 1);
    } else if (key === "k" || (item && key === "ArrowUp")) {
      this.move(item, -1);
    } else if (item && (key === "a" || key === "r")) {
      decide(item.row, key === "a" ? "accept" : "reject");
      this.move(item, 1);
      this.justDecided = item;
    } else if (item && key === "u") {
      // Deciding moves on, so until the reader moves again "undo" means the row just left.
      const undone = this.justDecided ?? item;
      decide(undone.row, undefined);
      undone.querySelector("summary").focus();
    } else {
      return false;
    }
    return true;
  }
}
