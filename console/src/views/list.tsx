import { memo } from "preact/compat";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { Virtualizer } from "virtua";
import type { SessionRef, SessionSummary } from "../api.ts";
import { count, sentence, spentOf } from "../format.ts";
import { groupOf, groups, keyOf, type SessionList } from "../model/sessions.ts";
import { Icon } from "../parts/icon.tsx";
import { Banner, Placeholder } from "../parts/notice.tsx";
import { Ago, Status } from "../parts/status.tsx";
import { sessionHref } from "../route.ts";

type Item = SessionSummary | { group: string; size: number };

function itemsOf(sessions: SessionSummary[], filter: string): Item[] {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (session: SessionSummary): boolean => {
    const text = [keyOf(session), session.template, session.model, session.question, session.prompt].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const grouped = Map.groupBy(words.length > 0 ? sessions.filter(matches) : sessions, groupOf);
  return groups.flatMap((group) => {
    const members = grouped.get(group);
    return members ? [{ group, size: members.length }, ...members] : [];
  });
}

export function Sessions({ list, filter, current }: { list: SessionList; filter: string; current?: SessionRef }) {
  const sessions = list.sessions.value;
  const items = useMemo(() => itemsOf(sessions ?? [], filter), [sessions, filter]);
  const manyNamespaces = useMemo(() => new Set(sessions?.map((session) => session.namespace)).size > 1, [sessions]);
  const currentKey = current && keyOf(current);
  return (
    <>
      {list.stale.value && (
        <div class="column">
          <Banner tone="busy">
            <p>Reconnecting. If this lasts, check your network and that the server runs.</p>
          </Banner>
        </div>
      )}
      {!sessions && !list.stale.value && <Placeholder title="Loading sessions" busy />}
      {sessions && filter && items.length === 0 && (
        <Placeholder title="No session matches">
          <p>Try a part of a name, a template or a model.</p>
        </Placeholder>
      )}
      <div class="scroller sessions">
        <Virtualizer data={items} bufferSize={400}>
          {(item) =>
            "group" in item ? (
              <h2 key={item.group} class="column group">
                {item.group} <span>{item.size.toLocaleString("en")}</span>
              </h2>
            ) : (
              <div key={keyOf(item)} class="column">
                <SessionLink session={item} showNamespace={manyNamespaces} current={keyOf(item) === currentKey} />
              </div>
            )
          }
        </Virtualizer>
      </div>
    </>
  );
}

function detailOf(session: SessionSummary): string {
  if (session.phase === "WaitingForInput") return session.question ?? "Pi has a question";
  if (session.phase === "Running" && session.prompt) return session.prompt;
  if (session.spare && session.phase !== "Degraded") return "Spare for pi-attach's next chat";
  if (session.message && groupOf(session) !== "Idle" && groupOf(session) !== "Closed") return sentence(session.message);
  return [session.turns ? count(session.turns, "turn") : "No turns yet", session.model, session.writer].filter(Boolean).join(" · ");
}

// Each step of a scroll would otherwise draw every row again.
const SessionLink = memo(({ session, showNamespace, current }: { session: SessionSummary; showNamespace: boolean; current: boolean }) => {
  return (
    <a class="item" href={sessionHref(session)} aria-current={current ? "page" : undefined}>
      <Status phase={session.phase} />
      <span class="name">
        {session.name} {showNamespace && <small>{session.namespace}</small>}
      </span>
      <span class="detail">{detailOf(session)}</span>
      <span class="spend">{spentOf(session.spend, session.budget)}</span>
      <Ago time={session.usedAt} />
    </a>
  );
});

export function Filter({ value, change }: { value: string; change(value: string): void }) {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== "/" || (event.target as Element).closest("input, textarea, dialog")) return;
      event.preventDefault();
      field.current?.focus();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  return (
    <label class="inset filter">
      <Icon name="search" />
      <input
        ref={field}
        type="search"
        aria-label="Filter sessions"
        placeholder="Filter"
        value={value}
        onInput={(event) => change(event.currentTarget.value)}
      />
      <kbd>/</kbd>
    </label>
  );
}
