#pragma once

#include <cstddef>

// The constants of the `auto` tolerance. The runner's `noise.py` holds those of the draws themselves.

namespace fleet {

/// The most by which one element may err, in its units, besides what the coarse draws reached.
constexpr double kWorstUnits = 10;
/// The most that the root mean square of an output's errors may be, in units.
constexpr double kMeanUnits = 2;
/// That limit grows by so many times what the mean varies by among the draws. It matters where few errors are
/// independent, as in a single number or a constant row.
constexpr double kMeanDeviations = 8;

/// Draws whose steps round as the dtype does. They come first.
constexpr int kFineDraws = 12;
/// Draws with several times the noise, in mirrored pairs, which find the ties and jumps that lie near.
constexpr int kCoarseDraws = 12;

/// A GPU's fast exp, division and square root err by two steps of float32, which is four roundings.
constexpr double kFastMathRoundings = 4;
/// A kernel with another formula may cancel terms of the output's scale, so an element may err by so many of their
/// steps.
constexpr double kScaleSteps = 3;
/// An output's scale is at most 1, or so many times its 5th percentile, lest a mask's -1e9 excuse the rest.
constexpr double kMostScaleOverLow = 64;

/// On a plain case, so small a share of an output may be too large for its dtype, as near a pole, and is not judged.
constexpr double kMostOverflowing = 0.01;

/// At most so often is a case of a random op failed, although its distribution is the reference's.
constexpr double kFalseAlarmRate = 1e-8;

/// A case with a larger tensor is judged without draws, which would take too much memory.
constexpr std::size_t kMostDrawnElements = std::size_t{1} << 26U;

}  // namespace fleet
