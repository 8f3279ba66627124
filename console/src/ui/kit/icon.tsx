const paths = {
  attach: "m13 7.5-5 5a3.2 3.2 0 0 1-4.5-4.5l5.3-5.3a2.1 2.1 0 0 1 3 3L6.5 11a1.06 1.06 0 0 1-1.5-1.5L9.5 5",
  back: "M10 3 5 8l5 5",
  chart: "M2.5 13.5h11M4.5 11V8M8 11V3m3.5 8V6",
  check: "m3 8.5 3.5 3.5L13 4.5",
  chevron: "m6 3.5 4.5 4.5L6 12.5",
  close: "m4 4 8 8m0-8-8 8",
  context: "M2.5 8h11M8 1.5v4M6 3.5l2 2 2-2M8 14.5v-4m-2 2 2-2 2 2",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  down: "M8 3v10m-4-4 4 4 4-4",
  fallback: "M3 2.5V7a3 3 0 0 0 3 3h7m-3-3 3 3-3 3",
  file: "M3.5 1.75H9l3.5 3.5v9h-9zM9 2v3.5h3.5",
  folder: "M1.75 3.25H6l1.5 2h6.75v7.5H1.75z",
  lock: "M3.5 7.25h9v6.5h-9zM5.5 7V4.75a2.5 2.5 0 0 1 5 0V7",
  more: "M2.5 8a.5.5 0 1 0 1 0 .5.5 0 1 0-1 0m5 0a.5.5 0 1 0 1 0 .5.5 0 1 0-1 0m5 0a.5.5 0 1 0 1 0 .5.5 0 1 0-1 0",
  note: "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5M8 7.5V11m0-6v.1",
  out: "M6.5 2.5h-4v11h4M6 8h8m-3-3 3 3-3 3",
  people:
    "M6 2.75a2.25 2.25 0 1 0 0 4.5 2.25 2.25 0 0 0 0-4.5M1.75 13.25a4.25 3.75 0 0 1 8.5 0M10.5 3a2.2 2.2 0 0 1 0 4M12 10a3.7 3.7 0 0 1 2.25 3.25",
  plus: "M8 3v10M3 8h10",
  send: "M8 13V3M4 7l4-4 4 4",
  shield: "M8 1.75 2.75 3.5V8c0 3 2 5.2 5.25 6.25C11.25 13.2 13.25 11 13.25 8V3.5zM8 5v3.5m0 2.2v.1",
  stop: "M4.5 4.5h7v7h-7z",
  switch: "M2.5 5h11M11 2.5 13.5 5 11 7.5m2.5 3.5h-11M5 8.5 2.5 11 5 13.5",
  theme: "M8 2a6 6 0 1 0 6 6.8A4.6 4.6 0 0 1 8 2",
  trigger: "M9 1.75 3.25 9H7.5L7 14.25 12.75 7H8.5z",
  upload: "M8 10.5v-8m-3 3 3-3 3 3M2.5 10.5v3h11v-3",
  uploadFolder: "M1.75 3.25H6l1.5 2h6.75v7.5H1.75zM8 11V7.5M6.5 9 8 7.5 9.5 9",
  warning: "M8 2.25 1.75 13.25h12.5zM8 6.5v3m0 1.9v.1",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

export function IconButton({ icon, label, onClick }: { icon: IconName; label: string; onClick(): void }) {
  return (
    <button type="button" class="button quiet square" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

export function IconLink({ icon, label, href, class: extra = "" }: { icon: IconName; label: string; href: string; class?: string }) {
  return (
    <a class={`button quiet square ${extra}`} aria-label={label} title={label} href={href}>
      <Icon name={icon} />
    </a>
  );
}

export const Spinner = () => <span class="spinner" aria-hidden="true" />;
