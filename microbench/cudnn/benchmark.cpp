#include "microbench/cudnn/benchmark.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::microbench {

std::vector<std::size_t> parse_lettered_sizes(std::string_view text, std::string_view letters) {
    // With these, no tensor's size overflows.
    constexpr std::int64_t largest_size = 1 << 17;
    constexpr double largest_product = 0x1p40;
    std::vector<std::size_t> sizes;
    double product = 1;
    std::string_view rest = text;
    for (const char letter : letters) {
        const std::size_t end = std::min(rest.find_first_not_of("0123456789", 1), rest.size());
        const std::int64_t size =
            rest.starts_with(letter) ? parse_integer(rest.substr(1, end - 1)).value_or(0) : 0;
        if (size < 1 || size > largest_size) break;
        sizes.push_back(static_cast<std::size_t>(size));
        product *= static_cast<double>(size);
        rest.remove_prefix(end);
    }
    if (sizes.size() != letters.size() || !rest.empty()) {
        throw Error(
            "the shape {} must have each of the letters {} in turn, with a size from 1 to {} after it",
            quoted(text), letters, largest_size);
    }
    if (product > largest_product) throw Error("the shape {} is too large for any GPU", quoted(text));
    return sizes;
}

std::vector<double> measure_model_work(GpuSession& session, const Pace& pace, WorkSeed seed,
                                       double operations, const ModelWork& work) {
    std::vector<double> rates = session.rate(pace, operations / 1e12, work);
    work.give_digest(seed);
    return rates;
}

void run_with_cudnn(const Parameters& parameters, const GpuWork& work) {
    std::vector<Gpu> gpus = gpus_to_measure(parameters);
    try {
        for (Gpu& gpu : gpus) gpu.versions["cudnn"] = cudnn_version();
    } catch (const GpuFault& fault) {
        return emit(fault.record());
    }
    PerGpuExecutor(parameters).run(gpus, work);
}

}  // namespace fleetvet::microbench
