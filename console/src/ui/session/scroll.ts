import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** How near the end, in pixels, counts as at it. */
const slack = 40;

/** Keeps a pane at its end as it grows, unless the user has scrolled away to read. One that is not stuck at first starts at its top. */
export function useStickyEnd<Pane extends HTMLElement = HTMLElement>(stuck = true) {
  const pane = useRef<Pane>(null);
  const [away, setAway] = useState(false);
  const place = useRef({ stuck, top: 0 });

  function toEnd() {
    place.current.stuck = true;
    pane.current?.scrollTo({ top: pane.current.scrollHeight });
    setAway(false);
  }

  /** Lets go of the end, so that what the user opens stays where it is. */
  function release() {
    place.current.stuck = false;
  }

  useLayoutEffect(() => {
    const element = pane.current;
    if (!element) return;
    function look(element: HTMLElement, scrolledUp: boolean) {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < slack;
      place.current = { stuck: atEnd || (place.current.stuck && !scrolledUp), top: element.scrollTop };
      setAway(!place.current.stuck);
    }
    const observer = new ResizeObserver(() => {
      if (place.current.stuck) element.scrollTo({ top: element.scrollHeight });
      look(element, false);
    });
    for (const box of [element, ...element.children]) observer.observe(box);
    element.addEventListener("scroll", () => look(element, element.scrollTop < place.current.top));
    return () => observer.disconnect();
  }, []);

  return { pane, away, toEnd, release };
}
