import { useLayoutEffect, useState } from "preact/hooks";
import { type Area, read, write } from "./storage";

/** A value that outlives the components that show it. */
export class Cell<T> {
  private readonly listeners = new Set<() => void>();

  constructor(private current: T) {}

  get value(): T {
    return this.current;
  }

  set(value: T) {
    this.current = value;
    for (const listener of this.listeners) listener();
  }

  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useCell<T>(cell: Cell<T>): T {
  const [, show] = useState(cell.value);
  useLayoutEffect(() => {
    show(cell.value);
    return cell.listen(() => show(cell.value));
  }, [cell]);
  return cell.value;
}

/** Returns a cell that outlives a reload too. With storage that is full or switched off, it is an ordinary one. */
export function stored<T>(name: string, initial: T, area: Area = "sessionStorage"): Cell<T> {
  const cell = new Cell(read<T>(name, area) ?? initial);
  cell.listen(() => write(name, cell.value === initial ? undefined : cell.value, area));
  return cell;
}
