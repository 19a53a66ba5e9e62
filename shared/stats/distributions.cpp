#include "shared/stats/distributions.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numbers>

namespace fleet {
namespace {

using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
using Student = boost::math::students_t_distribution<double, InDoubles>;

}  // namespace

double student_tail(double t, double degrees) {
  return cdf(complement(Student(degrees), t));
}

double student_critical(double probability, double degrees) {
  return quantile(complement(Student(degrees), probability));
}

double normal_tail(double z) {
  return std::erfc(z / std::numbers::sqrt2) / 2;
}

}  // namespace fleet
