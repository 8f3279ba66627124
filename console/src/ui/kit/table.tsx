import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Direction } from "../../text/direction";

/** A table that scrolls sideways if it is wider than its place, and then says so: a phone shows no scroll bar. */
export function WideTable({ direction, children }: { direction?: Direction; children: ComponentChildren }) {
  const frame = useRef<HTMLDivElement>(null);
  const [scrolls, setScrolls] = useState(false);
  useLayoutEffect(() => {
    const element = frame.current;
    if (!element) return;
    const observer = new ResizeObserver(() => setScrolls(element.scrollWidth > element.clientWidth));
    for (const box of [element, ...element.children]) observer.observe(box);
    return () => observer.disconnect();
  }, []);
  return (
    <div>
      {scrolls && <p class="hint">↔ Scroll sideways for more columns</p>}
      <div class="table" dir={direction} tabIndex={0} ref={frame}>
        <table>{children}</table>
      </div>
    </div>
  );
}
