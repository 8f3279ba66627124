import { type Api, type Progress, sessionPath } from "./client";
import { save } from "./files";
import type { Attachment, AttachmentRef } from "./types";

/** The limits of api/live. A test holds the two together. */
export const maxAttachmentBytes = 32 << 20;
export const maxAttachments = 32;

/** No format here can hold a script. The runner finds a file's type from its bytes, and never from its name. */
const rasterTypes = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export const isRaster = ({ mediaType }: Attachment): boolean => rasterTypes.includes(mediaType);

export async function uploadAttachment(api: Api, session: string, file: File, progress: Progress): Promise<string> {
  const answer = await api.upload(`${sessionPath(session, "attachments")}?${new URLSearchParams({ name: file.name })}`, file, progress);
  const { digest }: AttachmentRef = JSON.parse(answer);
  return digest;
}

async function read(api: Api, session: string, { digest }: Attachment, signal?: AbortSignal): Promise<Blob> {
  return (await api.open(sessionPath(session, "attachments", digest), { signal })).blob();
}

/** A blob's URL has the console's origin, so only a raster image keeps its type. */
export async function readImage(api: Api, session: string, image: Attachment, signal: AbortSignal): Promise<Blob> {
  return new Blob([await read(api, session, image, signal)], { type: isRaster(image) ? image.mediaType : "application/octet-stream" });
}

export async function downloadAttachment(api: Api, session: string, attachment: Attachment) {
  save(await read(api, session, attachment), attachment.name ?? "attachment");
}
