#include "core/results/settings.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "core/base/text.hpp"

namespace fleetvet::inline core {
namespace {

constexpr bool is_letter_or_digit(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// The runs of letters and digits.
std::vector<std::string> alphanumeric_runs(std::string text) {
    std::ranges::replace_if(text, std::not_fn(is_letter_or_digit), ' ');
    return split(text, ' ');
}

bool matches_any(const auto& patterns, std::string_view text) {
    return std::ranges::any_of(patterns, [&](const char* pattern) { return matches_pattern(pattern, text); });
}

bool names_secret(const std::string& word) {
    constexpr std::array patterns{"*pass", "*passw*", "*passphrase*", "*pw",   "*pwd", "*secret*", "*token*",
                                  "*key",  "*keys",   "cred*",        "auth*", "psk",  "*cookie*"};
    // An InfiniBand partition, and a mode of an IOMMU.
    return word != "pkey" && word != "bypass" && matches_any(patterns, word);
}

/// Keys are long and have digits, which no word of a setting is and has.
bool looks_random(const std::string& word) {
    constexpr std::size_t shortest_key = 16;
    const bool is_mask = word.starts_with("0x") || std::ranges::all_of(word, is_digit);
    return word.size() >= shortest_key && std::ranges::any_of(word, is_digit) && !is_mask;
}

/// Where a node boots from, what it is called, and how it is provisioned.
bool is_of_one_node(const std::string& name) {
    constexpr std::array patterns{
        "boot_image",  "initrd",   "root",     "netroot", "nfsroot",          "resume*",     "ip",
        "ip6",         "nfsaddrs", "bootif",   "ifname",  "bootdev",          "*hostname",   "*uuid*",
        "*machine_id", "rd.lvm.*", "rd.luks*", "rd.md.*", "rd.iscsi.*",       "cryptdevice", "ostree",
        "ds",          "ks",       "inst.*",   "url",     "cloud_config_url", "ww*",         "netconsole"};
    return matches_any(patterns, to_lower(name));
}

/// Double quotes keep spaces in a word. What follows `--` is for init.
std::vector<std::string> words_of_command_line(std::string_view line) {
    std::vector<std::string> words(1);
    bool in_quotes = false;
    for (const char c : line) {
        if (c == '"') {
            in_quotes = !in_quotes;
        } else if (!in_quotes && (c == ' ' || c == '\t' || c == '\n')) {
            words.emplace_back();
        } else {
            words.back() += c;
        }
    }
    words.erase(std::ranges::find(words, "--"), words.end());
    return words;
}

}  // namespace

bool is_device_setting(std::string_view key) {
    constexpr std::array keys{
        "vbios",           "ecc", "persistence", "acs", "mtu", "rdma-firmware", "vram", "compute-partition",
        "memory-partition"};
    return std::ranges::count(keys, key) > 0;
}

std::set<std::string> holders_of(const Snapshot& snapshot, std::string_view key) {
    if (!is_device_setting(key)) return {""};
    std::set<std::string> devices;
    for (const auto& series : *snapshot.layout) devices.insert(series->device);
    return devices;
}

std::string without_secret(std::string_view name, std::string_view value) {
    // An address may carry a password or a signature.
    const bool is_address = value.find("://") != std::string_view::npos ||
                            matches_pattern("*:*@*", value.substr(0, value.find(',')));
    const bool is_secret = is_address ||
                           std::ranges::any_of(alphanumeric_runs(to_lower(name)), names_secret) ||
                           std::ranges::any_of(alphanumeric_runs(std::string(value)), looks_random);
    return is_secret && !value.empty() ? "(hidden)" : std::string(value);
}

std::map<std::string, std::string> kernel_arguments(std::string_view command_line) {
    std::map<std::string, std::set<std::string>> values;
    std::string page_size;
    for (const std::string& word : words_of_command_line(command_line)) {
        std::string name = word.substr(0, word.find('='));
        const std::string value = word.substr(std::min(name.size() + 1, word.size()));
        // A bare word may be a secret itself.
        if (name.empty() || name.find_first_of(" \t\n") != std::string::npos ||
            without_secret("", name) != name)
            continue;
        std::ranges::replace(name, '-', '_');
        // A count of huge pages is of the size before it.
        if (name == "hugepagesz" && alphanumeric_runs(value).size() == 1)
            page_size = without_secret(name, value) == value ? '.' + value : "";
        if (name == "hugepages") name += page_size;
        if (!is_of_one_node(name)) values[name].insert(without_secret(name, value));
    }
    std::map<std::string, std::string> arguments;
    for (const auto& [name, all] : values)
        arguments[name] = without_secret(name, join({all.begin(), all.end()}, ","));
    return arguments;
}

std::string normal_command_line(std::string_view command_line) {
    std::vector<std::string> words;
    for (const auto& [name, value] : kernel_arguments(command_line)) {
        const bool has_spaces = value.find_first_of(" \t\n") != std::string::npos;
        words.push_back(value.empty() ? name : name + '=' + (has_spaces ? '"' + value + '"' : value));
    }
    return join(words, " ");
}

}  // namespace fleetvet::inline core
