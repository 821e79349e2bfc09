// What the API answers. openapi.json describes each field.

type State = 'delayed' | 'ready' | 'reserved' | 'dead';
type Child = import('./dom.js').Child;

interface Controls { paused: boolean; rate: number | null; per: number | null; concurrency: number | null }

interface Queue extends Record<State, number> {
  store: string;
  name: string;
  lateness: number | null;
  done: number | null;
  failed: number | null;
  done_rate: number | null;
  failed_rate: number | null;
  controls: Controls | null;
}

interface Options { unique?: boolean | number; priority?: number; key?: string; tries?: number; backoff?: unknown }

interface Job extends Options {
  store: string;
  topic: string;
  state: State;
  id: string;
  handle: string;
  body?: string;
  body_base64?: string;
  size: number;
  clipped?: boolean;
  attempts: number;
  error?: string;
  at?: number;
  behind?: string;
}

/** Unix seconds, jobs done a second, failures a second, and seconds of lateness. */
type Point = [number, number, number, number];

interface Overview {
  time: number;
  version: string;
  redis: string;
  stores: { name: string; error: string | null; time: number | null }[];
  queues: Queue[];
  history: Point[];
  timeline: { minutes: number[]; next: Job[] };
}

interface Report { consumers: number; backlog: number; dead: number; error: string | null; last_failure: { error: string; at: number } | null }
interface Recurring { name: string; topic: string; body?: string; cron?: string; timezone?: string; every?: number; next?: number; lifetime?: number; options?: Options }
interface Finding { level: 'ok' | 'warning' | 'failure'; subject: string; finding: string; detail: string; advice: string }

interface Page {
  view(overview: Overview): Child[];
  /** Runs when the page opens, and after each change. */
  load?(): Promise<void>;
  /** Runs with every look at the overview. */
  poll?(): Promise<void>;
}
