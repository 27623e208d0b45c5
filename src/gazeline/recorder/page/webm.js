// Wrap VP8 frames in a WebM file. Browsers can encode frames, but have no muxer for them.
//
// WebM is a tree of elements, each of which is an ID, a size and its content (RFC 8794, RFC 9559).

const ID = {
  EBML: 0x1a45dfa3,
  DocType: 0x4282,
  DocTypeVersion: 0x4287,
  DocTypeReadVersion: 0x4285,
  Segment: 0x18538067,
  Info: 0x1549a966,
  TimestampScale: 0x2ad7b1,
  Duration: 0x4489,
  MuxingApp: 0x4d80,
  WritingApp: 0x5741,
  Tracks: 0x1654ae6b,
  TrackEntry: 0xae,
  TrackNumber: 0xd7,
  TrackUID: 0x73c5,
  TrackType: 0x83,
  CodecID: 0x86,
  DefaultDuration: 0x23e383,
  Video: 0xe0,
  PixelWidth: 0xb0,
  PixelHeight: 0xba,
  Cluster: 0x1f43b675,
  Timestamp: 0xe7,
  SimpleBlock: 0xa3,
};
const NS_PER_MS = 1e6;
const VIDEO_TRACK_TYPE = 1;
const EIGHT_BYTE_SIZE = 1n << 56n; // the bit which says that a size takes eight bytes

// Each frame is {timeMs, isKey, data}, with a whole number of milliseconds. The first must be a key
// frame, and each must follow its key frame by less than 32 s.
export function webmFile(frames, widthPx, heightPx) {
  const intervalMs = usualIntervalMs(frames);
  const header = element(
    ID.EBML,
    element(ID.DocType, "webm"),
    element(ID.DocTypeVersion, integer(2)),
    element(ID.DocTypeReadVersion, integer(2)),
  );
  const info = element(
    ID.Info,
    element(ID.TimestampScale, integer(NS_PER_MS)),
    element(ID.Duration, float(frames.at(-1).timeMs + intervalMs)),
    element(ID.MuxingApp, "gazeline"),
    element(ID.WritingApp, "gazeline"),
  );
  const track = element(
    ID.TrackEntry,
    element(ID.TrackNumber, integer(1)),
    element(ID.TrackUID, integer(1)),
    element(ID.TrackType, integer(VIDEO_TRACK_TYPE)),
    element(ID.CodecID, "V_VP8"),
    element(ID.DefaultDuration, integer(intervalMs * NS_PER_MS)),
    element(
      ID.Video,
      element(ID.PixelWidth, integer(widthPx)),
      element(ID.PixelHeight, integer(heightPx)),
    ),
  );
  const segment = element(ID.Segment, info, element(ID.Tracks, track), ...clusters(frames));
  return new Blob([header, segment].flat(Infinity), { type: "video/webm" });
}

// Start a cluster at each key frame.
function clusters(frames) {
  const groups = [];
  for (const frame of frames) {
    if (frame.isKey) groups.push([]);
    groups.at(-1).push(frame);
  }
  return groups.map((group) => {
    const startMs = group[0].timeMs;
    const blocks = group.map((frame) => simpleBlock(frame, frame.timeMs - startMs));
    return element(ID.Cluster, element(ID.Timestamp, integer(startMs)), ...blocks);
  });
}

function simpleBlock(frame, offsetMs) {
  const header = new DataView(new ArrayBuffer(4));
  header.setUint8(0, 0x81); // track 1
  header.setInt16(1, offsetMs);
  header.setUint8(3, frame.isKey ? 0x80 : 0);
  return element(ID.SimpleBlock, header, frame.data);
}

function usualIntervalMs(frames) {
  const intervalsMs = frames.slice(1).map((frame, index) => frame.timeMs - frames[index].timeMs);
  return intervalsMs.sort((a, b) => a - b)[Math.floor(intervalsMs.length / 2)];
}

// Return an element as a nested list of buffers. Its content is text, buffers or other elements.
function element(id, ...content) {
  const encoded = content.map((part) => (typeof part === "string" ? text(part) : part));
  const size = encoded.flat(Infinity).reduce((total, buffer) => total + buffer.byteLength, 0);
  const idBytes = integer(id).slice(-id.toString(16).length / 2);
  return [idBytes, integer(EIGHT_BYTE_SIZE | BigInt(size)), encoded];
}

function integer(value) {
  const view = new DataView(new ArrayBuffer(8));
  view.setBigUint64(0, BigInt(value));
  return view.buffer;
}

function float(value) {
  const view = new DataView(new ArrayBuffer(8));
  view.setFloat64(0, value);
  return view.buffer;
}

function text(value) {
  return new TextEncoder().encode(value);
}
