import type { JSX } from "react";

import type { TestQuarantine } from "../api/types";
import { day } from "../model/format";

export function QuarantineTerms({ quarantine }: { quarantine: TestQuarantine }): JSX.Element {
  return (
    <span className="terms">
      Quarantined by {quarantine.owner} until {day(quarantine.expires_at)}: {quarantine.reason}
    </span>
  );
}
