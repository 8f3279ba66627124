// A click often changes what is under the pointer: a row goes, a menu opens, the next call asks for approval.
// The second half of a double click, or of a double tap, must not act on a control that nobody has read.

const controls = "button, a, label";
/** For this long after a click, another control in its place takes none. */
const settleMs = 600;
/** How far a finger or a hand strays between two clicks, in pixels. */
const stray = 8;

interface Click {
  x: number;
  y: number;
  control: Element | null;
}

let last: Click | undefined;
let until = 0;
const marked = new Set<Element>();

const controlOf = ({ target }: Event) => (target instanceof Element ? target.closest(controls) : null);

function hasMovedUnder({ x, y, control: clicked }: Click, control: Element): boolean {
  const { left, right, top, bottom } = control.getBoundingClientRect();
  return control !== clicked && x > left - stray && x < right + stray && y > top - stray && y < bottom + stray;
}

/** Takes the pointer from such controls, so that they do not look ready either. */
function markEachFrame(click: Click) {
  if (last !== click) return;
  if (performance.now() >= until) return settle();
  for (const control of document.querySelectorAll(controls)) {
    if (!hasMovedUnder(click, control)) continue;
    control.setAttribute("data-settling", "");
    marked.add(control);
  }
  requestAnimationFrame(() => markEachFrame(click));
}

function settle() {
  until = 0;
  for (const control of marked) control.removeAttribute("data-settling");
  marked.clear();
}

function onClick(event: MouseEvent) {
  // A key or a script made this one.
  if (event.detail === 0) return;
  const control = controlOf(event);
  // The system says what a double click is, and some people have set it to be slow.
  const second = event.detail > 1 || performance.now() < until;
  if (last && second && control && hasMovedUnder(last, control)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (control || !second) {
    settle();
    const click = { x: event.clientX, y: event.clientY, control };
    last = click;
    until = performance.now() + settleMs;
    requestAnimationFrame(() => markEachFrame(click));
  }
}

/** A command often moves the focus, and an Enter that is held down would go on to the control there. */
function onKeyDown(event: KeyboardEvent) {
  if (event.key !== "Enter" || !event.repeat || event.shiftKey) return;
  event.preventDefault();
  event.stopPropagation();
}

export function guardAgainstSecondClicks() {
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKeyDown, { capture: true });
}
