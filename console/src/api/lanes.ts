/**
 * Work that may be slow goes through a lane, which takes one request at a time from all tabs. So however much of it there is,
 * a lane holds one of the browser's six connections.
 */
type Lane = "uploads" | "repeats";

const tails = new Map<Lane, Promise<unknown>>();

export async function inLane<T>(lane: Lane, request: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  if (navigator.locks) return navigator.locks.request(`parley-${lane}`, { signal }, request);
  // Only a secure context has locks. Without them, each tab has lanes of its own.
  const result = (tails.get(lane) ?? Promise.resolve()).then(request, request);
  tails.set(lane, result);
  return result;
}
