#include "validator/triage/op_names.hpp"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <vector>

#include "core/base/text.hpp"

namespace fleetvet::validator {
namespace {

/// The runs of letters and digits, also cut where a capital follows a small letter.
std::vector<std::string> words_of_op(std::string_view op) {
    const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
    std::vector<std::string> words(1);
    for (std::size_t i = 0; i < op.size(); ++i) {
        const bool is_capital = op[i] >= 'A' && op[i] <= 'Z';
        const bool belongs = is_capital || is_small(op[i]) || is_digit(op[i]);
        if (!belongs || (is_capital && i > 0 && is_small(op[i - 1]))) words.emplace_back();
        if (belongs) words.back() += to_lower(op.substr(i, 1));
    }
    std::erase(words, "");
    return words;
}

}  // namespace

OpKind kind_by_name(std::string_view op) {
    using Words = std::initializer_list<std::string_view>;
    const std::vector<std::string> words = words_of_op(op);
    const std::string letters = join(words, "");
    const auto has_part = [&](Words parts) {
        return std::ranges::any_of(parts, [&](auto part) { return letters.find(part) != std::string::npos; });
    };
    const auto has_word = [&](Words known) {
        return std::ranges::find_first_of(words, known) != words.end();
    };

    // Clipping sums the gradients' norm over all ranks.
    if (has_part({"allreduce", "allgather", "reducescatter", "alltoall", "all2all", "broadcast", "sendrecv",
                  "nccl", "rccl", "gloo", "barrier", "collective", "communicat", "gradnorm", "gradclip",
                  "clipgrad", "clipmaingrad"}) ||
        has_word(
            {"send", "recv", "isend", "irecv", "receive", "p2p", "a2a", "bcast", "mpi", "comm", "comms"}))
        return OpKind::waiting;
    // A rank that waits for its own input is the one that the others wait for.
    if (has_part({"dataload"}) || (has_word({"data", "input", "io", "loader"}) && !has_word({"parallel"})))
        return OpKind::work;
    if (has_word({"wait", "waiting", "sync", "synchronize", "idle", "bubble"})) return OpKind::waiting;
    if (has_part({"backward", "optim"}) || has_word({"bwd"})) return OpKind::mostly_work;
    if (has_part({"forward", "comput", "gemm", "matmul"}) || has_word({"fwd", "gc"})) return OpKind::work;
    const auto is_of_step = [](const std::string& word) {
        const Words known{"step", "iter", "iteration", "total", "train", "training", "time", "wall", "batch"};
        return std::ranges::count(known, word) > 0;
    };
    return !words.empty() && std::ranges::all_of(words, is_of_step) ? OpKind::whole_step : OpKind::unknown;
}

}  // namespace fleetvet::validator
