#include "microbench/storage/s3/aws_profile.hpp"

#include <algorithm>
#include <tuple>

#include "core/base/text.hpp"
#include "microbench/storage/volume/fault.hpp"
#include "platform/encoding.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench::storage {
namespace {

std::string value_in(const std::map<std::string, std::string>& keys, const std::string& name) {
    const auto found = keys.find(name);
    return found == keys.end() ? "" : std::string(trim(found->second));
}

std::string value_in(const AwsFile& file, const std::string& section, const std::string& name) {
    const auto found = file.find(section);
    return found == file.end() ? "" : value_in(found->second, name);
}

std::string section_named(std::string_view heading) {
    const std::size_t end = std::min(heading.find_first_of(" \t"), heading.size());
    const std::string kind(heading.substr(0, end));
    const std::string_view rest = trim(heading.substr(end));
    if (rest.empty() || (kind != "profile" && kind != "services" && kind != "sso-session"))
        return "profile " + std::string(heading);
    const std::vector<std::string> words = shell_words(rest);
    return kind + ' ' + (words.size() == 1 ? words[0] : std::string(rest));
}

/// That of "[DEFAULT]", which is not the profile `default`.
constexpr const char* shared_section = "profile DEFAULT";

/// A section's own "s3 =" replaces all that is below the shared one.
void inherit_shared_keys(AwsFile& file) {
    if (!file.contains(shared_section)) return;
    const AwsFile::mapped_type shared = file[shared_section];
    for (auto& [heading, keys] : file) {
        const AwsFile::mapped_type own = keys;
        for (const auto& [key, value] : shared) {
            const std::size_t dot = key.find('.');
            if (!own.contains(key.substr(0, dot)) && (heading.starts_with("profile ") || dot != key.npos))
                keys.emplace(key, value);
        }
    }
}

/// A variable that should name a file may hold the file's text.
std::string shown_path(const std::string& path) {
    return path.find_first_of("=\n") == path.npos ? printable(path) : "a text that is not shown";
}

bool opens_block(std::string_view value) {
    return value.empty() || value[0] == '#' || value[0] == ';';
}

/// Throws for what was meant as the endpoint of `service` in this section, and is none.
void check_endpoint_keys(const AwsFile& file, const std::string& heading, const std::string& service,
                         const std::string& path) {
    const auto section = file.find(heading);
    if (section == file.end()) return;
    const bool is_services = heading.starts_with("services ");
    for (const auto& [key, value] : section->second) {
        const std::string parent = key.substr(0, key.find('.'));
        const bool is_of_another =
            parent == "s3api" ? service != "s3" : is_services || parent == "s3" || parent == "sts";
        const bool is_misplaced =
            key.ends_with(".endpoint_url") ? !is_of_another : key == service && !opens_block(value);
        if (!is_misplaced && key != "endpoint-url" && key != service + ".endpoint-url") continue;
        throw Fault(Outcome::error,
                    "{} in {} of {} sets no endpoint; write `endpoint_url = URL` on a line of its own, {}",
                    quoted(key), quoted(heading), shown_path(path),
                    is_services ? fmt::format("indented below `{} =`", service) : "not indented");
    }
}

AwsFile load_aws_file(const std::string& path) {
    constexpr std::size_t max_bytes = 16 << 20;
    std::error_code absent;
    if (!std::filesystem::is_regular_file(path, absent)) return {};
    return parse_aws_file(platform::to_utf8(platform::read_file(path, max_bytes), path));
}

}  // namespace

AwsFile parse_aws_file(std::string_view text) {
    AwsFile file;
    AwsFile::mapped_type* section = nullptr;
    std::string parent;  // the last key, and a dot, if it had no value
    std::size_t parent_indent = 0;
    for (const std::string& whole : split(text, line_ending_of(text))) {
        const std::string_view line = trim(whole);
        if (line.empty() || line[0] == '#' || line[0] == ';') continue;
        if (line[0] == '[') {
            section = &file[section_named(trim(line.substr(1, line.find(']') - 1)))];
            parent.clear();
            continue;
        }
        const std::size_t equals = line.find_first_of("=:");
        if (section == nullptr || equals == line.npos) continue;
        const auto indent = static_cast<std::size_t>(line.data() - whole.data());
        const std::string key = to_lower(trim(line.substr(0, equals)));
        const std::string_view value = trim(line.substr(equals + 1));
        if (indent <= parent_indent) parent.clear();
        (*section)[parent + key] = value;
        if (parent.empty() && opens_block(value)) {
            parent = key + '.';
            parent_indent = indent;
        }
    }
    inherit_shared_keys(file);
    return file;
}

