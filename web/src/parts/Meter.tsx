import type { JSX } from "react";

export function Meter({ share, text, tone = "active" }: { share: number; text: string; tone?: string }): JSX.Element {
  return (
    <span className="meter">
      <span className="track" aria-hidden>
        {share > 0 && <span className={tone} style={{ width: `${100 * Math.min(share, 1)}%` }} />}
      </span>
      {text}
    </span>
  );
}
