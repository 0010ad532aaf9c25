/* benchmark:
summary: Checked matrix products through cuBLASLt, in each precision
hardware: gpu
timeout: 10m
parameters:
  precisions:
    kind: list
    summary: number formats
    choices: [fp64, fp32, tf32, fp16, bf16, fp8, int8, fp8-fast, mxfp8, nvfp4]
  shapes: {kind: list, summary: "each MxNxK, or N for a cube"}
shares: [pace, steps, seed, gpus]
*/

#include "microbench/gpu/gemm.hpp"
#include "microbench/gpu/runtime/executor.hpp"
#include "microbench/worker/parameters.hpp"

namespace fleetvet::microbench {

void run_gpu_gemm(const Parameters& parameters) {
    using namespace std::chrono_literals;
    const Pace pace = Pace::from(parameters, {{20, 200, 3s}, 20ms, 1s});
    std::vector<const Precision*> precisions;
    // BF16 is first so that it meets a chip as cool, and warming as fast, as when it runs alone.
    for (const std::string& name :
         parameters.list("precisions", "bf16,fp64,fp32,tf32,fp16,fp8,int8,fp8-fast,mxfp8,nvfp4")) {
        precisions.push_back(&precision_named(name));
    }
    const WorkSeed seed = WorkSeed::from(parameters);
    std::vector<GemmShape> shapes;
    for (const std::string& text : parameters.list("shapes", "")) shapes.push_back(parse_gemm_shape(text));

    PerGpuExecutor(parameters).run(gpus_to_measure(parameters), [=](GpuSession& session) {
        Blas blas(session);
        for (const Precision* precision : precisions) {
            for (const GemmShape& shape :
                 shapes.empty() ? std::vector{default_gemm_shape(session.gpu(), *precision)} : shapes) {
                session.measure(gemm_metric(*precision, shape), precision->unit(), Better::higher, [&] {
                    Gemm gemm(blas, *precision, shape, Stopwatch::max_launches);
                    std::vector<double> rates =
                        measure_rate(pace, gemm.outputs(), shape.operations() / 1e12,
                                     [&](std::size_t count) { return gemm.time(count); });
                    gemm.give_digest(seed);
                    return rates;
                });
            }
        }
    });
}

}  // namespace fleetvet::microbench
