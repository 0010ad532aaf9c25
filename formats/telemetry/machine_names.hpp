#pragma once

// Which machine a series is of. docs/reference/prometheus-import.md gives the rules.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "formats/telemetry/prometheus_answer.hpp"

namespace fleetvet::formats {

[[nodiscard]] bool is_ip_address(std::string_view host);

/// Exporters often give a host's full name where the scheduler has the short one, or the other way round.
class HostNames {
public:
    void add(const std::string& name);

    /// The one that was added for the same host; nothing if there is none, or several.
    [[nodiscard]] std::optional<std::string> find(const std::string& name) const;

private:
    std::set<std::string> names_;
    std::multimap<std::string, std::string> by_short_name_;
};

/// Brings the series of one machine's exporters under one name. Give it the series that describe machines
/// first, then those of GPUs, then the others.
class MachineNames {
public:
    /// `label`, unless it is empty, names the node of every series that has it.
    explicit MachineNames(std::string label) : label_(std::move(label)) {}

    /// Takes a series of kube_pod_info or node_uname_info.
    void add_pod(const PrometheusSeries& series);
    void add_uname(const PrometheusSeries& series);

    /// Empty if its labels do not tell.
    [[nodiscard]] std::string of_gpu(const PrometheusSeries& series);
    [[nodiscard]] std::string of_host(const PrometheusSeries& series) const;

private:
    /// A key that has led to several names, as a reused address does, tells nothing.
    class Directory {
    public:
        void add(std::string_view key, std::string_view name);
        [[nodiscard]] std::string_view operator[](std::string_view key) const;
        [[nodiscard]] bool is_ambiguous(std::string_view key) const;

    private:
        std::map<std::string, std::string, std::less<>> names_;
    };

    [[nodiscard]] std::string_view stated_name(const PrometheusSeries& series) const;

    std::string label_;
    Directory node_of_pod_;
    Directory node_at_address_;
    Directory uname_of_instance_;
    Directory uname_at_address_;
    Directory gpus_at_address_;
    HostNames with_gpus_;
};

}  // namespace fleetvet::formats
