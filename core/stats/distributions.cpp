#include "core/stats/distributions.hpp"

#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <map>

namespace fleetvet::inline core {
namespace {

namespace policies = boost::math::policies;

/// Plain doubles, and NaN or infinity in place of an exception.
using MathPolicy =
    policies::policy<policies::promote_double<false>, policies::domain_error<policies::ignore_error>,
                     policies::overflow_error<policies::ignore_error>,
                     policies::evaluation_error<policies::ignore_error>>;
using StudentsT = boost::math::students_t_distribution<double, MathPolicy>;

}  // namespace

double normal_upper_quantile(double tail) {
    return quantile(complement(boost::math::normal_distribution<double, MathPolicy>(), tail));
}

double student_upper_quantile(double tail, double dof) {
    // It takes microseconds, and a judgement asks for the same few once for each result.
    constexpr std::size_t max_remembered = 4096;
    thread_local std::map<std::pair<double, double>, double> remembered;
    if (remembered.size() > max_remembered) remembered.clear();
    const auto [found, is_new] = remembered.try_emplace({tail, dof});
    if (is_new) found->second = quantile(complement(StudentsT(dof), tail));
    return found->second;
}

double student_upper_tail(double t, double dof) {
    return cdf(complement(StudentsT(dof), t));
}

double log_choose(double n, double k) {
    int sign = 0;  // std::lgamma writes a global
    return ::lgamma_r(n + 1, &sign) - ::lgamma_r(k + 1, &sign) - ::lgamma_r(n - k + 1, &sign);
}

}  // namespace fleetvet::inline core
