#include "platform/devices/nccl_settings.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::platform {
namespace {

/// Empty for a user id that has no account, as in many containers.
std::filesystem::path account_home() {
    std::array<char, 16 << 10> buffer{};
    passwd account{};
    passwd* found = nullptr;
    ::getpwuid_r(::getuid(), &account, buffer.data(), buffer.size(), &found);
    return found == nullptr ? "" : found->pw_dir;
}

void add_nccl_lines(const std::filesystem::path& file, Variables& settings) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
        const std::size_t equals = line.find('=');
        if (line.starts_with("NCCL_") && equals != std::string::npos)
            settings.emplace(line.substr(0, equals), line.substr(equals + 1));
    }
}

}  // namespace

Variables with_nccl_files(Variables environment, const std::filesystem::path& root) {
    const auto named = environment.find("NCCL_CONF_FILE");
    if (named != environment.end() && !named->second.empty()) {
        add_nccl_lines(named->second, environment);
    } else if (const std::filesystem::path home = account_home(); !home.empty()) {
        add_nccl_lines(root / home.relative_path() / ".nccl.conf", environment);
    }
    add_nccl_lines(root / "etc/nccl.conf", environment);
    return environment;
}

std::optional<int> nccl_number(const Variables& settings, const std::string& name, int most) {
    const auto set = settings.find(name);
    if (set == settings.end() || set->second.empty()) return std::nullopt;
    char* end = nullptr;
    const long long number = std::strtoll(set->second.c_str(), &end, 0);
    if (end == set->second.c_str() || number > most)
        throw Error("{} must be a number up to {}, not {}", name, most, quoted(set->second));
    return number < 0 ? std::nullopt : std::optional(static_cast<int>(number));
}

HcaMatch match_hca(std::string_view list, std::string_view card, int port) {
    const auto take = [&](char sign) {
        if (!list.starts_with(sign)) return false;
        list.remove_prefix(1);
        return true;
    };
    const bool leaves_out = take('^');
    const bool is_exact = take('=');
    bool has_entries = false;
    HcaMatch listed;
    for (const std::string& entry : split(list, ',')) {
        const std::vector<std::string> fields = split(entry, ':');
        if (fields.empty() || fields[0].empty()) continue;
        has_entries = true;
        const long wanted =
            fields.size() > 1 && !fields[1].empty() ? std::strtol(fields[1].c_str(), nullptr, 10) : -1;
        if (wanted != -1 && wanted != port) continue;
        listed.is_named |= card == fields[0];
        listed.is_used |= is_exact ? card == fields[0] : card.starts_with(fields[0]);
    }
    // An empty list matches all, so a `^` alone leaves all out.
    listed.is_used |= !has_entries;
    return leaves_out ? HcaMatch{.is_used = !listed.is_used} : listed;
}

}  // namespace fleetvet::platform
