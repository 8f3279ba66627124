import type { Event } from "../api/types";
import type { Item, Mark, Turn } from "./model";

export const isAboutHosts = (event: Event) => event.type === "host_contacted" || event.type === "hosts_omitted";

/**
 * Adds a host to the list's mark for refusals, or to its mark for the hosts that were reached. A turn or a command of the
 * setup ends the search for that mark.
 */
export function addHost(list: (Item | Turn)[], event: Event) {
  const topic = event.isError ? "warning" : "note";
  const at = list.findLastIndex(
    (entry) => entry.kind === "turn" || (entry.kind === "mark" && (entry.setup || (entry.hosts && entry.topic === topic))),
  );
  const found = list[at];
  const earlier = found?.kind === "mark" && found.hosts ? found : undefined;
  const hosts = [...(earlier?.hosts ?? []), ...(event.host ? [event.host] : [])];
  const lines = [...hosts.map(describe), ...(event.host ? [] : [event.text ?? ""])];
  const only = hosts.length === 1 && hosts[0];
  const what = only ? address(only) : `${event.host ? "" : "more than "}${hosts.length} hosts`;
  const text = `${event.isError ? "Refused" : "Reached"} ${what}`;
  const listed = lines.join("\n");
  const mark: Mark = { kind: "mark", seq: earlier?.seq ?? event.seq, topic, text, detail: listed === what ? undefined : listed, hosts };
  if (earlier) list[at] = mark;
  else list.push(mark);
}

type Host = NonNullable<Event["host"]>;

/** A name that is no plain host name is quoted, so that it cannot pass for another line or for Parley's words. */
const address = ({ name, port }: Host) => `${/^[\w.-]+$/.test(name) ? name : JSON.stringify(name)}:${port}`;

function describe(host: Host): string {
  if (host.refused) return `${address(host)}: ${host.refused.replaceAll("\n", " ")}`;
  return host.credential ? `${address(host)} (with a credential)` : address(host);
}
