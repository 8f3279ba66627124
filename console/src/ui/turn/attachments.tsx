import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { downloadAttachment, isRaster, readImage } from "../../api/attachments";
import type { Attachment } from "../../api/types";
import { useApi, useCommand } from "../../state/load";
import { bytes } from "../../text/format";
import { Icon, Spinner } from "../kit/icon";
import { Exact } from "../kit/text";
import { InBucketContext, SessionContext } from "../session/post";

/** The files of a prompt or of a tool's result. Each can be downloaded, and only a raster image is shown. */
export function Attachments({ files = [] }: { files?: Attachment[] }) {
  if (files.length === 0) return null;
  return (
    <ul class="attachments" aria-label="Attachments">
      {files.map((file, at) => (
        <li key={`${at}${file.digest}`}>
          {isRaster(file) && <Picture file={file} />}
          <Download file={file} />
        </li>
      ))}
    </ul>
  );
}

function Download({ file }: { file: Attachment }) {
  const api = useApi();
  const session = useContext(SessionContext);
  const [run, busy] = useCommand();
  return (
    <button type="button" class="chip" onClick={() => busy || run("download the attachment", () => downloadAttachment(api, session, file))}>
      {busy ? <Spinner /> : <Icon name="down" />}
      <span class="unseen">Download</span> <Exact name text={file.name ?? "attachment"} /> <span class="hint">{bytes(file.size)}</span>
    </button>
  );
}

/** An image is read when it comes into view, because a conversation may have hundreds. It wakes no session unasked. */
function Picture({ file }: { file: Attachment }) {
  const api = useApi();
  const session = useContext(SessionContext);
  const frame = useRef<HTMLDivElement>(null);
  const [url, setUrl] = useState("");
  const [failed, setFailed] = useState(false);
  const [asked, setAsked] = useState(false);
  const withheld = useContext(InBucketContext) && !asked && !url;
  useEffect(() => {
    if (withheld) return;
    const abort = new AbortController();
    const { signal } = abort;
    function show(image: Blob) {
      if (signal.aborted) return;
      const url = URL.createObjectURL(image);
      signal.addEventListener("abort", () => URL.revokeObjectURL(url));
      setUrl(url);
    }
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      readImage(api, session, file, signal).then(show, () => signal.aborted || setFailed(true));
    });
    if (frame.current) observer.observe(frame.current);
    return () => {
      observer.disconnect();
      abort.abort();
    };
  }, [api, session, file, withheld]);
  return (
    <div class="picture" ref={frame}>
      {failed ? (
        <span class="hint">The image could not be shown.</span>
      ) : withheld ? (
        <button type="button" class="button quiet" onClick={() => setAsked(true)}>
          Wake the session to show this image
        </button>
      ) : url ? (
        <img src={url} alt={file.name ?? "attachment"} onError={() => setFailed(true)} />
      ) : (
        <Spinner />
      )}
    </div>
  );
}