std::vector<std::string> shell_words(std::string_view text) {
    std::vector<std::string> words;
    bool in_word = false;
    char quote = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        if (quote == 0 && (c == ' ' || c == '\t')) {
            in_word = false;
            continue;
        }
        if (!std::exchange(in_word, true)) words.emplace_back();
        const char next = i + 1 < text.size() ? text[i + 1] : '\0';
        if (c == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')))) {
            words.back() += text[++i];
        } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
            quote = quote == 0 ? c : '\0';
        } else {
            words.back() += c;
        }
    }
    if (quote != 0) words.clear();
    return words;
}

std::string first_of(std::initializer_list<std::string> choices) {
    const auto* found = std::ranges::find_if_not(choices, &std::string::empty);
    return found == choices.end() ? "" : *found;
}

AwsProfile::AwsProfile(const std::string& name, platform::Variables environment)
    : environment_(std::move(environment)),
      name_(first_of({name, variable("AWS_PROFILE"), variable("AWS_DEFAULT_PROFILE"), "default"})),
      is_chosen_(!name.empty()) {
    const auto path_of = [&](const char* setting, const char* usual) {
        const std::string path = first_of({variable(setting), usual});
        return path.starts_with("~/") ? variable("HOME") + path.substr(1) : path;
    };
    credentials_path_ = path_of("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
    config_path_ = path_of("AWS_CONFIG_FILE", "~/.aws/config");
    credentials_ = load_aws_file(credentials_path_);
    config_ = load_aws_file(config_path_);
}

AwsProfile AwsProfile::other(const std::string& name) const {
    AwsProfile profile = *this;
    profile.name_ = name;
    profile.is_chosen_ = true;
    return profile;
}

bool AwsProfile::exists() const {
    return credentials_.contains("profile " + name_) || config_.contains("profile " + name_);
}

std::string AwsProfile::files() const {
    return shown_path(credentials_path_) + " or " + shown_path(config_path_);
}

std::string AwsProfile::variable(const std::string& name) const {
    return value_in(environment_, name);
}

std::string AwsProfile::key(const std::string& name) const {
    return first_of({credentials_key(name), value_in(config_, "profile " + name_, name)});
}

std::string AwsProfile::credentials_key(const std::string& name) const {
    return value_in(credentials_, "profile " + name_, name);
}

std::string AwsProfile::endpoint_url(const std::string& service) const {
    if (to_lower(first_of({variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"),
                           key("ignore_configured_endpoint_urls")})) == "true")
        return "";
    std::string url = first_of({variable(service == "s3" ? "AWS_ENDPOINT_URL_S3" : "AWS_ENDPOINT_URL_STS"),
                                variable("AWS_ENDPOINT_URL")});
    if (!url.empty()) return url;
    std::error_code absent;
    const std::filesystem::file_status status = std::filesystem::status(config_path_, absent);
    if (!variable("AWS_CONFIG_FILE").empty() && !std::filesystem::exists(status)) {
        throw Fault(Outcome::error,
                    "AWS_CONFIG_FILE names {}, which this node lacks; put it there, or unset that",
                    shown_path(config_path_));
    }
    if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status) &&
        config_path_ != "/dev/null") {
        throw Fault(Outcome::error, "the AWS config {} is a folder or a pipe; name a file in AWS_CONFIG_FILE",
                    shown_path(config_path_));
    }
    if (name_ != "default" && !exists())
        throw Fault(Outcome::error, "there is no AWS profile {}; add it to {}", quoted(name_), files());
    const std::string services = key("services");
    const std::string nested = service + ".endpoint_url";
    if (!services.empty()) {
        const auto section = config_.find("services " + services);
        if (section == config_.end() || section->second.empty()) {
            throw Fault(
                Outcome::error,
                "the AWS profile {} names the services {}, which are not there; add that section to {}",
                quoted(name_), quoted(services), shown_path(config_path_));
        }
        if (section->second.contains("endpoint_url")) {
            throw Fault(Outcome::error,
                        "an endpoint_url of the services {} in {} belongs to no service; indent it below a "
                        "line `{} =`",
                        quoted(services), shown_path(config_path_), service);
        }
        url = value_in(section->second, nested);
        if (url.empty()) check_endpoint_keys(config_, section->first, service, config_path_);
    }
    // The last is where a plug-in of the AWS CLI keeps it, as several other providers' manuals advise.
    url = first_of({url, key("endpoint_url"), key(nested)});
    if (!url.empty()) return url;
    for (const auto& [file, path] :
         {std::tie(credentials_, credentials_path_), std::tie(config_, config_path_)}) {
        check_endpoint_keys(file, "profile " + name_, service, path);
        if (file.contains("profile " + name_) || value_in(file, shared_section, "endpoint_url").empty())
            continue;
        throw Fault(Outcome::error,
                    "the endpoint_url in [DEFAULT] of {} applies only to that file's sections; add one for "
                    "the profile {}",
                    shown_path(path), quoted(name_));
    }
    return "";
}

}  // namespace fleetvet::microbench::storage
