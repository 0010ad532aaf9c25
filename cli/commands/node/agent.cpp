#include "agent/remote/serve.hpp"
#include "cli/commands.hpp"

namespace fleetvet::cli {
namespace {

struct Agent {
    std::string request;

    void declare(Options& options) {
        options.text("request", "REQUEST", request, "The task, as `nightly` encodes it");
    }
    ExitStatus run(Session& /*session*/) const {
        return agent::serve_request(request) ? ExitStatus::success : ExitStatus::inconclusive;
    }
};

}  // namespace

Command agent_command() {
    return make_command<Agent>("agent", "Do one task of a night; `nightly` starts this on each node",
                               "fleetvet nightly --via ssh --nodes gpu001");
}

}  // namespace fleetvet::cli
