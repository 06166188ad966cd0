// The JSON of the routes, as far as the dashboard reads it.

declare namespace Api {
  interface Fault {
    code: string;
    cause: string;
    remedy: string;
    file?: string | null;
    position?: string | null;
  }

  interface Options {
    planner: string;
    cold_lifetime: number | "auto";
    cold_density: number | "auto";
    min_cold_percent: number;
    tail_call_depth: number;
    recursion: string;
    max_clones: number | null;
    cold_originals?: string;
    explicit_new?: string;
    max_growth?: string;
    target?: string;
    cold_through?: string[];
    never_cold?: string[];
  }

  interface Gain {
    ceiling_bytes: number;
    hinted_bytes: number;
    wrongly_cold_bytes: number;
    function_clones: number;
  }

  interface Score extends Gain {
    cold_bytes: number;
  }

  interface Job {
    id: string;
    state: "queued" | "running" | "succeeded" | "failed" | "cancelled";
    stage: string | null;
    progress: number;
    kind: "heap" | "contextual" | null;
    labels: Record<string, string>;
    options: Options;
    profile_job: string | null;
    lender: Pick<Job, "files" | "labels" | "created_at"> | null;
    rerun_of: string | null;
    verdict: "pending" | "passed" | "failed" | "trial" | "accepted";
    shortfalls: string[];
    shipped_build_id: string | null;
    headline: Headline | null;
    files: { name: string; size: number }[];
    file_count: number;
    file_bytes: number;
    score: Score | null;
    error: Fault | null;
    created_at: string;
    started_at: string | null;
    finished_at: string | null;
    accepted_at: string | null;
    shipped_at: string | null;
  }

  interface Headline {
    cold_bytes: number;
    hinted_bytes: number;
    cold_lifetime: number;
    cold_density: number;
    recording: { touched_bytes: number; predicted_touched_bytes: number; build_ids: string[] } | null;
  }

  interface Current {
    profile: Job | null;
    baseline: Job | null;
  }

  interface JobPage {
    jobs: Job[];
    next_cursor: string | null;
  }

  interface Warning {
    message: string;
    remedy: string;
  }

  interface LedgerLine {
    outcome: string;
    bytes: number;
    contexts: number;
    reason: string;
    remedy: string | null;
  }

  interface Target {
    promised_bytes: number;
    code_bytes: number;
    max_growth_bytes: number;
    clone_bytes: number;
    guards: number;
    guard_bytes: number;
    matching: { exact_bytes: number; aligned_bytes: number; unmatched_bytes: number; is_of_older_source?: boolean };
    left_alone: { function: string; reason: string; remedy: string; missed_bytes: number }[];
  }

  interface Window {
    end_seconds: number;
    held_bytes: number;
    totals: Partial<
      Record<"interval_seconds" | "resident_bytes" | "touched_bytes" | "cold_heap_resident_bytes", number>
    >;
  }

  interface ColdHeap {
    resident_bytes: number;
    touched_bytes: number;
    contexts: { id: number; held_bytes: number; touched_bytes: number }[];
  }

  interface Recorded {
    held_bytes: number;
    held_error_bytes: number;
    resident_bytes: number;
    touched_bytes: number;
    interval_seconds: number;
    predicted_touched_bytes: number;
    predicted_error_bytes: number;
    spillable_bytes: number;
    split_touches_per_page?: number | null;
    small_gain_reason: string | null;
    cold_heap: ColdHeap | null;
    runs: { command: string; windows: Window[] }[];
  }

  interface Alive {
    bytes: number;
    hinted_bytes: number;
    bounds?: Record<"bytes" | "hinted_bytes", [least: number, most: number]> | null;
  }

  interface Report {
    score: Score;
    planners: Record<"classic" | "partition", Score | null>;
    ledger: {
      cold_bytes: number;
      missed_bytes: number;
      runtime_bytes?: number;
      is_upper_bound?: boolean;
      outcomes: LedgerLine[];
    };
    warnings: Warning[];
    alive?: Alive | null;
    recording?: Recorded;
    target?: Target;
    options: Options;
    threshold_reasons?: string[];
    code_growth: { cloned_instructions: number; instructions: number } | null;
    upload: { contexts: number; bytes: number; has_profile: boolean };
    stages: { name: string; milliseconds: number }[];
  }

  interface Page<Row> {
    items: Row[];
    start: number;
    total: number;
    next_cursor: string | null;
  }

  interface Named {
    function: string;
    short_name: string;
  }

  interface Amounts {
    contexts: number;
    bytes: number;
    cold_bytes: number;
    hinted_bytes: number;
    missed_bytes: number;
  }

  interface HeapFunction extends Named, Amounts {
    guid: string;
  }

  interface ContextualFunction extends Named {
    guid: string;
    contexts_before: number;
    contexts_after: number;
    counters_before: string[];
    counters_after: string[];
  }

  type AnyFunction = HeapFunction | ContextualFunction;

  interface Found<Row> extends Page<Row> {
    exact: Row[];
    unnamed: number;
  }

