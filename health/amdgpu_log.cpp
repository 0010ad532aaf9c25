#include "health/amdgpu_log.hpp"

#include <vector>

#include "platform/devices/pci.hpp"
#include "platform/regex.hpp"

namespace fleetvet::health {
namespace {

struct AmdgpuRule {
    platform::Regex words;
    XidTable::Entry entry;
    AmdgpuMessage::Step step = AmdgpuMessage::Step::none;
};

/// After Linux 6.12's drivers/gpu/drm/amd. The first that fits counts.
///
/// The driver resets a GPU by itself, and keeps its counts of errors until it is unloaded. So where NVIDIA's
/// GPUs would need a reset, these need a reboot.
std::vector<AmdgpuRule> make_amdgpu_rules() {
    using enum XidClass;
    using Step = AmdgpuMessage::Step;
    const auto start = [](const std::string& words) { return platform::Regex("^(?:" + words + ')'); };
    // A total is printed for every die, and is 0 for the sound ones.
    const std::string some = R"((?:socket: \d+, die: \d+,? )?[1-9]\d* (?:new )?)";
    const std::string uncorrectable = some + "uncorrectable hardware errors detected in ";
    return {
        {start("device lost from bus"), {reset, "lost from the bus", FaultKind::lost, Action::reboot}},
        {start(
             R"(Saved bad pages \d+ reaches threshold|RAS records:\d+ exceed threshold|This GPU is in BAD)"),
         {reset, "more bad pages than AMD's threshold", FaultKind::memory, Action::replace_part}},
        {start(R"(RAS records:\d+ exceeds 90%)"),
         {watch, "nearly as many bad pages as AMD's threshold", FaultKind::memory}},
        {start(uncorrectable + "(?i:umc) block"),
         {reset, "an uncorrectable memory error", FaultKind::memory, Action::reboot}},
        {start(uncorrectable + "(?:xgmi_wafl|pcie_bif) block"),
         {reset, "an uncorrectable link error", FaultKind::link, Action::reboot}},
        {start(uncorrectable + R"(\w+ block|uncorrectable hardware error ?\(ERREVENT_ATHUB_INTERRUPT)"),
         {reset, "an uncorrectable hardware error", FaultKind::other, Action::reboot}},
        {start(some + R"(deferred hardware errors detected in \w+ block)"),
         {watch, "bad memory that was found before its use", FaultKind::memory}},
        {start(R"(poison is consumed by client|GPU reset for \w+ RAS poison consumption)"),
         {watch, "a program read bad memory, and was stopped", FaultKind::memory}},
        {start("ERROR: GPU (?:over temperature range|HW Critical Temperature Fault)"),
         {reset, "a shutdown for heat", FaultKind::thermal, Action::check_cooling}},
        // PPT, the other cause, is the power cap, which every GPU meets.
        {start("WARN: GPU (?:thermal throttling temperature reached|is throttled.*(?:SOC|VR|HBM))"),
         {watch, "throttled for heat", FaultKind::thermal, Action::check_cooling}},
        {start(R"(GPU reset\(\d+\) failed|GPU reset end with ret = -|ASIC reset failed)"),
         {reset, "a reset that failed", FaultKind::other, Action::reboot},
         Step::reset_failed},
        {start(R"(GPU reset(?:\(\d+\))? succeeded)"), {ignore}, Step::reset_succeeded},
        {start(R"(GPU reset begin!\. Source: +5)"), {ignore}},  // somebody asked for it
        {start("GPU reset begin"), {watch, "a reset by the driver"}, Step::reset_began},
        // The driver itself moves memory with the copy engines. Programs fill the other rings and the queues.
        {start(R"(ring (?:sdma|page)\S* timeout, signaled)"), {watch, "a copy engine that hung"}},
        {start(
             R"(ring \S+ timeout, signaled|qcm fence wait loop timeout|The cp might be in an unrecoverable|)"
             R"((?:XCC \d+: )?Queue preemption failed)"),
         {application},
         Step::job_hung},
    };
}

}  // namespace

std::optional<AmdgpuMessage> parse_amdgpu_message(std::string_view message) {
    // Kernels differ in whether they repeat the driver's name, and number a RAS event in braces.
    static const platform::Regex prefix(
        R"(^(?:amdgpu ([[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2})\.\d: |amdgpu: |\[drm:\w+ \[amdgpu\]\] ))"
        R"((?:amdgpu: |\[drm\] |\*ERROR\* |\{\d+\} ?)*)");
    static const std::vector<AmdgpuRule> rules = make_amdgpu_rules();
    const auto found = prefix.find(message);
    if (!found) return std::nullopt;
    message.remove_prefix(found->front().size());
    for (const AmdgpuRule& rule : rules) {
        if (rule.words.is_in(message))
            return AmdgpuMessage{platform::pci_slot_of((*found)[1]), rule.entry, rule.step};
    }
    return std::nullopt;
}

bool mentions_amdgpu_error(std::string_view text) {
    const std::size_t start = text.find("amdgpu ");
    if (start == std::string_view::npos) return false;
    const auto message = parse_amdgpu_message(text.substr(start));
    return message && message->entry.kind >= XidClass::watch;
}

}  // namespace fleetvet::health
