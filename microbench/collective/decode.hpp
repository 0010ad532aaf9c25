#pragma once

#include "microbench/collective/transformer.hpp"

namespace fleetvet::microbench {

/// Prints the mean and the tail of the time that one layer takes for the next token of each of `batch`
/// sequences, whose keys and values are cached.
void measure_decode(Blas& blas, const Pace& pace, const Model& model, std::size_t batch);

}  // namespace fleetvet::microbench
