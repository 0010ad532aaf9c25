#include "fleet/launchers/client.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cctype>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::fleet {
namespace {

bool has_only(std::string_view text, std::string_view punctuation) {
    return !text.empty() && std::ranges::all_of(text, [&](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
               punctuation.find(c) != std::string_view::npos;
    });
}

bool is_ipv6_address(const std::string& text) {
    in6_addr address{};
    return has_only(text, ":.") && ::inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

}  // namespace

Words concatenate(std::initializer_list<Words> parts) {
    Words words;
    for (const Words& part : parts) words.insert(words.end(), part.begin(), part.end());
    return words;
}

void require_program(const std::string& program, std::string_view package) {
    if (!platform::find_program(program)) throw Error("{} is not on PATH; install {}", program, package);
}

std::vector<std::string> ask(const Words& command, const std::string& input,
                             const platform::Variables& environment, const Words& unset) {
    std::vector<std::string> lines;
    const platform::Process process{.arguments = command,
                                    .environment = environment,
                                    .unset = unset,
                                    .input = input,
                                    .timeout = std::chrono::minutes{2},
                                    .interruptible = false};
    const platform::ProcessResult result =
        run_process(process, {.on_line = [&](std::string_view line) { lines.emplace_back(line); }});
    if (!result.succeeded()) throw EngineError("{} {}", printable(command[0]), describe(result));
    return lines;
}

platform::Process site_command(const Words& command, const std::map<std::string, std::string>& values) {
    platform::Process process{.arguments = command, .interruptible = false};
    for (const auto& [name, value] : values) {
        const std::string placeholder = '{' + name + '}';
        if (value.starts_with('-') && (name == "node" || std::ranges::count(command, placeholder) > 0))
            throw Error("the {} {} would be taken for an option", name == "node" ? "name" : name,
                        quoted(value));
        for (std::size_t i = 0; i < command.size(); ++i) {
            if (command[i] == placeholder) process.arguments[i] = value;
        }
        std::string variable = "FLEETVET_";
        for (const char c : name) variable += static_cast<char>(std::toupper(c));
        process.environment[variable] = value;
    }
    return process;
}

std::string carry_agent(const Words& command, const Dispatch& dispatch,
                        const platform::ProcessListener& listener,
                        const TransportOptions& transport_options) {
    constexpr std::size_t max_output_bytes = std::size_t{256} << 20;
    std::string cause;
    platform::ProcessListener attentive = listener;
    attentive.on_error_line = [&](std::string_view line) {
        if (transport_options.cause_after) cause = transport_options.cause_after(line);
        if (listener.on_error_line) listener.on_error_line(line);
    };
    // The grace lets an interrupted agent end its own workers first.
    platform::ProcessResult result = run_process({.arguments = command,
                                                  .environment = transport_options.environment,
                                                  .unset = transport_options.unset,
                                                  .timeout = dispatch.timeout,
                                                  .grace = std::chrono::seconds{6},
                                                  .max_output_bytes = max_output_bytes},
                                                 attentive);
    if (!cause.empty()) result.error_tail = cause;
    return result.succeeded()
               ? ""
               : printable(std::filesystem::path(command[0]).filename().native()) + ' ' + describe(result);
}

std::string shell_line(const Words& command) {
    Words words;
    for (const std::string& word : command) {
        std::string quoted_word = "'";
        for (const char c : word) quoted_word += c == '\'' ? std::string("'\\''") : std::string(1, c);
        words.push_back(has_only(word, "_-./") ? word : quoted_word + '\'');
    }
    return join(words, " ");
}

bool is_host_name(std::string_view name) {
    return has_only(name, "_-.") && name[0] != '-';
}

std::vector<QueueStatus> grant_host_names(std::span<const Dispatch> dispatches) {
    std::vector<QueueStatus> turns(dispatches.size());
    for (std::size_t i = 0; i < dispatches.size(); ++i) {
        if (!is_host_name(dispatches[i].node) && !is_ipv6_address(dispatches[i].node))
            turns[i] = {QueueStatus::State::refused,
                        "its name is not a host name: use letters, digits, dots, hyphens and underscores"};
    }
    return turns;
}

}  // namespace fleetvet::fleet
