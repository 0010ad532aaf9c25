#include "core/results/fault.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::inline core {
namespace {

using Spellings = std::span<const std::string_view>;

constexpr auto fault_names =
    std::to_array<std::string_view>({"", "corruption", "memory", "lost", "link", "thermal", "power", "setup",
                                     "crash", "firmware", "storage", "other"});
constexpr auto action_names = std::to_array<std::string_view>(
    {"", "retest", "fix-setting", "run-diagnostics", "check-storage", "restart-fabric", "check-cable",
     "check-cooling", "check-power", "reset-gpu", "reboot", "reseat", "replace-part"});

template <typename Enum>
std::optional<Enum> find_spelling(Spellings names, std::string_view name) {
    const auto found = std::ranges::find(names, name);
    if (name.empty() || found == names.end()) return std::nullopt;
    return static_cast<Enum>(found - names.begin());
}

template <typename Enum>
Enum parse_spelling(Spellings names, std::string_view name, std::string_view what) {
    if (const auto found = find_spelling<Enum>(names, name)) return *found;
    throw Error("{} is not {}; {}", quoted(name), what, suggest(name, {names.begin() + 1, names.end()}));
}

}  // namespace

std::string_view to_string(FaultKind kind) {
    return fault_names.at(static_cast<std::size_t>(kind));
}

std::string_view to_string(Action action) {
    return action_names.at(static_cast<std::size_t>(action));
}

std::optional<FaultKind> find_fault_kind(std::string_view name) {
    return find_spelling<FaultKind>(fault_names, name);
}

std::optional<Action> find_action(std::string_view name) {
    return find_spelling<Action>(action_names, name);
}

FaultKind parse_fault_kind(std::string_view name) {
    return parse_spelling<FaultKind>(fault_names, name, "a kind of fault");
}

Action parse_action(std::string_view name) {
    return parse_spelling<Action>(action_names, name, "an action");
}

FaultKind fault_in_message(std::string_view message) {
    using enum FaultKind;
    // In lower case and without spaces, CUDA's names of errors and its sentences read alike. No word
    // tells of a wrong result: only a tool's reader knows which of its messages do.
    constexpr auto signs = std::to_array<std::pair<std::string_view, FaultKind>>({
        {"gpuislost", lost},
        {"fallenoffthebus", lost},
        {"uncorrectablenvlink", link},
        {"uncorrectable", memory},
        {"illegaladdress", crash},
        {"illegalmemoryaccess", crash},
        {"illegalinstruction", crash},
        {"misalignedaddress", crash},
        {"launchfailure", crash},
        {"hardwarestackerror", crash},
        {"cudaerrorcontained", crash},
    });
    std::string text = to_lower(message);
    std::erase_if(text, [](char c) { return c == ' ' || c == '_'; });
    for (const auto& [sign, kind] : signs) {
        if (text.find(sign) != std::string::npos) return kind;
    }
    return none;
}

}  // namespace fleetvet::inline core
