import { useRef } from "preact/hooks";
import { useStickyEnd } from "../session/scroll";
import { Plain } from "./text";

/** How many characters are shown of a command that is running, so that each delta costs the same. */
const tail = 20_000;

/** Text in a box of bounded height. While its command runs the box follows the end, unless the user has scrolled away to read. */
export function Output({ text, running = false, exact }: { text: string; running?: boolean; exact?: boolean }) {
  const { pane, away } = useStickyEnd<HTMLDivElement>(running);
  const shown = useRef(text);
  // What the user is reading would move if its start were dropped.
  if (!running) shown.current = text;
  else if (!away || text.length <= tail) shown.current = text.length > tail ? `…${text.slice(-tail)}` : text;
  return (
    <div class="output scroll" tabIndex={0} ref={pane}>
      <div>
        <Plain exact={exact} text={shown.current} />
      </div>
    </div>
  );
}
