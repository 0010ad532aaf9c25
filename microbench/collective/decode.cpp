#include "microbench/collective/decode.hpp"

#include <deque>
#include <numeric>

#include "microbench/cudnn/model_kernels.hpp"

namespace fleetvet::microbench {
namespace {

/// The second slowest of so many is their 99th percentile, which one stray token does not move.
constexpr std::size_t tokens_per_step = 100;

class Decoder {
public:
    Decoder(Blas& blas, const Model& model, std::size_t batch)
        : session_(blas.session),
          attention_(attention_work(
              session_, {batch, model.hidden / model.head_size, 1, model.sequence, model.head_size},
              AttentionPass::inference, 1)) {
        for (const Projection& each : model.projections(1))
            products_.emplace_back(blas, model_precision(session_.gpu()),
                                   GemmShape{each.out, batch, each.in});
    }

    /// The seconds of one token, which is then checked.
    [[nodiscard]] double time() {
        return session_.time(
            [&] {
                products_.front().queue();
                attention_.queue(0);
                for (std::size_t i = 1; i < products_.size(); ++i) products_[i].queue();
            },
            [&] {
                attention_.verify(1);
                for (Gemm& product : products_) product.verify();
            });
    }

private:
    GpuSession& session_;
    CheckedWork attention_;
    std::deque<Gemm> products_;
};

}  // namespace

void measure_decode(Blas& blas, const Pace& pace, const Model& model, std::size_t batch) {
    const std::string metric = fmt::format("{}_decode_b{}s{}", model.name, batch, model.sequence);
    std::vector<double> tails;
    blas.session.measure(metric, "ms", Better::lower, [&] {
        Decoder decoder(blas, model, batch);
        std::vector<double> all_tails;
        std::vector<double> means = measure_rate(pace, 1, tokens_per_step, [&](std::size_t /*one*/) {
            std::array<double, tokens_per_step> seconds{};
            for (double& token : seconds) token = decoder.time();
            std::ranges::sort(seconds);
            all_tails.push_back(1e3 * seconds[tokens_per_step - 2]);
            return std::accumulate(seconds.begin(), seconds.end(), 0.0);
        });
        for (double& mean : means) mean = 1e3 / mean;
        // The steps that are kept are the last.
        tails.assign(all_tails.end() - std::ssize(means), all_tails.end());
        return means;
    });
    blas.session.report(metric + "_p99", "ms", Better::lower, std::move(tails));
}

}  // namespace fleetvet::microbench
