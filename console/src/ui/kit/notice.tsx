import type { ComponentChildren } from "preact";
import type { ApiError } from "../../api/client";
import { Icon, type IconName, Spinner } from "./icon";

/** Fills a place that has nothing to show, and says what to do about it. */
export function Empty({ title, icon, children }: { title: string; icon?: IconName; children?: ComponentChildren }) {
  return (
    <div class="empty">
      {icon && <Icon name={icon} />}
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Waiting({ children }: { children: ComponentChildren }) {
  return (
    <p class="waiting" role="status">
      <Spinner />
      {children}
    </p>
  );
}

export function Banner({ tone, action, children }: { tone: "note" | "warning"; action?: ComponentChildren; children: ComponentChildren }) {
  return (
    <div class={`banner ${tone}`} role="status">
      <Icon name={tone} />
      <p>{children}</p>
      {action}
    </div>
  );
}

const explanations: Record<number, [title: string, advice: string]> = {
  0: ["Offline", "If you started it with kubectl parley ui, see that it still runs."],
  403: ["Not allowed", "Ask for the role parley-user in this namespace, or choose another."],
  404: ["Not found", ""],
};

/** Says why something could not be read. */
export function Failure({ error, title, children }: { error: ApiError; title?: string; children?: ComponentChildren }) {
  const [usualTitle, advice] = explanations[error.status] ?? ["That did not work", ""];
  return (
    <div class="empty" role="alert">
      <h2>{title ?? usualTitle}</h2>
      <p class="cause">{error.message}</p>
      {advice && <p>{advice}</p>}
      {children}
    </div>
  );
}

export function Retry({ onClick }: { onClick(): void }) {
  return (
    <button type="button" class="button" onClick={onClick}>
      Try again
    </button>
  );
}
