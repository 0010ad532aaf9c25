#include "formats/telemetry/machine_names.hpp"

#include <algorithm>
#include <initializer_list>

#include "formats/telemetry/sample_buffer.hpp"

namespace fleetvet::formats {
namespace {

std::string short_host_name(const std::string& name) {
    return is_ip_address(name) ? name : name.substr(0, name.find('.'));
}

std::string_view first_name_of(std::initializer_list<std::string_view> names) {
    const auto* found = std::ranges::find_if(names, [](std::string_view name) { return !name.empty(); });
    return found == names.end() ? "" : *found;
}

/// Empty for a name that every machine has.
std::string_view unless_local(std::string_view host) {
    const bool is_local = host == "localhost" || host.starts_with("localhost.") || host == "::1" ||
                          host == "0.0.0.0" || (is_ip_address(host) && host.starts_with("127."));
    return is_local ? "" : host;
}

/// In a container, an exporter takes its pod's name or Docker's id for the host's.
std::string_view unless_container(std::string_view host) {
    constexpr std::size_t docker_id_length = 12;
    const bool is_id = host.size() == docker_id_length &&
                       host.find_first_not_of("0123456789abcdef") == std::string_view::npos;
    const bool is_pod =
        host.find("dcgm") != std::string_view::npos || host.find("exporter") != std::string_view::npos;
    return is_id || is_pod ? "" : unless_local(host);
}

std::string_view address_of(const PrometheusSeries& series) {
    return host_of_instance(series.label("instance"));
}

}  // namespace

bool is_ip_address(std::string_view host) {
    return host.find(':') != std::string_view::npos ||
           (std::ranges::count(host, '.') == 3 &&
            host.find_first_not_of("0123456789.") == std::string_view::npos);
}

void HostNames::add(const std::string& name) {
    if (names_.insert(name).second) by_short_name_.emplace(short_host_name(name), name);
}

std::optional<std::string> HostNames::find(const std::string& name) const {
    if (names_.contains(name)) return name;
    if (names_.contains(short_host_name(name))) return short_host_name(name);
    if (by_short_name_.count(name) == 1) return by_short_name_.find(name)->second;
    return std::nullopt;
}

void MachineNames::Directory::add(std::string_view key, std::string_view name) {
    if (key.empty() || name.empty()) return;
    std::string& known = names_.emplace(key, name).first->second;
    if (known != name) known.clear();
}

std::string_view MachineNames::Directory::operator[](std::string_view key) const {
    const auto found = names_.find(key);
    return found == names_.end() ? std::string_view() : found->second;
}

bool MachineNames::Directory::is_ambiguous(std::string_view key) const {
    return names_.contains(key) && (*this)[key].empty();
}

void MachineNames::add_pod(const PrometheusSeries& series) {
    node_of_pod_.add(series.label("pod"), series.label("node"));
    node_at_address_.add(series.label("host_ip"), series.label("node"));
}

void MachineNames::add_uname(const PrometheusSeries& series) {
    const std::string_view name = unless_container(series.label("nodename"));
    uname_of_instance_.add(series.label("instance"), name);
    uname_at_address_.add(address_of(series), name);
}

std::string_view MachineNames::stated_name(const PrometheusSeries& series) const {
    for (const char* label : {label_.c_str(), "node", "kubernetes_node", "node_name", "k8s_node_name",
                              "nodename", "kubernetes_io_hostname"}) {
        if (!series.label(label).empty()) return series.label(label);
    }
    for (const char* label : {"Hostname", "hostname", "host"}) {
        const std::string_view host = series.label(label);
        if (!node_of_pod_[host].empty()) return node_of_pod_[host];
        if (!unless_container(host).empty() && host != series.label("pod")) return host;
    }
    return first_name_of({node_of_pod_[series.label("pod")], node_at_address_[address_of(series)]});
}

std::string MachineNames::of_gpu(const PrometheusSeries& series) {
    const std::string_view address = address_of(series);
    std::string name(first_name_of({stated_name(series), uname_at_address_[address], unless_local(address)}));
    gpus_at_address_.add(address, name);
    if (!name.empty()) with_gpus_.add(name);
    return name;
}

std::string MachineNames::of_host(const PrometheusSeries& series) const {
    const std::string_view address = address_of(series);
    const std::string_view stated = stated_name(series);
    std::string name(
        first_name_of({stated, uname_of_instance_[series.label("instance")], unless_local(address)}));
    if (const std::optional<std::string> same = with_gpus_.find(name)) return *same;
    // Several machines behind one address, as through a tunnel, must not lend each other their faults.
    if (!stated.empty() || uname_at_address_.is_ambiguous(address)) return name;
    return std::string(first_name_of({gpus_at_address_[address], name}));
}

}  // namespace fleetvet::formats
