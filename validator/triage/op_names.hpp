#pragma once

#include <string_view>

namespace fleetvet::validator {

/// What the time of an operation is spent on. Of the first three, a later one is more surely work.
enum class OpKind {
    unknown,
    mostly_work,  ///< Frameworks may wait for gradients inside it, as in `backward`.
    work,
    waiting,  ///< Communication: it lasts until the last rank has arrived.
    whole_step,
};

/// By the words that frameworks use, in any spelling: `all_reduce`, `AllReduce`, `grads-all-reduce`.
[[nodiscard]] OpKind kind_by_name(std::string_view op);

}  // namespace fleetvet::validator
