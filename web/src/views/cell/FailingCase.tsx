import type { JSX } from "react";

import type { Failure, Mismatch } from "../../api/types";
import { most } from "../../model/collections";
import { count, integer, percent, withoutColours } from "../../model/format";
import { Card, Facts, Scroller } from "../../parts/layout";
import { Meter } from "../../parts/Meter";

const BINS = ["Within tolerance", "Up to 2× it", "Up to 10×", "Up to 100×", "Beyond 100×", "Unbounded, or NaN"];

function ErrorHistogram({ counts }: { counts: number[] }): JSX.Element {
  // On a linear scale, one wrong element in a million would not show.
  const bars = counts.map((elements, bin) => [
    BINS[bin],
    <Meter
      key={bin}
      share={Math.log1p(elements) / Math.log1p(most(counts))}
      text={integer(elements)}
      tone={bin === 0 ? "good" : "bad"}
    />,
  ]);
  return (
    <figure className="histogram">
      <Facts of={Object.fromEntries(bars)} />
      <figcaption>Elements by their error, on a logarithmic scale.</figcaption>
    </figure>
  );
}

function factsOf(mismatch: Mismatch): Record<string, JSX.Element | string> {
  const { output, index, wrong_elements: wrong, elements } = mismatch;
  return {
    Wrong: `${integer(wrong)} of ${count(elements, "element")} (${percent(wrong / (elements || 1))})`,
    Pattern: mismatch.pattern,
    Worst: (
      <>
        <code>
          {output}[{index.join(", ")}]
        </code>{" "}
        is <code>{mismatch.actual}</code>, expected <code>{mismatch.expected}</code>
      </>
    ),
    Tolerance: (
      <code>
        {mismatch.atol.toPrecision(3)} + {mismatch.rtol.toPrecision(3)} × |expected|
      </code>
    ),
    Allowance: mismatch.allowance,
  };
}

export function FailingCase({ failure }: { failure: Failure }): JSX.Element {
  const { mismatch, location, case_id, smallest_case } = failure;
  return (
    <Card title={case_id ? "The failing case" : "The failure"}>
      <div className="halves">
        <Facts
          of={{
            Case: case_id && <code>{case_id}</code>,
            Inputs: failure.inputs.length > 0 && <code>{failure.inputs.join("; ")}</code>,
            Fails: failure.condition,
            ...(mismatch && factsOf(mismatch)),
            Smallest: smallest_case && smallest_case !== case_id && <code>{smallest_case}</code>,
            At: location && (
              <code>
                {location.path}:{location.line}
              </code>
            ),
          }}
        />
        {mismatch && mismatch.histogram.length > 0 && <ErrorHistogram counts={mismatch.histogram} />}
      </div>
      {failure.trace && (
        <Scroller label="Trace">
          <pre>{withoutColours(failure.trace)}</pre>
        </Scroller>
      )}
    </Card>
  );
}
