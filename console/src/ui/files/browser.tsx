import { useCallback, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Content, download, previewBytes, readPath, segments } from "../../api/files";
import type { Session } from "../../api/types";
import { useApi, useCommand, useLoad } from "../../state/load";
import { href } from "../../state/route";
import { bytes } from "../../text/format";
import { showName } from "../../text/names";
import { IconButton, IconLink } from "../kit/icon";
import { Banner, Empty, Failure, Retry, Waiting } from "../kit/notice";
import { Exact, Plain } from "../kit/text";
import { Folder } from "./folder";
import { NoWorkspace } from "./no-workspace";
import { useUpload } from "./upload";

export function FileBrowser({ session, path }: { session: Session; path: string }) {
  // An address may have the files open, so only a click wakes the session. It counts for one hibernation.
  const [asked, setAsked] = useState(false);
  useEffect(() => void (session.hibernated || setAsked(false)), [session.hibernated]);
  return (
    <aside class="files" aria-label="Files">
      {session.no_workspace ? (
        <NoWorkspace session={session} />
      ) : session.hibernated && !asked ? (
        <InBucket session={session} onWake={() => setAsked(true)} />
      ) : (
        <Place key={path} session={session} path={path} />
      )}
    </aside>
  );
}

function InBucket({ session, onWake }: { session: Session; onWake: () => void }) {
  return (
    <>
      <header>
        <h2>Files</h2>
        <IconLink icon="close" label="Close files" href={href({ session: session.id })} />
      </header>
      <section class="scroll" aria-label="Content" tabIndex={0}>
        <Empty icon="folder" title="The session is hibernated">
          <p>Its files are in the bucket. Reading them restores the session to a new volume.</p>
          <button type="button" class="button" onClick={onWake}>
            Wake it and show the files
          </button>
        </Empty>
      </section>
    </>
  );
}

function Place({ session, path }: { session: Session; path: string }) {
  const api = useApi();
  const { id } = session;
  const names = segments(path);
  const link = (to: string[]) => href({ session: id, files: to.join("/") });
  // A turn that ends or stops to ask may have changed the files.
  const version = `${session.phase} ${session.turn_count} ${session.agent_id}`;
  const { value, error, retry } = useLoad(
    useCallback((signal) => readPath(api, id, path, signal), [api, id, path]),
    version,
  );
  const [run, busy] = useCommand();
  const folder = value && "folder" in value ? value.folder : undefined;
  const [uploadButtons, uploadStatus] = useUpload({ session: id, path, folder, onChange: retry });
  const top = useRef<HTMLDivElement>(null);
  // The link that had the focus has gone with the last folder.
  useLayoutEffect(() => top.current?.focus(), []);
  return (
    <>
      <header>
        <nav aria-label="Path">
          {["workspace", ...names].map((name, depth) => (
            <a
              key={link(names.slice(0, depth))}
              href={link(names.slice(0, depth))}
              aria-current={depth === names.length ? "location" : undefined}
            >
              <Exact name text={showName(name)} />
            </a>
          ))}
        </nav>
        {value && !("folder" in value) && (
          <IconButton icon="down" label="Download" onClick={() => busy || run("download the file", () => download(api, id, path))} />
        )}
        {!session.closed && uploadButtons}
        <IconLink icon="close" label="Close files" href={href({ session: id })} />
      </header>
      {uploadStatus}
      {busy && <Waiting>Downloading…</Waiting>}
      <section class="scroll" aria-label="Content" tabIndex={0}>
        <div ref={top} tabIndex={-1} />
        {error ? (
          <Failure error={error}>
            <Retry onClick={retry} />
          </Failure>
        ) : !value ? (
          <Waiting>{session.waking ?? "Reading…"}</Waiting>
        ) : "folder" in value ? (
          <Folder folder={value.folder} link={(name) => link([...names, name])} />
        ) : (
          <Preview content={value} />
        )}
      </section>
    </>
  );
}

/** Whatever a file is called, it is shown as text. */
function Preview({ content }: { content: Exclude<Content, { folder: unknown }> }) {
  if ("binary" in content) {
    return (
      <Empty title="This file is not UTF-8 text">
        <p>Download it to open it.</p>
      </Empty>
    );
  }
  if (!content.text) return <Empty title="This file is empty" />;
  return (
    <>
      {content.cut && <Banner tone="note">This is the first {bytes(previewBytes)}. Download the file for the rest.</Banner>}
      <Plain exact text={content.text.replaceAll("\r\n", "\n")} />
    </>
  );
}
