// A browser takes a text's direction from its first letter, which is wrong for a Hebrew or Arabic sentence that begins with a Latin name.

const rightToLeft = /[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}\p{sc=Hanifi_Rohingya}]/u;
const letter = /\p{L}/u;

export type Direction = "ltr" | "rtl";

const hasRightToLeft = (text: string): boolean => rightToLeft.test(text);

function ofFirstLetter(text: string): Direction | undefined {
  const first = letter.exec(text)?.[0];
  return first ? (hasRightToLeft(first) ? "rtl" : "ltr") : undefined;
}

/** Returns the direction of most of a text's words, or in a tie that of the first. A text with no letter has none. */
export function directionOf(text: string): Direction | undefined {
  if (!hasRightToLeft(text)) return ofFirstLetter(text);
  const words = text.split(/\s+/).map(ofFirstLetter);
  const lead = words.filter((word) => word === "rtl").length - words.filter((word) => word === "ltr").length;
  if (lead === 0) return ofFirstLetter(text);
  return lead > 0 ? "rtl" : "ltr";
}

/** In a field, only the browser can give each line its own direction. That is left to it where it would get every line right. */
export function fieldDirection(text: string): Direction | "auto" | undefined {
  return text.split("\n").every((line) => directionOf(line) === ofFirstLetter(line)) ? "auto" : directionOf(text);
}

/** Divides a text where the direction of its lines changes. */
export function passages(text: string): { text: string; direction?: Direction }[] {
  if (!hasRightToLeft(text)) return [{ text, direction: directionOf(text) }];
  const found: ReturnType<typeof passages> = [];
  for (const line of text.split(/(?<=\n)/)) {
    const last = found.at(-1);
    const direction = directionOf(line) ?? last?.direction;
    if (last && last.direction === direction) last.text += line;
    else found.push({ text: line, direction });
  }
  return found;
}
