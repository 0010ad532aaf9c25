/* benchmark:
summary: Checked convolutions through cuDNN, forward and backward
hardware: gpu
optional: true
timeout: 10m
parameters:
  shapes: {kind: list, summary: "images, side, channels, filters, their side and stride: n256h56c64k64r3s1"}
  passes: {kind: list, summary: the output or a gradient, choices: [forward, dgrad, wgrad]}
shares: [pace, steps, seed, gpus]
*/

#include <array>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/cudnn/benchmark.hpp"
#include "microbench/cudnn/model_kernels.hpp"

namespace fleetvet::microbench {
namespace {

/// Of ResNet-50: a wide and shallow layer, one that halves the image, and a deep pointwise one.
constexpr std::string_view default_convolutions =
    "n256h56c64k64r3s1,n256h28c256k256r3s2,n256h14c1024k256r1s1";

/// The tensor cores read 16 bytes at a time.
constexpr std::size_t channel_multiple = 8;

/// In the order of `ConvolutionPass`.
constexpr std::array pass_names{"forward", "dgrad", "wgrad"};

ConvolutionShape parse_convolution_shape(const std::string& text) {
    const std::vector<std::size_t> sizes = parse_lettered_sizes(text, "nhckrs");
    const ConvolutionShape shape{sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5]};
    if (shape.channels % channel_multiple != 0 || shape.filters % channel_multiple != 0 ||
        shape.filter_side % 2 == 0)
        throw Error("in {}, c and k must be multiples of {}, and r odd", quoted(text), channel_multiple);
    return shape;
}

}  // namespace

void run_gpu_convolution(const Parameters& parameters) {
    using namespace std::chrono_literals;
    const Pace pace = Pace::from(parameters, {{20, 200, 2s}, 20ms, 500ms});
    const auto passes =
        parameters.choices("passes", "forward,dgrad,wgrad", {pass_names.begin(), pass_names.end()});
    const WorkSeed seed = WorkSeed::from(parameters);
    std::vector<ConvolutionShape> shapes;
    for (const std::string& text : parameters.list("shapes", default_convolutions))
        shapes.push_back(parse_convolution_shape(text));
    run_with_cudnn(parameters, [=](GpuSession& session) {
        const Element element = session.gpu().capability >= 80 ? Element::bf16 : Element::f16;
        for (const ConvolutionShape& shape : shapes) {
            const std::size_t terms = shape.filter_side * shape.filter_side * shape.channels;
            const double operations =
                2 * static_cast<double>(shape.output_count()) * static_cast<double>(terms);
            for (std::size_t pass = 0; pass < pass_names.size(); ++pass) {
                if (!passes.contains(pass_names.at(pass))) continue;
                const std::string metric =
                    fmt::format("{}_n{}h{}c{}k{}r{}s{}_{}", element == Element::bf16 ? "bf16" : "fp16",
                                shape.batch, shape.side, shape.channels, shape.filters, shape.filter_side,
                                shape.stride, pass_names.at(pass));
                session.measure(metric, "TFLOP/s", Better::higher, [&] {
                    return measure_model_work(
                        session, pace, seed, operations,
                        convolution_work(session, shape, static_cast<ConvolutionPass>(pass), element,
                                         CheckedWork::max_outputs));
                });
            }
        }
    });
}

}  // namespace fleetvet::microbench
