// For the type checker only: the answers of docs/api.md, and what the page uses of dygraphs.

type Labels = Record<string, string>;
type QueryValue = string | number | readonly string[] | null | undefined;
type Query = Record<string, QueryValue>;
type Child = Node | string | number | false | null | undefined | Child[];

interface Coverage {
  complete: boolean;
  missing: {kind: string; message: string}[];
  warnings: string[];
  as_of: number;
  /** Of SQL that failed after its first rows. */
  error?: {code: string; message: string};
}

interface Device {
  name: string;
  labels: Labels;
  /** `reporting` is the page's own, for a past time. */
  state: 'live' | 'silent' | 'unknown' | 'reporting';
  last_seen: number;
  last_session: string;
  data_end: number | null;
  current: {name: string; unit: string; labels: Labels; value: number}[];
}

interface Session {
  id: string;
  instance: string;
  device: string;
  labels: Labels;
  state: string;
  start: number | null;
  end: number | null;
  anchor: string;
  last_received: number;
  bytes: number;
  stored_bytes: number;
  plugins: Record<string, number>;
  rows: Record<string, number>;
  losses: Record<string, number>;
  gaps: [number, number][];
  damage: {offset: number; bytes: number; reason: string}[];
  sources: {name: string; state: string; reason: string; failures: number}[];
}

interface Series {
  device: string;
  name: string;
  unit: string;
  labels: Labels;
  /** The time, then a value for each aggregate. */
  points: number[][];
}

interface Ranked {
  device?: string;
  members?: number;
  labels: Labels;
  value: number;
  last: number;
  rate: number;
  /** Null if its samples stop before its device's do. */
  now: number | null;
  start: number;
  end: number;
}

interface ProcessUse {
  labels: Labels;
  time: number;
  cpu_percent: number | null;
  memory_bytes: number | null;
  gpu_memory_bytes: number | null;
}

/** Whose a lane or one of its rows is. */
interface Owner {
  cpu?: string | number | null;
  level?: string | null;
  pid?: string | number | null;
  tid?: string | number | null;
  track?: string | null;
}

interface Lane extends Owner {
  id: string;
  kind: 'cpu' | 'state' | 'slice' | 'app' | 'task' | 'frame' | 'log';
  rows: number;
  levels: number;
  process?: string;
  thread?: string;
}

/** Times are nanoseconds from the answer's `from`. */
type Mark = [start: number, length: number, level: number, name: number, rows: number, isUnfinished: number];

interface LaneMarks {
  id: string;
  names: string[];
  marks: Mark[];
}

interface Profile {
  type: string | null;
  unit: string;
  total: number;
  types: {name: string; unit: string}[];
  frames: {name: string; file: string}[];
  stacks: {frames: number[]; value: number}[];
}

type Cell = string | number | bigint | null;

interface Rows {
  columns: string[];
  rows: Cell[][];
  error?: {code: string; message: string};
}

interface Compared {
  program: string | null;
  unit: string;
  baseline: number | null;
  baseline_devices: number;
  value: number | null;
  devices: number;
  change: number | null;
  low: number | null;
  high: number | null;
  is_worse: boolean;
}

interface TableDoc {
  name: string;
  doc: string;
  columns: {name: string; doc: string}[];
}

interface Schema {
  fleet_tables: TableDoc[];
  tables: TableDoc[];
  losses: Record<string, string>;
}

/** By path, after api/v1/. */
interface Answers {
  'devices': {devices: Device[]; next: string | null};
  'sessions': {sessions: Session[]; next: string | null};
  'counters': {counters: {name: string; unit: string}[]; next: string | null};
  'counters/names': {names: {name: string; unit: string}[]};
  'compare': {name: string; comparison: Compared[]};
  'counters/series': {series: Series[]};
  'gpu/memory': {series: Series[]; totals: Series[]; other?: Series[]};
  'top': {unit: string; top: Ranked[]};
  'processes': {processes: ProcessUse[]};
  'profile': Profile;
  'timeline/lanes': {lanes: Lane[]; recorded: [number, number][]};
  'timeline/marks': {lanes: LaneMarks[]};
}

/** One of the page's views. It takes its state from the address. */
interface View {
  element: HTMLElement;
  update(): Promise<unknown>;
  /** Whether to update it as time passes. */
  isLive(): boolean;
  /** Whether what it says outside its panels is from an earlier update. */
  hasFailed?(): boolean;
  /** It shows nothing from the server. */
  isEmpty?: boolean;
}

declare class Dygraph {
  static Plugins: Record<string, unknown>;
  constructor(element: HTMLElement, rows: unknown[], options: object);
  destroy(): void;
  getArea(): {x: number; y: number; w: number; h: number};
  resize(): void;
  updateOptions(options: object): void;
}

interface Window {
  trustedTypes?: {createPolicy(name: string, rules: {createHTML(text: string): string}): unknown};
}
