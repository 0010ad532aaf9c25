#include "core/base/error.hpp"
#include "fleet/launchers/client.hpp"
#include "fleet/launchers/registry.hpp"

namespace fleetvet::fleet {
namespace {

class CommandDrainer final : public Drainer {
public:
    explicit CommandDrainer(EngineSettings::Commands commands) : commands_(std::move(commands)) {}

    [[nodiscard]] bool knows_holds() const override { return false; }
    std::map<std::string, EngineHold> holds() override { return {}; }
    void hold(const std::string& node, const std::string& reason) override {
        call(commands_.hold, node, reason);
    }
    void release(const std::string& node) override { call(commands_.release, node, ""); }

private:
    static void call(const Words& command, const std::string& node, const std::string& reason) {
        const platform::Process filled = site_command(command, {{"node", node}, {"reason", reason}});
        ask(filled.arguments, "", filled.environment);
    }

    EngineSettings::Commands commands_;
};

}  // namespace

std::unique_ptr<Drainer> command_drainer(const EngineSettings& settings) {
    if (settings.commands.hold.empty() || settings.commands.release.empty()) {
        throw Error(
            "holding nodes by command needs both `hold` and `release` under `quarantine` in the config");
    }
    return std::make_unique<CommandDrainer>(settings.commands);
}

}  // namespace fleetvet::fleet
