// For a build that found no cuDNN, in which train-step measures all that it can without.

#include "microbench/cudnn/model_kernels.hpp"

namespace fleetvet::microbench {
namespace {

[[noreturn]] void lack_cudnn() {
    throw GpuFault(Outcome::unsupported, "this build has no cuDNN 9; the configure summary says why");
}

}  // namespace

std::string cudnn_version() {
    lack_cudnn();
}

ModelWork attention_work(GpuSession& /*session*/, const AttentionShape& /*shape*/, AttentionPass /*pass*/,
                         std::size_t /*outputs*/) {
    lack_cudnn();
}

}  // namespace fleetvet::microbench