  interface Frame extends Named {
    file?: string;
    position: string;
    inlined: boolean;
  }

  interface Context {
    id: number;
    allocation: number;
    bytes: number;
    outcome: string;
    reason: string;
    remedy: string | null;
    planned: boolean;
    allocations: number | null;
    lifetime: number | null;
    density: number | null;
    touched_bytes?: number;
    touches_per_page?: number;
    frames: number;
    stack: Frame[];
  }

  interface Allocation extends Named, Amounts {
    id: number;
    planned: boolean;
    outcomes: Record<string, number>;
    stack: Frame[];
  }

  interface Load {
    type: "cold" | "notcold" | "both";
    cold_bytes: number;
    notcold_bytes: number;
    contexts: number;
    heaviest_context: number | null;
  }

  interface GraphPart extends Load {
    whole: Load;
    lit: boolean;
  }

  interface GraphNode extends GraphPart {
    id: string;
    kind: "allocation" | "call" | "tail_call" | "break";
    label: string;
    function: string;
    guid: string;
    position: string;
    original: string | null;
    version: number | null;
    allocation: number | null;
    hint: string | null;
    merged?: boolean;
  }

  interface GraphEdge extends GraphPart {
    caller: string;
    callee: string;
    backedge: boolean;
  }

  interface Graph {
    nodes: GraphNode[];
    edges: GraphEdge[];
    shown: Load;
    function?: Record<"all" | "planned" | "through_its_nodes", Amounts>;
    omitted: { nodes: number; cold_bytes: number; notcold_bytes: number };
  }

  interface IcicleNode extends Named, Amounts {
    id: string;
    parent: number | null;
    guid: string | null;
    outcomes: Record<string, number>;
    idle_bytes?: number;
    idle_outcomes?: Record<string, number>;
    planned: boolean;
  }

  interface Icicle {
    nodes: IcicleNode[];
    focus: number | null;
  }

  interface SweepCell extends Gain {
    cold_lifetime: number;
    cold_density: number;
    cold_bytes: number;
    cold_without_cloning_bytes: number;
    is_estimate: boolean;
  }

  type Budget = Gain & { max_clones: number };

  interface Sweep {
    lifetimes: number[];
    densities: number[];
    thresholds: SweepCell[];
    budgets: Budget[];
    own: Gain;
    target: Budget | null;
  }

  interface Changes<Row> {
    total: number;
    amount: number;
    items: Row[];
  }

  interface Change {
    before: { bytes: number; type: string } | null;
    after: { bytes: number; type: string } | null;
    noise: boolean;
    context: Context;
  }

  interface CloneChange extends Named {
    before: number;
    after: number;
  }

  type Totals = Record<"bytes" | "cold_bytes" | "hinted_bytes" | "wrongly_cold_bytes" | "function_clones", number>;
  type ContextChanges = "appeared" | "vanished" | "grew" | "shrank" | "changed_type";
  type CloneChanges = "clones_gained" | "clones_lost";
  type Overlap = { bytes: number; known_bytes: number; related: boolean };
  type Diff = { before: Totals; after: Totals; replayed: Score; overlap: Overlap } & Record<
    ContextChanges,
    Changes<Change>
  > &
    Record<CloneChanges, Changes<CloneChange>>;

  interface Decision {
    op: string;
    caller: string;
    callsite: number;
    callee: string;
    counters: number[];
    first_counter: number | null;
    callsites: number[];
    first_callsite: number;
    contexts: number;
    contexts_with_callee: number;
    lost_contexts: number;
  }

  interface ContextualReport {
    roots: number;
    contexts_before: number;
    contexts_after: number;
    functions: number;
    decisions: Decision[];
    warnings: Warning[];
  }

  interface TreeFunction {
    label: string;
    guid: string;
  }

  type Fate =
    | { fate: "kept"; caller: number | null; callsite: number | null; counters: string[] }
    | { fate: "inlined" | "lost"; decision: number; caller?: number };

  interface TreeNode extends TreeFunction {
    id: number;
    counters: string[];
    after?: Fate;
  }

  interface FlatEntry extends TreeFunction {
    root: TreeFunction | null;
    counters: string[];
  }

  interface Tree {
    nodes: TreeNode[];
    edges: { caller: number; callee: number; callsite: number }[];
    decisions: { caller: TreeFunction; callee: TreeFunction }[];
    flat: FlatEntry[];
    omitted: { nodes: number; flat: number };
  }
}

/** Values for a query string. Those that are null, undefined or empty are left out. */
type Query = Record<string, string | number | string[] | null | undefined>;

/** One showing of a URL. `signal` is aborted when the user moves on. */
interface Visit {
  query: URLSearchParams;
  signal: AbortSignal;
}

interface JobVisit extends Visit {
  job: Api.Job;
}

interface HeapVisit extends JobVisit {
  report: Api.Report;
}

interface Point {
  x: number;
  y: number;
}

declare const trustedTypes:
  | {
      createPolicy(
        name: string,
        rules: { createScriptURL(url: string): string },
      ): { createScriptURL(url: string): string };
    }
  | undefined;
