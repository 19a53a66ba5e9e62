#pragma once

namespace fleet {

// Upper tails. Student's t takes any positive degrees of freedom, and infinity gives the normal distribution.

double student_tail(double t, double degrees);
/// The t whose tail is `probability`.
double student_critical(double probability, double degrees);
double normal_tail(double z);

}  // namespace fleet
