#include "microbench/collective/transformer.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::microbench {

std::array<Projection, 4> Model::projections(std::size_t shards) const {
    const auto cut = [&](std::size_t size) { return std::max<std::size_t>(size / shards / 16, 1) * 16; };
    return {{{hidden, 3 * cut(hidden), false},
             {cut(hidden), hidden, true},
             {hidden, cut(feed_forward) * (gated ? 2 : 1), false},
             {cut(feed_forward), hidden, true}}};
}

AttentionShape Model::attention(std::size_t tokens, std::size_t shards) const {
    std::size_t length = std::min(tokens, sequence);
    while (tokens % length != 0) --length;
    return {tokens / length, std::max<std::size_t>(hidden / head_size / shards, 1), length, length, head_size,
            causal};
}

Model model_named(const std::string& name) {
    const std::array<Model, 3> models{{{"bert-large", 1024, 4096, 64, 512, false},
                                       {"gpt2-large", 1280, 5120, 64, 1024},
                                       {"llama-7b", 4096, 11008, 128, 2048, true, true}}};
    const auto found = std::ranges::find(models, name, &Model::name);
    if (found != models.end()) return *found;
    const bool numbers = name.find_first_not_of("0123456789x") == std::string::npos;
    const std::vector<std::size_t> sizes = numbers ? parse_dimensions(name) : std::vector<std::size_t>{};
    if (sizes.size() != 2) {
        throw Error("the model {} is not bert-large, gpt2-large, llama-7b, or HIDDENxFEEDFORWARD",
                    quoted(name));
    }
    const Model& llama = models.back();
    return {name, sizes[0], sizes[1], std::gcd(sizes[0], llama.head_size), llama.sequence};
}

const Precision& model_precision(const Gpu& gpu) {
    return precision_named(gpu.capability >= 80 ? "bf16" : "fp16");
}

}  // namespace fleetvet::microbench
