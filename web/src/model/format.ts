const brief = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en");
const signed = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

type Units = [size: number, name: string][];

function inUnits(value: number, units: Units): string {
  const [size, name] = units.find(([each]) => Math.abs(value) >= each) ?? units[units.length - 1] ?? [1, ""];
  return `${brief.format(value / size)} ${name}`;
}

export const rounded = (value: number): string => brief.format(value);
export const integer = (value: number): string => whole.format(value);
export const count = (value: number, noun: string): string => `${integer(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share: number): string => `${brief.format(100 * share)}%`;
export const change = (share: number): string => signed.format(share);
export const shortCommit = (commit: string): string => commit.slice(0, 7);
/** Of a time in UTC, as the coordinator writes it. */
export const day = (time: string): string => time.slice(0, 10);
export const micros = (value: number): string =>
  inUnits(value, [
    [1e6, "s"],
    [1e3, "ms"],
    [1, "µs"],
  ]);
export const bytes = (value: number): string =>
  inUnits(value, [
    [1e12, "TB"],
    [1e9, "GB"],
    [1e6, "MB"],
    [1e3, "kB"],
    [1, "B"],
  ]);
export const flops = (value: number): string =>
  inUnits(value, [
    [1e15, "PFLOP/s"],
    [1e12, "TFLOP/s"],
    [1e9, "GFLOP/s"],
    [1e6, "MFLOP/s"],
  ]);
export const duration = (seconds: number): string =>
  inUnits(Math.round(10 * seconds) / 10, [
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ]);

export function ago(time: Date, now: number): string {
  const seconds = (now - time.getTime()) / 1000;
  const units = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ] as const;
  const unit = units.find(([size]) => seconds >= size);
  return unit ? relative.format(-Math.floor(seconds / unit[0]), unit[1]) : "just now";
}

/** "a, b, c and 4 more" */
export function list(items: string[], most = 6): string {
  const rest = items.length - most;
  return items.slice(0, most).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

// eslint-disable-next-line no-control-regex -- Compilers colour their messages.
export const withoutColours = (log: string): string => log.replace(/\x1b\[[0-9;]*[mK]/g, "");
