#pragma once

// The distributions that fleetvet uses. Boost.Math is slow to compile, so only their source file includes it.

namespace fleetvet::inline core {

/// The value that a standard normal variable exceeds with probability `tail`, which lies between 0 and 1.
[[nodiscard]] double normal_upper_quantile(double tail);

/// The same for Student's t. `dof` is above 0, and need not be whole.
[[nodiscard]] double student_upper_quantile(double tail, double dof);

/// The probability that Student's t exceeds `t`.
[[nodiscard]] double student_upper_tail(double t, double dof);

/// The logarithm of the binomial coefficient, for 0 <= `k` <= `n`. Neither need be whole.
[[nodiscard]] double log_choose(double n, double k);

}  // namespace fleetvet::inline core
