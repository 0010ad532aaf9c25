#include "fleet/launchers/registry.hpp"

#include <array>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::fleet {
namespace {

struct DrainerKind {
    std::string_view name;
    std::unique_ptr<Drainer> (*make)(const EngineSettings&);
};

std::vector<LauncherKind> launchers() {
    return {local_launcher(), ssh_launcher(), mpi_launcher(), slurm_launcher(), kubernetes_launcher()};
}

// clang-format off
constexpr std::array drainers{
    DrainerKind{"kubernetes", kubernetes_drainer},
    DrainerKind{"slurm", slurm_drainer},
    DrainerKind{"command", command_drainer},
};
// clang-format on

std::vector<std::string> names_of(const auto& makers) {
    std::vector<std::string> names;
    names.reserve(makers.size());
    for (const auto& maker : makers) names.emplace_back(maker.name);
    return names;
}

auto find_named(const auto& makers, std::string_view name, std::string_view what) {
    for (const auto& maker : makers) {
        if (maker.name == name) return maker;
    }
    throw Error("there is no {} {}; {}", what, quoted(name), suggest(name, names_of(makers)));
}

}  // namespace

std::vector<std::string> launcher_names() {
    return names_of(launchers());
}

std::vector<std::string> drainer_names() {
    return names_of(drainers);
}

LauncherKind find_launcher(std::string_view name) {
    return find_named(launchers(), name, "launcher");
}

std::unique_ptr<Drainer> make_drainer(std::string_view name, const EngineSettings& settings) {
    return find_named(drainers, name, "way to hold nodes called").make(settings);
}

}  // namespace fleetvet::fleet
